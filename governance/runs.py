"""What governance may know about runs. `episodes` provides it when Django starts."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any


@dataclass(frozen=True, slots=True)
class RunSummary:
    id: str
    task: str
    task_digest: str
    session_id: str
    user_id: str
    outcome: str
    verification: dict[str, Any] | None
    feedback_score: float | None
    is_transient: bool
    created_at: datetime


Reader = Callable[[Collection[str]], list[RunSummary]]

_readers: list[Reader] = []


def runs_provide(reader: Reader) -> None:
    _readers[:] = [reader]


def runs_read(episode_ids: Collection[str]) -> list[RunSummary]:
    """Oldest first, without those that were purged, erased or retracted."""
    return _readers[0](episode_ids) if episode_ids else []
