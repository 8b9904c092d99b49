"""A running canary: which arm a recall gets, the verdict, and the other ways that it ends."""

from collections.abc import Collection
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from accounts.actors import Actor, system_actor
from accounts.agents import agent_lock, policy_for
from accounts.audit import audit_record
from accounts.events import event_emit
from accounts.prepared import prepared
from accounts.tenancy import tenant_scope
from governance.approval import NotPending, changeset_apply, obstacle_to, queue_resume
from governance.canary_report import canary_facts
from governance.changesets import changeset_fail, changeset_lock, changeset_reject
from governance.models import Assignment, Changeset, Experiment
from governance.tallies import arms_of
from governance.verdicts import arm_for, verdict_of
from myelinate.core import metrics
from myelinate.core.config import Event
from myelinate.core.ids import uniform
from myelinate.core.masking import masked
from skills.models import Skill
from skills.store import skill_save

EXPIRED = "canary expired without a verdict; incumbent kept"

_REJECTIONS = {
    "worse": "canary: the candidate did worse; incumbent kept",
    "inconclusive": "canary: inconclusive after the most samples allowed; incumbent kept",
}
_EVENTS: dict[str, Event] = {
    Experiment.Status.PROMOTED: "canary.promoted",
    Experiment.Status.REJECTED: "canary.rejected",
    Experiment.Status.EXPIRED: "canary.expired",
}


def canary_assign(experiment_id: str, *, unit: str, recall_id: str) -> str | None:
    """The arm to serve, which a `unit` then keeps. None if the canary has just ended."""
    if (running := next(iter(_still_running([experiment_id])), None)) is None:
        return None
    if unit and (arm := _arm_kept(experiment_id, unit)):
        return arm
    draw = uniform(experiment_id, unit or recall_id)
    arm = arm_for(draw, running.incumbent, running.candidate, policy_for(running.agent_id))
    if not unit:
        return arm
    first = Assignment(experiment_id=experiment_id, unit=unit, arm=arm)
    Assignment.objects.insert([first], if_absent=True)
    return _arm_kept(experiment_id, unit)


def _arm_kept(experiment_id: str, unit: str) -> str | None:
    return next((kept.arm for kept in _assignment(experiment_id, unit)), None)


@prepared
def _assignment(experiment_id: str, unit: str) -> QuerySet[Assignment]:
    return Assignment.objects.filter(experiment_id=experiment_id, unit=unit)


@prepared
def _still_running(experiment_ids: Collection[str]) -> QuerySet[Experiment]:
    return _running().filter(pk__in=experiment_ids).defer("content")


def _running() -> QuerySet[Experiment]:
    return Experiment.objects.filter(status=Experiment.Status.RUNNING)


def canaries_recount(
    experiment_ids: Collection[str], *, credited_at: datetime | None = None
) -> list[Experiment]:
    """Bring those that still run in line with their tallies. The caller holds their locks."""
    running = _still_running(experiment_ids)
    for experiment in running:
        arms = arms_of(experiment.agent_id, experiment.id)
        experiment.incumbent_n, experiment.incumbent_total = arms["incumbent"]
        experiment.candidate_n, experiment.candidate_total = arms["candidate"]
        experiment.credited_at = credited_at or experiment.credited_at
        experiment.save()
    return running


def canaries_judge(experiment_ids: Collection[str]) -> None:
    """Call after crediting them, with the lock of each one's agent."""
    for experiment in canaries_recount(experiment_ids, credited_at=timezone.now()):
        policy = policy_for(experiment.agent_id)
        verdict = verdict_of(experiment.incumbent, experiment.candidate, policy)
        if verdict == "better":
            _end(experiment, Experiment.Status.PROMOTED, "the candidate did better")
        elif verdict:
            _end(experiment, Experiment.Status.REJECTED, _REJECTIONS[verdict])


def _end(experiment: Experiment, status: str, reason: str, actor: Actor | None = None) -> None:
    actor = actor or system_actor("canary")
    skill = Skill.objects.get(pk=experiment.skill_id)
    _close(experiment, skill, status, reason, actor)
    queue_resume(skill, actor=actor)


def canary_interrupt(skill: Skill, *, reason: str, actor: Actor, expired: bool = False) -> None:
    """End the skill's canary, if it has one. The caller then resumes the queue."""
    if skill.experiment_id:
        status = Experiment.Status.EXPIRED if expired else Experiment.Status.REJECTED
        _close(Experiment.objects.get(pk=skill.experiment_id), skill, status, reason, actor)


def _close(experiment: Experiment, skill: Skill, status: str, reason: str, actor: Actor) -> None:
    experiment.status, experiment.reason, experiment.ended_at = status, reason, timezone.now()
    experiment.save()
    metrics.experiments.labels(status).inc()
    Assignment.objects.filter(experiment_id=experiment.id).delete()
    skill.experiment_id = ""
    skill_save(skill)
    changeset = experiment.changeset
    if status != Experiment.Status.PROMOTED:
        changeset_reject(changeset, reason=reason, actor=actor)
    elif obstacle := obstacle_to(changeset, skill):
        changeset_fail(changeset, reason=obstacle, actor=actor)
    else:
        changeset_apply(changeset, skill, reason="canary promoted", actor=actor)
    facts = canary_facts(experiment, policy_for(skill.agent_id), now=timezone.now())
    p_better = facts["p_candidate_better"]
    audit_record(
        f"canary.{status}", experiment.id, actor, p_better=p_better, result=changeset.status
    )
    event_emit(_EVENTS[status], experiment.id, lambda: facts | {"skill": skill.name})


@transaction.atomic
def canary_stop(*, changeset_id: str, comment: str = "", actor: Actor) -> Changeset:
    """Reject a changeset that is in its canary, or queued behind one. Raises NotPending."""
    changeset = changeset_lock(changeset_id)
    reason = f"stopped by {actor.name}" + (f": {masked(comment)}" if comment else "")
    if changeset.status == Changeset.Status.APPROVED:
        changeset_reject(changeset, reason=reason, actor=actor)
    elif changeset.status == Changeset.Status.CANARY:
        _end(_running().get(changeset=changeset), Experiment.Status.REJECTED, reason, actor)
        changeset.refresh_from_db()
    else:
        raise NotPending(changeset)
    return changeset


def canaries_expire(now: datetime | None = None) -> None:
    # The schedule serves every tenant.
    everywhere = Experiment.all_tenants.filter(status=Experiment.Status.RUNNING)
    for tenant in everywhere.values_list("tenant_id", flat=True).distinct():
        with tenant_scope(tenant):
            tenant_canaries_expire(now or timezone.now())


def tenant_canaries_expire(now: datetime) -> None:
    for found in _running().select_related("skill").defer("content", "skill__description"):
        time_allowed = timedelta(policy_for(found.agent_id).canary_max_days)
        if found.skill.is_served and now - found.started_at < time_allowed:
            continue
        with transaction.atomic():
            agent_lock(found.agent_id)
            if experiment := _running().filter(pk=found.pk).first():
                _end(experiment, Experiment.Status.EXPIRED, EXPIRED)
