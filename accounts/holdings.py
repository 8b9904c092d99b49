"""Each app's part in erasure, access requests and retention. Apps add theirs when Django starts."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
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
    session_units: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class Cutoffs:
    now: datetime
    episodes: datetime
    audit: datetime


@dataclass(frozen=True)
class Holding:
    erase: Callable[[Erasure], None]
    export: Callable[[str], Mapping[str, Iterable[Any]]] = lambda user_id: {}
    """A user's data as rows of JSON, by section."""
    expired: Callable[[Cutoffs], Mapping[str, QuerySet[Any]]] = lambda cutoffs: {}
    """The current tenant's rows that `purge` deletes, by the name that it counts them under."""


holdings: dict[str, Holding] = {}
"""By app label."""
