"""The evolution job: tests the best version that a search finds, and proposes the net change."""

import random
from collections.abc import Sequence
from contextlib import suppress
from itertools import zip_longest

from django.db import transaction
from django.utils import timezone

from accounts.agents import agent_lock
from accounts.budget import OverBudget
from accounts.jobs import job_enqueue, job_finishing, job_note
from accounts.models import Job
from episodes.models import TRANSCRIPT, Episode
from episodes.selectors import is_transient
from governance.control import skill_locked
from governance.models import Changeset
from governance.ops import ops_between
from governance.tallies import HOLDOUT
from governance.upkeep import has_open_proposal, upkeep_propose
from learning.evolve_search import Search, mean_of
from learning.model.evolution import skill_score
from learning.models import Nomination
from learning.runs import contributions_note, runs_of, unchanged
from myelinate.core import metrics
from myelinate.core.config import config
from myelinate.core.errors import Conflict
from myelinate.core.fields import SHARED_AGENT
from skills.evidence import success_rate, uses_of
from skills.models import Skill

SOURCE = Changeset.Source.EVOLUTION.value

_RUNS_SEARCHED = 5000
_LEAST_RUNS = 4


@transaction.atomic
def evolution_start(skill_id: str) -> None:
    """Raises NotFound, or Conflict for a skill that learning may not edit."""
    skill = skill_locked(skill_id)
    if _is_closed(skill):
        raise Conflict("learning does not edit a tenant-wide, locked or disabled skill")
    Nomination.objects.update_or_create(
        skill_id=skill.id, defaults={"uses": uses_of([skill.id])[skill.id].uses}
    )
    job_enqueue("evolve", lane=f"{skill.agent_id} {skill.id}")


def _is_closed(skill: Skill) -> bool:
    return skill.agent_id == SHARED_AGENT or skill.locked or skill.status == Skill.Status.DEPRECATED


def weak_skills_nominate(skills: Sequence[Skill]) -> list[str]:
    ids, settings = [skill.id for skill in skills], config()
    uses = uses_of(ids)
    before = dict(Nomination.objects.filter(pk__in=ids).values_list("skill_id", "uses"))
    nominated = []
    for skill in skills:
        rate, earlier = success_rate(uses[skill.id]), before.get(skill.id, 0)
        # Each try needs half as many uses again, so a skill that stays weak costs ever less.
        is_due = uses[skill.id].uses - earlier >= max(settings.evolve_min_uses, earlier // 2)
        is_weak = rate is not None and rate <= settings.evolve_max_success_rate
        if is_due and is_weak and not skill.experiment_id and not has_open_proposal(skill, SOURCE):
            with suppress(Conflict):  # It was locked meanwhile.
                evolution_start(skill.id)
                nominated.append(skill.name)
    return nominated


def evolve_job(job: Job) -> None:
    """A search starts over each time, so one that outgrows the budget would spend every day's."""
    try:
        _evolve(job)
    except OverBudget:
        today = timezone.now().date().isoformat()
        if job.payload.get("over_budget_on", today) == today:
            job_note(job, over_budget_on=today)
            raise
        _conclude(job, "over_budget", "the token budget ran out on two days")


def _evolve(job: Job) -> None:
    skill = Skill.objects.get(pk=job.lane.partition(" ")[2])
    if not config().has_model:
        return _conclude(job, "skipped", "evolution needs a model provider")
    if _is_closed(skill) or has_open_proposal(skill, SOURCE):
        return _conclude(job, "skipped", "the skill is closed to learning, or has a proposal open")
    train, held_out = _split(skill)
    if len(train) + len(held_out) < _LEAST_RUNS or all(each.reward == 1 for each in train):
        return _conclude(job, "skipped", f"it needs {_LEAST_RUNS} different tasks, and a failure")
    episodes = [*train, *held_out]
    job_note(job, episode_ids=[episode.id for episode in episodes])
    search = Search(skill, train)
    best = search.run(random.Random(job.id))
    if best.document == search.base:
        return _conclude(job, "no_gain", "no mutation did better on the runs that it was made for")
    tests = runs_of(held_out, is_new=False, transcripts=True)
    baseline, score = (
        mean_of(skill_score(document, tests, agent_id=skill.agent_id))
        for document in (search.base, best.document)
    )
    scored = f"{baseline:.2f} to {score:.2f} on {len(tests)} held-out runs"
    if score <= baseline or round(score - baseline, 9) < config().evolve_min_improvement:
        return _conclude(job, "no_gain", f"the best mutation went from {scored}")
    with job_finishing(job):
        agent_lock(skill.agent_id)
        taught = [episode for episode in train if episode.id in best.run_ids]
        changeset = unchanged(episodes, signals=False) and upkeep_propose(
            skill,
            ops_between(search.base, best.document),
            source=SOURCE,
            episode_ids=[episode.id for episode in taught],
            findings=best.findings,
            rationale="\n".join(
                [f"A model's estimate of success rose from {scored}.", *best.reasons]
            ),
            eval_score=round(score, 3),
            baseline_score=round(baseline, 3),
        )
        if not changeset:
            return _conclude(job, "outdated", "the skill or its runs changed meanwhile")
        contributions_note(taught)
        return _conclude(job, "proposed", changeset.id)


def _conclude(job: Job, result: str, detail: str) -> None:
    metrics.evolutions.labels(result).inc()
    job.result = {"result": result, "detail": detail}


def _split(skill: Skill) -> tuple[list[Episode], list[Episode]]:
    """Runs to learn from and runs to test on. No two share a task or a session."""
    rewarded = Episode.objects.filter(agent_id=skill.agent_id, reward__isnull=False)
    recent = rewarded.exclude(learning=Episode.Learning.OPEN).order_by("-created_at")
    each_kind = config().evolve_eval_sample
    failed: list[str] = []
    passed: list[str] = []
    seen: set[str] = set()
    for episode in recent.defer(*TRANSCRIPT)[:_RUNS_SEARCHED].iterator():
        was_served = any(e["skill_id"] == skill.id and e["arm"] != HOLDOUT for e in episode.served)
        traits = {episode.task_digest, episode.session_id or episode.id}
        kind = passed if episode.reward == 1 else failed
        has_room = was_served and len(kind) < 2 * each_kind and seen.isdisjoint(traits)
        if has_room and not is_transient(episode):
            kind.append(episode.id)
            seen |= traits
    mixed = [id for pair in zip_longest(failed, passed) for id in pair if id][: 2 * each_kind]
    rows = Episode.objects.in_bulk(mixed)
    # Dealt out in turn, so that both sets get their share of the failures.
    ordered = [rows[id] for id in (*failed, *passed) if id in rows]
    return ordered[0::2], ordered[1::2]
