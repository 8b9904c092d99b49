"""The statistics of canaries and of the guard, as pure functions of evidence and policy."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from myelinate.core.policy import Policy
from myelinate.core.stats import Evidence, probability_above

Verdict = Literal["better", "worse", "inconclusive"]

# A flat prior flatters a tiny baseline, so the guard also wants to see a real drop.
_GUARD_MIN_BASELINE = 5
_GUARD_MIN_DROP = 0.05


def chance_better(incumbent: Evidence, candidate: Evidence, policy: Policy) -> float:
    """P(candidate is better), with a prior on both arms that they are alike.

    The verdict is checked after every run, and with flat priors luck would often pass for a gain.
    """
    return _chance_better(incumbent, candidate, policy.canary_max_samples / 3)


@lru_cache(maxsize=1024)
def _chance_better(incumbent: Evidence, candidate: Evidence, prior_n: float) -> float:
    pooled = incumbent.plus(candidate).posterior().mean
    return probability_above(
        candidate.posterior(prior_n=prior_n, prior_rate=pooled),
        incumbent.posterior(prior_n=prior_n, prior_rate=pooled),
    )


def chance_worse(incumbent: Evidence, candidate: Evidence) -> float:
    """P(candidate is worse), with flat priors, so that harm shows early."""
    return probability_above(incumbent.posterior(), candidate.posterior())


def candidate_share(incumbent: Evidence, candidate: Evidence, policy: Policy) -> float:
    """Thompson sampling picks an arm as often as it is likely to be the better one."""
    floor = policy.canary_floor
    return floor + (1 - 2 * floor) * chance_better(incumbent, candidate, policy)


def arm_for(draw: float, incumbent: Evidence, candidate: Evidence, policy: Policy) -> str:
    """`draw` is uniform from 0 to 1."""
    return "candidate" if draw < candidate_share(incumbent, candidate, policy) else "incumbent"


def verdict_of(incumbent: Evidence, candidate: Evidence, policy: Policy) -> Verdict | None:
    if min(incumbent.n, candidate.n) < policy.canary_min_samples:
        return None
    better = chance_better(incumbent, candidate, policy)
    if better >= policy.canary_threshold:
        return "better"
    if better < 0.5 and chance_worse(incumbent, candidate) >= policy.canary_threshold:
        return "worse"
    return "inconclusive" if candidate.n >= policy.canary_max_samples else None


def units_needed(incumbent: Evidence, candidate: Evidence, policy: Policy) -> int:
    """About how many more units bring a verdict, if both arms go on as they have."""
    rates = [arm.posterior().mean for arm in (incumbent, candidate)]
    more = 0
    while verdict_of(incumbent, candidate, policy) is None:
        step = max(1, math.ceil(more / 8))
        share = candidate_share(incumbent, candidate, policy)
        incumbent, candidate = (
            Evidence(arm.n + units, arm.total + units * rate)
            for arm, units, rate in zip(
                (incumbent, candidate), (step * (1 - share), step * share), rates, strict=True
            )
        )
        more += step
    return more


class Ruling(NamedTuple):
    """What the guard does. To undo, it names the stage to go back to, and what it compared."""

    action: Literal["watch", "release", "undo"]
    stage: int = 0
    baseline: Evidence = Evidence()
    since: Evidence = Evidence()


def is_bad_news(reward: float, *, held_out: bool) -> bool:
    """Whether a run can count against a skill. The guard spends no time on the others."""
    return reward > 0 if held_out else reward < 1


def guard_ruling(
    stages: Sequence[Evidence], policy: Policy, *, is_new: bool, fresh: int = 1
) -> Ruling:
    """Judge the versions that policy applied, each against the one before it.

    `stages` starts with the last trusted version, or for a new skill with its holdout, and ends
    with the version in service. At most `fresh` units of them have only just arrived.
    """
    window = policy.canary_max_samples
    since = Evidence()
    for stage in reversed(range(len(stages) - 1)):
        # All that came after counts, since a harmful version may be replaced before it shows.
        baseline, since = stages[stage], since.plus(stages[stage + 1])
        # Versions follow each other in time, so a longer watch would measure drift. A holdout
        # runs alongside.
        is_comparable = since.n - fresh < window or (is_new and stage == 0)
        if is_comparable and _is_harmful(baseline, since, policy):
            return Ruling("undo", stage, baseline, since)
    awaits_holdout = is_new and policy.holdout_rate > 0 and stages[0].n < window
    return Ruling("watch" if stages[-1].n < window or awaits_holdout else "release")


def _is_harmful(baseline: Evidence, since: Evidence, policy: Policy) -> bool:
    return (
        since.n >= policy.canary_min_samples
        and baseline.n >= _GUARD_MIN_BASELINE
        and baseline.total / baseline.n - since.total / since.n >= _GUARD_MIN_DROP
        and chance_worse(baseline, since) >= policy.guard_threshold
    )
