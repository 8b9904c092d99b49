"""The one writer of the numbers that runs feed. Each change is applied as a difference."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from accounts.agents import agent_lock
from episodes.models import Episode, Served
from governance.canary import canaries_judge, canaries_recount
from governance.guard import skills_guard
from governance.tallies import (
    HOLDOUT,
    TREATED,
    WHOLE_AGENT,
    Credit,
    Place,
    tallies_add,
    version_arm,
)
from governance.verdicts import is_bad_news
from myelinate.core.fields import SHARED_AGENT
from skills.evidence import UseChange, effects_add, uses_add

_REPORTED = {"success": 1.0, "partial": 0.5, "failure": 0.0}


def signal_of(episode: Episode) -> tuple[float | None, str]:
    """The reward, and where it comes from: the strongest signal that the run has."""
    if episode.is_retracted:
        return None, ""
    if episode.verification:
        return float(episode.verification["passed"]), "verification"
    if episode.feedback_score is not None:
        return episode.feedback_score, "feedback"
    if episode.outcome in _REPORTED:
        return _REPORTED[episode.outcome], "outcome"
    return episode.judged_score, "" if episode.judged_score is None else "judge"


def strength_of(episode: Episode) -> str:
    return {"": "weak", "judge": "judged"}.get(signal_of(episode)[1], "strong")


def credit_settle(episodes: Sequence[Episode], *, uses: int = 0, decides: bool = True) -> None:
    """Bring the counters in line with the signals of the runs, and set their `reward`.

    `uses` is 1 for new runs and -1 for withdrawn ones. The caller holds their agents' locks, and
    saves the runs. If it `decides`, this may end a canary or set off the guard. A withdrawal must
    not: evidence that is half withdrawn is no sample of anything.
    """
    use_changes: defaultdict[str, UseChange] = defaultdict(UseChange)
    credits: defaultdict[str, list[Credit]] = defaultdict(list)
    experiment_ids: set[str] = set()
    suspects: set[str] = set()
    for episode in episodes:
        old, new = episode.reward, signal_of(episode)[0]
        episode.reward = new
        if old == new and not uses:
            continue
        for entry in episode.served:
            if entry["arm"] != HOLDOUT:
                change = use_changes[entry["skill_id"]]
                change.uses += uses
                change.rule_sets[entry["rules"]] += uses
                change.rewarded += (new is not None) - (old is not None)
                change.reward_total += (new or 0.0) - (old or 0.0)
        if old != new and episode.holdout_rate is not None:
            experiment_ids.update(entry["exp"] for entry in episode.served if entry["exp"])
            if new is not None and is_bad_news(new, held_out=episode.holdout):
                suspects.update(e["skill_id"] for e in episode.served if e.get("guarded"))
            for owner, place, unit, day in _places(episode, episode.holdout_rate):
                credits[owner].append(Credit(place, unit, day, old, new))
    _lock_shared(episodes)
    uses_add(use_changes)
    for owner, owed in credits.items():
        tallies_add(owner, owed)
    if experiment_ids:
        (canaries_judge if decides else canaries_recount)(experiment_ids)
    if suspects and decides:
        skills_guard(suspects, fresh=len(episodes))


def _places(episode: Episode, rate: float) -> Iterator[tuple[str, Place, str, str]]:
    """Each tally that the run is evidence in: its agent, place, unit and day."""
    agent_id, unit = episode.agent_id, episode.session_unit
    day = episode.created_at.date().isoformat()
    arm = HOLDOUT if episode.holdout else TREATED
    recalled: list[Served] = [entry for entry in episode.served if not entry.get("loaded")]
    # A locked skill is in both groups, so it says nothing about lift.
    if withholdable := [entry for entry in recalled if not entry.get("locked")]:
        yield agent_id, Place(WHOLE_AGENT, arm, rate), unit, day
    for entry in withholdable:
        yield agent_id, Place(entry["skill_id"], arm, rate), unit, ""
        if entry["arm"] in (None, "incumbent"):
            yield agent_id, Place(entry["skill_id"], version_arm(entry["version"])), unit, ""
    for entry in recalled:
        if entry["exp"] and entry["arm"]:
            owner = SHARED_AGENT if entry.get("shared") else agent_id
            yield owner, Place(entry["exp"], entry["arm"]), episode.canary_unit, day


def _lock_shared(episodes: Iterable[Episode]) -> None:
    if any(entry.get("shared") for episode in episodes for entry in episode.served):
        agent_lock(SHARED_AGENT)


def tags_replace(tagged: Sequence[tuple[Episode, list[list[str]]]]) -> None:
    """Give each run's rules these tags in place of its earlier ones. The caller saves the runs."""
    changes: Counter[tuple[str, str, str]] = Counter()
    for episode, tags in tagged:
        changes.subtract(map(tuple, episode.tags))
        changes.update((skill, rule, effect) for skill, rule, effect in tags)
        episode.tags = tags
    _lock_shared(episode for episode, _ in tagged)
    effects_add(changes)
