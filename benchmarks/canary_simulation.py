"""How often canaries, the lift interval and the guard are right, at the default policy.

Every decision is made by the product's own functions. Only the traffic is simulated.

Usage: python -m benchmarks.canary_simulation [--trials N] [canary] [lift] [guard]
"""

import argparse
import math
import os
import statistics
from collections.abc import Iterator, Sequence
from random import Random

import django

from governance.verdicts import arm_for, guard_ruling, is_bad_news, verdict_of
from myelinate.core.policy import Policy
from myelinate.core.stats import Evidence, Unit

POLICY = Policy()
BASE = 0.7
EARLIER_SESSIONS = 200


def rewards(random: Random, rate: float, turns: int) -> list[float]:
    """The runs of one session. Any two of them have a correlation of 0.5."""
    own_rate = random.betavariate(rate, 1 - rate) if turns > 1 else rate
    return [float(random.random() < own_rate) for _ in range(turns)]


def growing(session: Sequence[float]) -> Iterator[Evidence]:
    """What the session adds to a tally, after each of its runs."""
    unit = Unit()
    for reward in session:
        unit = unit.replacing(None, reward)
        yield Evidence(unit.n, unit.mean)


def canary_trial(random: Random, change: float, turns: int) -> tuple[str, float, float]:
    """The verdict, the sessions that it took, and those of them that got the candidate."""
    arms = {"incumbent": Evidence(), "candidate": Evidence()}
    while True:
        arm = arm_for(random.random(), *arms.values(), POLICY)
        before = arms[arm]
        for session in growing(rewards(random, BASE + change * (arm == "candidate"), turns)):
            arms[arm] = before.plus(session)
            if verdict := verdict_of(*arms.values(), POLICY):
                return verdict, sum(each.n for each in arms.values()), arms["candidate"].n


def lift_trial(random: Random, lift: float, sessions: int, turns: int) -> tuple[bool, float]:
    """Whether the interval covers the truth, and how wide it is."""
    from episodes.lift import Arm, lift_of

    means: tuple[list[float], list[float]] = [], []
    for _ in range(sessions):
        held_out = random.random() < POLICY.holdout_rate
        session = rewards(random, BASE if held_out else BASE + lift, turns)
        means[held_out].append(sum(session) / turns)
    arms = (Arm().plus(len(arm), sum(arm), sum(mean**2 for mean in arm)) for arm in means)
    low, high = lift_of(*arms)["lift_90ci"]
    return low <= lift <= high, high - low


def guard_trial(random: Random, change: float, *, is_new: bool) -> float:
    """The sessions after which the change was undone, or infinity if it was kept."""
    earlier = 0 if is_new else EARLIER_SESSIONS
    stages = [Evidence(earlier, sum(random.random() < BASE for _ in range(earlier))), Evidence()]
    while True:
        held_out = is_new and random.random() < POLICY.holdout_rate
        [reward] = rewards(random, BASE if held_out else BASE + change, 1)
        stages[not held_out] = stages[not held_out].plus(Evidence(1, reward))
        if is_bad_news(reward, held_out=held_out):
            action = guard_ruling(stages, POLICY, is_new=is_new).action
            if action != "watch":
                return sum(s.n for s in stages) - earlier if action == "undo" else math.inf


def share(hits: Sequence[bool]) -> str:
    rate = statistics.fmean(hits)
    return f"{rate:.1%} ± {100 * math.sqrt(rate * (1 - rate) / len(hits)):.1f}"


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def canary_table(trials: int) -> None:
    row("Candidate", "Turns", "Promoted", "Found worse", "Median sessions", "On the candidate")
    for change, turns in [(0, 1), (-0.05, 1), (-0.1, 8), (-0.2, 1), (0.1, 1), (0.2, 1)]:
        random = Random(f"canary {change} {turns}")
        verdicts, *sessions = zip(
            *(canary_trial(random, change, turns) for _ in range(trials)), strict=True
        )
        shares = (share([each == name for each in verdicts]) for name in ("better", "worse"))
        row(f"{100 * change:+.0f}", turns, *shares, *(int(statistics.median(n)) for n in sessions))


def lift_table(trials: int) -> None:
    row("True lift", "Sessions", "Turns", "Covered", "Median width")
    for lift, sessions, turns in [(0, 400, 1), (0.1, 400, 1), (0.1, 400, 8), (0.1, 2000, 1)]:
        random = Random(f"lift {lift} {sessions} {turns}")
        covered, widths = zip(
            *(lift_trial(random, lift, sessions, turns) for _ in range(trials)), strict=True
        )
        width = f"{100 * statistics.median(widths):.0f}"
        row(f"{100 * lift:+.0f}", sessions, turns, share(covered), width)


def guard_table(trials: int) -> None:
    row("Change", "Effect", "Undone within 300 sessions", "Undone at all", "Median sessions")
    for is_new, change in [(False, 0), (False, -0.1), (False, -0.2), (True, 0), (True, -0.2)]:
        random = Random(f"guard {is_new} {change}")
        # A new skill is watched twenty times as long.
        repeats = range(math.ceil(trials / 8) if is_new else trials)
        ends = [guard_trial(random, change, is_new=is_new) for _ in repeats]
        undone = [end for end in ends if end < math.inf]
        row(
            "New skill" if is_new else "New version",
            f"{100 * change:+.0f}",
            share([end <= 300 for end in ends]),
            share([end < math.inf for end in ends]),
            int(statistics.median(undone)) if undone else "",
        )


def main() -> None:
    tables = {"canary": canary_table, "lift": lift_table, "guard": guard_table}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=[*tables], help=", ".join(tables))
    parser.add_argument("--trials", type=int, default=4000, help="a row; an eighth for a new skill")
    arguments = parser.parse_args()
    # The lift's module imports models. These settings need no credentials and leave no files.
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    for name in arguments.tables:
        print(f"\n{name}: --trials {arguments.trials}, ± one standard error")
        tables[name](arguments.trials)


if __name__ == "__main__":
    main()
