"""Chooses the skills that fit a query."""

import numpy as np

from myelinate.core.search import Field, Hit, Query, Slots, rarity
from myelinate.core.words import terms


class SkillRanker:
    def __init__(self) -> None:
        self._slots = Slots()
        self._head = Field(k1=1.2, b=0.75)
        self._text = Field(k1=1.2, b=0.75)
        self._priors: dict[str, float] = {}

    @property
    def nbytes(self) -> int:
        return self._head.nbytes + self._text.nbytes

    def put(self, key: str, *, name: str, description: str, body: str, prior: float = 0.5) -> None:
        slot = self._slots.take(key)
        head = terms(name) * 2 + terms(description)
        self._head.put(slot, head)
        self._text.put(slot, head + terms(body))
        self._priors[key] = prior

    def set_prior(self, key: str, prior: float) -> None:
        if key in self._priors:
            self._priors[key] = prior

    def remove(self, key: str) -> None:
        if (slot := self._slots.release(key)) is not None:
            self._head.remove(slot)
            self._text.remove(slot)
            del self._priors[key]

    def rank(
        self, query: Query, *, serve: int, index: int, min_score: float
    ) -> tuple[list[Hit], list[Hit]]:
        if not self._priors or not query.weights:
            return [], []
        weights = np.array(list(query.weights.values()))
        scores = np.zeros(len(self._slots.keys))
        for field in (self._head, self._text):
            matches = field.match(query.weights)
            rare = rarity(matches.documents_per_term, len(self._priors) + 20)
            scores += matches.total(weights * rare) / (6 * weights.sum() ** 0.5)
        hits = self._slots.best(scores, limit=serve + index, floor=min_score)
        hits = [Hit(key, score * (0.9 + 0.2 * self._priors[key])) for key, score in hits]
        hits.sort(key=lambda hit: (-hit.score, hit.key))
        return hits[:serve], hits[serve:]
