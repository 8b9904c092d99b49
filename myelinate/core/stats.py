"""Beta posteriors over success rates. Deterministic, so equal evidence gives equal figures."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_CELLS = 128
_EDGES = np.linspace(0.0, 1.0, _CELLS + 1)
_MIDDLES = (_EDGES[:-1] + _EDGES[1:]) / 2
_TAILS = (0.05, 0.95)


class Beta(NamedTuple):
    a: float
    b: float

    @property
    def mean(self) -> float:
        return self.a / (self.a + self.b)


class Evidence(NamedTuple):
    """So many units, and the sum of their rewards."""

    n: float = 0
    total: float = 0.0

    def plus(self, other: "Evidence") -> "Evidence":
        return Evidence(self.n + other.n, self.total + other.total)

    def posterior(self, *, prior_n: float = 0.0, prior_rate: float = 0.5) -> Beta:
        """From the flat prior, plus `prior_n` observations at `prior_rate`."""
        wins = self.total + prior_n * prior_rate
        return Beta(1 + wins, 1 + self.n + prior_n - wins)


class Unit(NamedTuple):
    """The rewarded runs of one randomised unit, such as a session. It counts once, by its mean."""

    runs: int = 0
    total: float = 0.0

    @property
    def n(self) -> int:
        return min(self.runs, 1)

    @property
    def mean(self) -> float:
        return self.total / self.runs if self.runs else 0.0

    def replacing(self, old: float | None, new: float | None) -> "Unit":
        """The unit after one run's reward went from `old` to `new`. None is no reward."""
        runs = self.runs + (new is not None) - (old is not None)
        return Unit(runs, self.total + (new or 0.0) - (old or 0.0) if runs else 0.0)


class _Grid(NamedTuple):
    middles: NDArray[np.float64]
    mass: NDArray[np.float64]
    upper_edges: NDArray[np.float64]
    cumulative: NDArray[np.float64]


def _grid(beta: Beta) -> _Grid:
    spread = 7 * math.sqrt(beta.mean * (1 - beta.mean) / (beta.a + beta.b + 1))
    low = max(beta.mean - spread, 0.0)
    width = min(beta.mean + spread, 1.0) - low
    middles = low + width * _MIDDLES
    log_density = (beta.a - 1) * np.log(middles) + (beta.b - 1) * np.log1p(-middles)
    mass = np.exp(log_density - log_density.max())
    mass /= mass.sum()
    return _Grid(middles, mass, low + width * _EDGES, np.concatenate(([0.0], mass.cumsum())))


def probability_above(first: Beta, second: Beta) -> float:
    """P(first > second)."""
    if first.a + first.b < second.a + second.b:  # Sum over the narrower one.
        return 1 - probability_above(second, first)
    narrow, wide = _grid(first), _grid(second)
    chance = narrow.mass @ np.interp(narrow.middles, wide.upper_edges, wide.cumulative)
    return min(max(float(chance), 0.0), 1.0)


@lru_cache(maxsize=8192)
def interval(beta: Beta) -> tuple[float, float]:
    """The central 90% credible interval."""
    grid = _grid(beta)
    low, high = np.interp(_TAILS, grid.cumulative, grid.upper_edges)
    return float(low), float(high)


@lru_cache(maxsize=8192)
def difference_interval(first: Beta, second: Beta) -> tuple[float, float]:
    """The central 90% credible interval of first - second."""
    if first.a + first.b > second.a + second.b:
        low, high = difference_interval(second, first)
        return -high, -low
    wide, narrow = _grid(first), _grid(second)
    gaps = np.linspace(
        wide.upper_edges[0] - narrow.upper_edges[-1],
        wide.upper_edges[-1] - narrow.upper_edges[0],
        _CELLS,
    )
    below = np.interp(gaps[:, None] + narrow.middles, wide.upper_edges, wide.cumulative)
    low, high = np.interp(_TAILS, below @ narrow.mass, gaps)
    return float(low), float(high)


def binomial_p_value(*, hits: int, n: int, rate: float) -> float:
    """The two-sided chance of a count at least this far from `n * rate`."""

    def at_least(count: int, chance: float) -> float:
        if count == 0:
            return 1.0
        grid = _grid(Beta(count, n - count + 1))
        return float(np.interp(chance, grid.upper_edges, grid.cumulative))

    return min(1.0, 2 * min(at_least(hits, rate), at_least(n - hits, 1 - rate)))
