"""Ranks the memories of one scope against a query."""

import numpy as np

from myelinate.core.search import Field, Floats, Hit, Meaning, Meanings, Query, Slots, explanation
from myelinate.core.words import terms

_GENERAL_DISCOUNT = 0.7
# Closeness in meaning beyond this is added to the score.
_CHANCE_CLOSENESS = 0.15


class MemoryRanker:
    """Scores are comparable between rankers of any size. Not thread-safe."""

    __slots__ = ("_content", "_meanings", "_slots")

    def __init__(self) -> None:
        self._slots = Slots()
        self._content = Field(k1=0.9, b=0.3, usual_length=10)
        self._meanings = Meanings()

    @property
    def nbytes(self) -> int:
        return self._slots.nbytes + self._content.nbytes + self._meanings.nbytes

    def put(self, key: str, content: str) -> None:
        """Add or replace a memory."""
        self._content.put(self._slots.take(key), terms(content))

    def set_meaning(self, key: str, meaning: Meaning) -> None:
        self._meanings.put(self._slots.of[key], meaning)

    def remove(self, key: str) -> None:
        """Forget a memory, if it is here."""
        if (slot := self._slots.release(key)) is not None:
            self._content.remove(slot)
            self._meanings.remove(slot)

    def rank(self, query: Query, *, limit: int, min_score: float) -> list[Hit]:
        """The best memories that are like the query, in words or meaning, and reach `min_score`."""
        if not self._slots.of:
            return []
        matches = self._content.match(query)
        scores = np.maximum.reduce([matches.scores(weights) for weights in _readings(query)])
        if query.meaning:
            scores += self._by_meaning(query)
        return self._slots.best(scores * (scores >= min_score), limit)

    def explain(self, query: Query, key: str) -> dict[str, float]:
        """Each matching term's part in the memory's score. Empty for an unknown key."""
        if key not in self._slots.of:
            return {}
        matches, slot = self._content.match(query), self._slots.of[key]
        parts = [matches.contributions(weights, slot) for weights in _readings(query)]
        return explanation(query, max(parts, key=np.sum), self._by_meaning(query).item(slot))

    def _by_meaning(self, query: Query) -> Floats:
        closeness = self._meanings.closeness(query, len(self._slots.keys))
        return np.maximum(closeness - _CHANCE_CLOSENESS, 0)


def _readings(query: Query) -> Floats:
    # Scaled by the query alone, so that every ranker uses the same scale.
    length = query.readings @ (1 - _GENERAL_DISCOUNT * query.general)
    scaled: Floats = query.readings / np.sqrt(length + 1)[:, None]
    return scaled
