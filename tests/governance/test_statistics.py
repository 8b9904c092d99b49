"""The arithmetic, against sampling and exact sums, and a short run of the simulation."""

import math
from random import Random
from statistics import fmean

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.canary_simulation import canary_trial, guard_trial, lift_trial
from governance.verdicts import candidate_share, units_needed, verdict_of
from myelinate.core.policy import Policy
from myelinate.core.stats import (
    Beta,
    Evidence,
    binomial_p_value,
    difference_interval,
    interval,
    probability_above,
)

POLICY = Policy()
evidence = st.builds(lambda n, rate: Evidence(n, n * rate), st.integers(0, 10**7), st.floats(0, 1))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (Beta(1, 1), Beta(1, 1)),
        (Beta(21, 1), Beta(15, 7)),
        (Beta(1, 400), Beta(2, 900)),
        (Beta(700_000, 300_000), Beta(8, 4)),
        (Beta(70_100, 29_900), Beta(70_000, 30_000)),
    ],
)
def test_posteriors_agree_with_sampling(first, second):
    random = np.random.default_rng(0)
    a, b = random.beta(*first, 400_000), random.beta(*second, 400_000)
    assert probability_above(first, second) == pytest.approx((a > b).mean(), abs=0.003)
    for ends, sample in [(interval(first), a), (difference_interval(first, second), a - b)]:
        assert ends == pytest.approx(np.quantile(sample, [0.05, 0.95]), abs=sample.std() / 25)


@pytest.mark.parametrize("hits", [0, 3, 10, 19, 25])
def test_the_binomial_test_agrees_with_the_exact_sum(hits):
    mass = [math.comb(200, k) * 0.05**k * 0.95 ** (200 - k) for k in range(201)]
    exact = min(1, 2 * min(sum(mass[: hits + 1]), sum(mass[hits:])))
    found = binomial_p_value(hits=hits, n=200, rate=0.05)
    assert found == pytest.approx(exact, rel=0.05, abs=1e-4)


@given(evidence, evidence)
def test_both_arms_keep_the_floor_and_a_verdict_is_always_in_reach(incumbent, candidate):
    assert 0.1 <= candidate_share(incumbent, candidate, POLICY) <= 0.9 + 1e-9
    is_decided = verdict_of(incumbent, candidate, POLICY) is not None
    assert (units_needed(incumbent, candidate, POLICY) == 0) == is_decided


@pytest.mark.parametrize(
    ("incumbent", "candidate", "verdict"),
    [
        ((19, 0), (200, 200), None),
        ((20, 14), (20, 19), None),
        ((100, 70), (200, 180), "better"),
        ((20, 19), (20, 14), "worse"),
        ((300, 210), (299, 210), None),
        ((300, 210), (300, 210), "inconclusive"),
    ],
)
def test_a_gain_needs_more_evidence_than_a_loss(incumbent, candidate, verdict):
    assert verdict_of(Evidence(*incumbent), Evidence(*candidate), POLICY) == verdict


def test_the_simulation_tells_clear_cases_apart():
    random = Random(0)
    assert {canary_trial(random, 0.25, 1)[0] for _ in range(10)} == {"better"}
    assert {canary_trial(random, -0.3, 8)[0] for _ in range(10)} == {"worse"}
    assert max(guard_trial(random, -0.3, is_new=False) for _ in range(20)) <= 300
    assert 0.85 <= fmean(lift_trial(random, 0.1, 400, 1)[0] for _ in range(400)) <= 0.96
