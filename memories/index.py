"""The prepared indexes of memories: one per user, and one for the whole agent."""

import heapq
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import QuerySet

from accounts.models import Agent
from accounts.prepared import prepared
from accounts.vectors import Feed
from memories.models import Memory, MemoryVector, profile_of, valid_at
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
        self._feed = Feed()
        self.card = ""
        self._generation = 0
        self._deleted = 0
        self._text_bytes = _BYTES_PER_INDEX

    @property
    def nbytes(self) -> int:
        return self._text_bytes + len(self.card) + self.ranker.nbytes

    def catch_up(self, agent: Agent, user_id: str) -> None:
        is_behind = (
            agent.memories_generation > self._generation or agent.memories_deleted > self._deleted
        )
        if agent.memories_deleted > self._deleted:
            if self._memories:
                present = _rows(agent, user_id).values_list("id", flat=True)
                for memory_id in self._memories.keys() - set(present):
                    self._drop(memory_id)
            self._deleted = agent.memories_deleted
        if agent.memories_generation > self._generation:
            for status, invalid_at, *values in _changed(agent.agent_id, user_id, self._generation):
                self._drop(values[0])
                if status == Memory.Status.ACTIVE and invalid_at is None:
                    self.add(Remembered(*values))
            self._generation = agent.memories_generation
        if is_behind and user_id:
            profiles = profile_of(agent.agent_id, user_id) if self._memories else []
            self.card = profiles[0].card if profiles else ""

    def take_meanings(self, agent: Agent, user_id: str, space: str) -> None:
        """Take in the vectors that are new. Usually none is: no query."""
        for ids in self._feed.unread(
            MemoryVector, space, [agent], "item", self._memories, item__user_id=user_id
        ):
            for meaning, memory_id in MemoryVector.read(space, "item", item__in=ids):
                self.ranker.set_meaning(memory_id, meaning)

    def add(self, memory: Remembered) -> None:
        self._memories[memory.id] = memory
        if memory.kind == Memory.Kind.PREFERENCE:
            self._preferences[memory.id] = memory
        self._text_bytes += _BYTES_PER_MEMORY + len(memory.content)
        self.ranker.put(memory.id, memory.content)
        self._feed.note(memory.id)

    def _drop(self, memory_id: str) -> None:
        if memory := self._memories.pop(memory_id, None):
            self._preferences.pop(memory_id, None)
            self._text_bytes -= _BYTES_PER_MEMORY + len(memory.content)
            self.ranker.remove(memory_id)

    def search(self, query: Query, limit: int, min_score: float) -> list[tuple[Remembered, float]]:
        hits = self.ranker.rank(query, limit=limit, min_score=min_score)
        return [(self._memories[hit.key], hit.score) for hit in hits]

    def newest_preferences(self, limit: int, *, not_in: str) -> list[Remembered]:
        unsaid = (each for each in self._preferences.values() if each.content not in not_in)
        return heapq.nlargest(limit, unsaid, key=lambda each: (each.valid_from, each.id))


@prepared
def _changed(agent_id: str, user_id: str, since: int) -> QuerySet[Memory, tuple[Any, ...]]:
    rows = Memory.objects.filter(agent_id=agent_id, user_id=user_id, generation__gt=since)
    return rows.values_list("status", "invalid_at", *Remembered._fields)


def _rows(agent: Agent, user_id: str) -> QuerySet[Memory]:
    return Memory.objects.filter(agent_id=agent.agent_id, user_id=user_id)


_indexes = IndexCache(MemoryIndex)
_erasures_seen: dict[str, int] = {}


@contextmanager
def memory_index(
    agent: Agent, user_id: str, *, as_of: datetime | None = None
) -> Iterator[MemoryIndex]:
    """The index of one user's memories, or with an empty `user_id` of the whole agent's."""
    if agent.users_erased > _erasures_seen.get(agent.pk, 0):
        # An erased user makes no more recalls, so their index would stay until it was crowded out.
        _indexes.drop(lambda key: key[0] == agent.pk and key[1] != "")
        _erasures_seen[agent.pk] = agent.users_erased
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
    agent: Agent | None,
    *,
    user_id: str,
    query: Query,
    limit: int,
    profile_chars: int,
    as_of: datetime | None,
) -> tuple[str, list[tuple[Remembered, float]]]:
    """The user's card if it fits; their preferences that it lacks, then the best matches."""
    if agent is None or not agent.memories_generation:
        return "", []
    card = ""
    chosen: dict[Remembered, float] = {}
    matches = []
    for owner in {user_id, ""}:
        with memory_index(agent, owner, as_of=as_of) as index:
            if query.meaning:
                index.take_meanings(agent, owner, query.meaning.space)
            matches += index.search(query, limit, config().recall_min_score)
            if owner:
                card = index.card if len(index.card) <= profile_chars else ""
                preferences = index.newest_preferences(limit // 2, not_in=card)
                chosen = dict.fromkeys(preferences, PREFERENCE_SCORE)
    for memory, score in sorted(matches, key=lambda match: (-match[1], match[0].id)):
        chosen.setdefault(memory, score)
    return card, list(chosen.items())[:limit]
