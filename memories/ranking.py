"""Ranks the memories of one scope against a query."""

import numpy as np

from myelinate.core.search import Field, Floats, Hit, Query, Slots, rarity
from myelinate.core.words import terms


class MemoryRanker:
    __slots__ = ("_content", "_slots")

    def __init__(self) -> None:
        self._slots = Slots()
        self._content = Field(k1=1.2, b=0.3)

    @property
    def nbytes(self) -> int:
        return self._content.nbytes

    def put(self, key: str, content: str) -> None:
        self._content.put(self._slots.take(key), terms(content))

    def remove(self, key: str) -> None:
        if (slot := self._slots.release(key)) is not None:
            self._content.remove(slot)

    def rank(self, query: Query, *, limit: int, min_score: float) -> list[Hit]:
        if not self._slots.of or not query.weights:
            return []
        matches = self._content.match(query.weights)
        weights: Floats = np.array(list(query.weights.values()))
        weights *= rarity(matches.documents_per_term, len(self._slots.of) + 50)
        return self._slots.best(matches.total(weights) / 3, limit=limit, floor=min_score)
