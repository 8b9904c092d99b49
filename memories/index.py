"""The prepared indexes of memories: one per user, and one for the whole agent."""

import heapq
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import NamedTuple

from django.db.models import QuerySet

from accounts.models import Agent
from memories.models import Memory, valid_at
from memories.ranking import MemoryRanker
from myelinate.core.cache import IndexCache
from myelinate.core.config import config
from myelinate.core.search import Query

PREFERENCE_SCORE = 1.0
_BYTES_PER_INDEX = 2_000
_BYTES_PER_MEMORY = 400


class Remembered(NamedTuple):
    id: str
    kind: str
    content: str
    valid_from: datetime


class MemoryIndex:
    def __init__(self) -> None:
        self.ranker = MemoryRanker()
        self._memories: dict[str, Remembered] = {}
        self._preferences: dict[str, Remembered] = {}
        self._generation = 0
        self._deleted = 0
        self._text_bytes = _BYTES_PER_INDEX

    @property
    def nbytes(self) -> int:
        return self._text_bytes + self.ranker.nbytes

    def catch_up(self, agent: Agent, user_id: str) -> None:
        if agent.memories_deleted > self._deleted:
            if self._memories:
                present = _rows(agent, user_id).values_list("id", flat=True)
                for memory_id in self._memories.keys() - set(present):
                    self._drop(memory_id)
            self._deleted = agent.memories_deleted
        if agent.memories_generation > self._generation:
            changed = _rows(agent, user_id).filter(generation__gt=self._generation)
            fields = ("status", "invalid_at", *Remembered._fields)
            for status, invalid_at, *values in changed.values_list(*fields).iterator():
                self._drop(values[0])
                if status == Memory.Status.ACTIVE and invalid_at is None:
                    self.add(Remembered(*values))
            self._generation = agent.memories_generation

    def add(self, memory: Remembered) -> None:
        self._memories[memory.id] = memory
        if memory.kind == Memory.Kind.PREFERENCE:
            self._preferences[memory.id] = memory
        self._text_bytes += _BYTES_PER_MEMORY + len(memory.content)
        self.ranker.put(memory.id, memory.content)

    def _drop(self, memory_id: str) -> None:
        if memory := self._memories.pop(memory_id, None):
            self._preferences.pop(memory_id, None)
            self._text_bytes -= _BYTES_PER_MEMORY + len(memory.content)
            self.ranker.remove(memory_id)

    def search(self, query: Query, limit: int) -> list[tuple[Remembered, float]]:
        hits = self.ranker.rank(query, limit=limit, min_score=config().recall_min_score)
        return [(self._memories[hit.key], hit.score) for hit in hits]

    def newest_preferences(self, limit: int) -> list[Remembered]:
        return heapq.nlargest(limit, self._preferences.values(), key=lambda m: (m.valid_from, m.id))


def _rows(agent: Agent, user_id: str) -> QuerySet[Memory]:
    return Memory.objects.filter(agent_id=agent.agent_id, user_id=user_id)


_indexes = IndexCache(MemoryIndex)


@contextmanager
def memory_index(
    agent: Agent, user_id: str, *, as_of: datetime | None = None
) -> Iterator[MemoryIndex]:
    """The index of one user's memories, or with an empty `user_id` of the whole agent's."""
    if as_of is None:
        with _indexes.use((agent.pk, user_id)) as index:
            index.catch_up(agent, user_id)
            yield index
        return
    past = MemoryIndex()
    rows = _rows(agent, user_id).filter(valid_at(as_of), status=Memory.Status.ACTIVE)
    for values in rows.values_list(*Remembered._fields).iterator():
        past.add(Remembered(*values))
    yield past


def memories_recall(
    agent: Agent | None, *, user_id: str, query: Query, limit: int, as_of: datetime | None
) -> list[tuple[Remembered, float]]:
    """The user's preferences, whatever the query, then the best matches."""
    if agent is None or not agent.memories_generation or not limit:
        return []
    chosen: dict[Remembered, float] = {}
    matches = []
    for owner in {user_id, ""}:
        with memory_index(agent, owner, as_of=as_of) as index:
            matches += index.search(query, limit)
            if owner:
                chosen = dict.fromkeys(index.newest_preferences(limit // 2), PREFERENCE_SCORE)
    for memory, score in sorted(matches, key=lambda match: (-match[1], match[0].id)):
        chosen.setdefault(memory, score)
    return list(chosen.items())[:limit]
