"""Each app's part in erasure, access requests and retention. Apps add theirs when Django starts."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.db.models import QuerySet

from accounts.actors import Actor


@dataclass
class Erasure:
    """One user's erasure. It runs in one transaction, with every agent of the tenant locked."""

    user_id: str
    actor: Actor
    counts: Counter[str] = field(default_factory=Counter)
    erased_ids: set[str] = field(default_factory=set)
    """The ids of the runs and memories erased so far. Higher apps erase first."""


@dataclass(frozen=True)
class Cutoffs:
    now: datetime
    episodes: datetime
    audit: datetime


@dataclass(frozen=True)
class Holding:
    erase: Callable[[Erasure], None]
    export: Callable[[str], Mapping[str, Any]]
    """A user's data as JSON, by section. A section may be an iterator of rows."""
    expired: Callable[[Cutoffs], Mapping[str, QuerySet[Any]]]
    """The current tenant's rows that `purge` deletes, by the name that it counts them under."""


holdings: dict[str, Holding] = {}
"""By app label."""
