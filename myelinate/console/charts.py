"""Estimates with their intervals over days, as coordinates for an SVG of 100 by 100."""

from collections.abc import Mapping, Sequence
from datetime import date
from math import ceil, floor
from typing import Any, NamedTuple

from myelinate.console.tags import percent, points

_STEPS = (0.02, 0.05, 0.1, 0.2, 0.25, 0.5)
_MAX_TICKS = 5


class Point(NamedTuple):
    day: str
    estimate: float
    low: float
    high: float


def chart_of(series: Mapping[str, Sequence[Point]], *, is_lift: bool) -> dict[str, Any] | None:
    """`series` is by CSS class. A chart of lift always shows zero."""
    every = [point for each in series.values() for point in each]
    if not every:
        return None
    ends = [end for point in every for end in (point.low, point.high)] + [0.0] * is_lift
    step = next((s for s in _STEPS if max(ends) - min(ends) < s * (_MAX_TICKS - 1)), _STEPS[-1])
    bottom = floor(min(ends) / step)
    top = max(ceil(max(ends) / step), bottom + 1)
    days = sorted({date.fromisoformat(point.day) for point in every})

    def height(value: float) -> float:
        return round(100 * (top - value / step) / (top - bottom), 1)

    def path(each: Sequence[Point], field: str) -> list[str]:
        if len(days) == 1:  # One day spans the width.
            return [f"{x},{height(getattr(p, field))}" for p in each for x in (0, 100)]
        across = [100 * (date.fromisoformat(p.day) - days[0]) / (days[-1] - days[0]) for p in each]
        return [f"{x:.1f},{height(getattr(p, field))}" for x, p in zip(across, each, strict=True)]

    label = points if is_lift else percent
    return {
        "days": list(dict.fromkeys([days[0], days[-1]])),
        "ticks": [
            {"y": height(n * step), "label": label(n * step), "is_zero": is_lift and not n}
            for n in range(bottom, top + 1)
        ],
        "series": {
            name: {
                "line": " ".join(path(each, "estimate")),
                "band": " ".join(path(each, "high") + path(each, "low")[::-1]),
            }
            for name, each in series.items()
        },
    }
