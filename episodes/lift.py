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
    n: float = 0
    total: float = 0.0
    squares: float = 0.0

    def plus(self, row: "Arm | Tally") -> "Arm":
        return Arm(self.n + row.n, self.total + row.total, self.squares + row.squares)

    def posterior(self) -> Beta:
        """A session's mean varies less than one pass or fail does, so it weighs more than one."""
        mean = Evidence(self.n, self.total).posterior().mean
        if not self.n:
            return Beta(1, 1)
        coin_flips = self.total * (1 - self.total / self.n)
        spread = max(self.squares - self.total**2 / self.n, 0.0)
        prior = _PRIOR_UNITS * mean * (1 - mean)
        weight = max((coin_flips + prior) / (spread + prior), 1.0)
        return Evidence(self.n * weight, self.total * weight).posterior()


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
    treated, holdout = start
    for row in rows:
        if row.arm == TREATED:
            treated = treated.plus(row)
        else:
            holdout = holdout.plus(row)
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
    success = round(arm.total / arm.n, 3) if arm.n else None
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
