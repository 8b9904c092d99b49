"""Lift: how much better runs do with skills than the held-out runs do without."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from governance.models import Tally
from governance.tallies import HOLDOUT, TREATED
from myelinate.core.stats import Beta, Evidence, binomial_p_value, difference_interval

# Checked on every look at the page, so only a gross mismatch is called one.
_MISMATCH_P = 0.001
_PRIOR_UNITS = 4


class Arm(NamedTuple):
    """So many units, and the weighted sums of their mean rewards and of those means' squares."""

    n: float = 0
    total: float = 0.0
    squares: float = 0.0
    weights: float = 0.0
    squared_weights: float = 0.0

    def plus(self, n: float, total: float, squares: float, *, weight: float = 1.0) -> "Arm":
        added = (n, weight * total, weight * squares, weight * n, weight**2 * n)
        return Arm(*map(sum, zip(self, added, strict=True)))

    def posterior(self) -> Beta:
        """A session's mean varies less than one pass or fail does, so it weighs more than one."""
        if not self.n:
            return Beta(1, 1)
        scale = self.weights / self.squared_weights  # Unequal weights are worth fewer units.
        n, total, squares = self.weights * scale, self.total * scale, self.squares * scale
        mean = Evidence(n, total).posterior().mean
        coin_flips = total * (1 - total / n)
        spread = max(squares - total**2 / n, 0.0)
        prior = _PRIOR_UNITS * mean * (1 - mean)
        worth = max((coin_flips + prior) / (spread + prior), 1.0)
        return Evidence(n * worth, total * worth).posterior()


def lift_of(treated: Arm, holdout: Arm) -> dict[str, Any]:
    first, second = treated.posterior(), holdout.posterior()
    low, high = difference_interval(first, second)
    return {
        "treated_success": round(first.mean, 3),
        "treated_n": float(treated.n),
        "holdout_success": round(second.mean, 3),
        "holdout_n": float(holdout.n),
        "lift": round(first.mean - second.mean, 3),
        "lift_90ci": [round(low, 3), round(high, 3)],
        "significant": bool(treated.n and holdout.n) and (low > 0 or high < 0),
    }


def comparable(rows: Iterable[Tally]) -> list[Tally]:
    """Units from a time when all or none were held out have nothing to be compared with."""
    rows = [row for row in rows if row.n and row.arm in (TREATED, HOLDOUT)]
    return [row for row in rows if 0 < row.rate < 1] or rows


def arms_in(rows: Iterable[Tally], start: tuple[Arm, Arm] = (Arm(), Arm())) -> tuple[Arm, Arm]:
    """The treated and the held out, weighted so that both draw alike on each holdout rate.

    Otherwise, raising the rate while the agent improves would pass for a loss of lift.
    """
    treated, holdout = start
    for row in rows:
        rate = row.rate if 0 < row.rate < 1 else 0.5
        if row.arm == TREATED:
            treated = treated.plus(row.n, row.total, row.squares, weight=rate)
        else:
            holdout = holdout.plus(row.n, row.total, row.squares, weight=1 - rate)
    return treated, holdout


def daily_series(rows: Sequence[Tally], *, days: int) -> list[dict[str, Any]]:
    """For each of the last days with traffic: its own counts, and the lift up to its end."""
    by_day = defaultdict(list)
    for row in rows:
        by_day[row.day].append(row)
    ordered = sorted(by_day)
    so_far = arms_in(row for day in ordered[:-days] for row in by_day[day])
    series = []
    for day in ordered[-days:]:
        treated, holdout = arms_in(by_day[day])
        so_far = arms_in(by_day[day], so_far)
        series.append(
            {
                "day": day,
                **_day_facts(TREATED, treated),
                **_day_facts(HOLDOUT, holdout),
                "to_date": lift_of(*so_far),
            }
        )
    return series


def _day_facts(name: str, arm: Arm) -> dict[str, Any]:
    success = round(arm.total / arm.weights, 3) if arm.n else None
    return {f"{name}_n": float(arm.n), f"{name}_success": success}


def sample_ratio(rows: Sequence[Tally]) -> dict[str, Any] | None:
    """Whether the holdout has the share of rewarded units that its rate, or rates, should give."""
    randomised = [row for row in rows if 0 < row.rate < 1]
    if not randomised:
        return None
    treated, holdout = arms_in(randomised)
    n = int(treated.n + holdout.n)
    expected = sum(row.n * row.rate for row in randomised) / n
    p_value = binomial_p_value(hits=int(holdout.n), n=n, rate=expected)
    return {
        "expected_share": round(expected, 4),
        "observed_share": round(holdout.n / n, 4),
        "p_value": round(p_value, 6),
        "mismatch": p_value < _MISMATCH_P,
    }
