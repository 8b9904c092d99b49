"""Choosing a parent as GEPA does: from the candidates that are best on at least one run."""

import random
from collections.abc import Sequence

Scores = Sequence[float]


def _dominates(first: Scores, second: Scores) -> bool:
    return first != second and all(a >= b for a, b in zip(first, second, strict=True))


def front_weights(candidates: Sequence[Scores]) -> list[int]:
    """For each candidate, the runs that it is best on; 0 if another is as good on every run."""
    best = [max(column) for column in zip(*candidates, strict=True)]
    return [
        0
        if any(_dominates(other, scores) for other in candidates)
        else sum(score == top for score, top in zip(scores, best, strict=True))
        for scores in candidates
    ]


def parent_pick(candidates: Sequence[Scores], source: random.Random) -> int:
    return source.choices(range(len(candidates)), front_weights(candidates))[0]
