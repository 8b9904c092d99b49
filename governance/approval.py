"""From approval to a new version: at once, through a canary, or after a wait behind one."""

from typing import Literal, NamedTuple

from django.db import transaction

from accounts.actors import Actor, system_actor
from accounts.agents import policy_for
from accounts.audit import audit_record
from governance.changesets import (
    changeset_announce,
    changeset_fail,
    changeset_lock,
    changeset_move,
    changeset_reject,
    shadowed_skill,
)
from governance.holds import hold_reason
from governance.models import Changeset, Experiment, Lesson, Support
from governance.ops import ops_apply, rule_id_of
from governance.proposal import base_document, episode_ids_of
from myelinate.core.errors import Conflict, Forbidden
from myelinate.core.masking import masked
from skills.evidence import evidence_merge, sources_add, uses_of
from skills.models import Skill
from skills.selectors import skill_own
from skills.store import skill_save, version_add

POLICY = "system:policy"


class Step(NamedTuple):
    """What approving does."""

    action: Literal["apply", "canary", "queue", "fail"]
    skill: Skill | None
    reason: str = ""


class NotPending(Conflict):
    def __init__(self, changeset: Changeset) -> None:
        super().__init__(f"changeset is {changeset.status}")


def next_step(changeset: Changeset) -> Step:
    skill = skill_own(changeset.agent_id, changeset.skill_name)
    if obstacle := obstacle_to(changeset, skill):
        return Step("fail", skill, obstacle)
    if skill is None:
        return Step("apply", None)
    if skill.experiment_id:
        return Step("queue", skill)
    policy = policy_for(changeset.agent_id)
    wants_canary = (
        policy.canary_enabled
        and policy.governance_mode == "auto"
        and not changeset.skip_canary
        and changeset.risk != Changeset.Risk.LOW
        # A canary keeps the incumbent unless the candidate wins, and a bad rule must go anyway.
        and changeset.source != Changeset.Source.RETRACTION
        and skill.is_served
        and uses_of([skill.id])[skill.id].uses >= policy.canary_min_samples
    )
    return Step("canary" if wants_canary else "apply", skill)


def is_stale(changeset: Changeset, skill: Skill | None) -> bool:
    return changeset.base_version != (skill.version if skill else 0)


def obstacle_to(changeset: Changeset, skill: Skill | None) -> str:
    """Why the changeset cannot be applied to the skill as it is now."""
    if skill and is_stale(changeset, skill):
        if not changeset.base_version:
            return f"stale: {skill.name} already exists"
        return f"stale: {skill.name} moved from v{changeset.base_version} to v{skill.version}"
    if changeset.is_learned:
        if any(each and each.locked for each in (skill, shadowed_skill(changeset, skill))):
            return f"{changeset.skill_name} is locked against learning"
        if skill and skill.status == Skill.Status.DEPRECATED:
            return f"{skill.name} is disabled"
    return ""


def changeset_submit(changeset: Changeset, *, actor: Actor) -> None:
    """Approve a pending changeset if policy allows it, or else put it before the reviewers."""
    was_held = bool(changeset.hold_reason)
    changeset.hold_reason = hold_reason(changeset, policy_for(changeset.agent_id))
    if changeset.hold_reason:
        changeset.save(update_fields=["hold_reason"])
        if not was_held:
            changeset_announce("changeset.proposed", changeset)
    elif changeset.is_authored:
        changeset_approve(changeset, skip_canary=True, actor=actor)
        changeset_announce("changeset.reviewed", changeset)
    else:
        changeset_approve(changeset, skip_canary=False, actor=system_actor("policy"))


@transaction.atomic
def changeset_review(
    *, changeset_id: str, approve: bool, comment: str = "", skip_canary: bool = False, actor: Actor
) -> Changeset:
    """Raises NotPending, or Forbidden. A stale changeset is no error: it comes back `failed`."""
    changeset = changeset_lock(changeset_id)
    if changeset.status != Changeset.Status.PENDING:
        raise NotPending(changeset)
    if approve and not may_approve(changeset, actor):
        raise Forbidden("policy does not let authors approve their own changes")
    changeset.reviewer, changeset.review_comment = actor.name, masked(comment)
    if approve:
        changeset_approve(changeset, skip_canary=skip_canary, actor=actor)
    else:
        reason = changeset.review_comment or f"rejected by {actor.name}"
        changeset_reject(changeset, reason=reason, actor=actor)
    changeset_announce("changeset.reviewed", changeset)
    return changeset


def may_approve(changeset: Changeset, actor: Actor) -> bool:
    return actor.name not in changeset.authors or policy_for(changeset.agent_id).allow_self_approval


def changeset_approve(changeset: Changeset, *, skip_canary: bool, actor: Actor) -> None:
    changeset.reviewer, changeset.skip_canary = actor.name, skip_canary
    _advance(changeset, actor)


def _advance(changeset: Changeset, actor: Actor) -> None:
    action, skill, reason = next_step(changeset)
    if action == "fail":
        changeset_fail(changeset, reason=reason, actor=actor)
    elif action == "apply" or skill is None:
        changeset_apply(changeset, skill, reason=f"approved by {changeset.reviewer}", actor=actor)
    elif action == "canary":
        _canary_start(changeset, skill, actor)
    elif changeset.status != Changeset.Status.APPROVED:
        changeset_move(changeset, Changeset.Status.APPROVED)
        audit_record("changeset.queued", changeset.id, actor, behind=skill.experiment_id)


def queue_resume(skill: Skill, *, actor: Actor) -> None:
    """Take up, in order of approval, what waited behind a canary that has now ended."""
    waiting = Changeset.objects.filter(
        agent_id=skill.agent_id, skill_name=skill.name, status=Changeset.Status.APPROVED
    )
    for changeset in waiting.order_by("updated_at"):
        _advance(changeset, actor)


def _canary_start(changeset: Changeset, skill: Skill, actor: Actor) -> None:
    changeset_move(changeset, Changeset.Status.CANARY)
    experiment = Experiment.objects.create(
        agent_id=skill.agent_id,
        skill=skill,
        changeset=changeset,
        content=ops_apply(base_document(changeset), changeset.ops).to_json(),
    )
    skill.experiment_id = experiment.id
    skill_save(skill)
    audit_record("changeset.canary", changeset.id, actor, skill=skill.name, canary=experiment.id)


def changeset_apply(
    changeset: Changeset, skill: Skill | None, *, reason: str, actor: Actor
) -> None:
    """The caller has found no obstacle."""
    skill = skill or Skill(agent_id=changeset.agent_id, name=changeset.skill_name, is_learned=True)
    skill.is_learned &= not changeset.is_authored
    is_unproven = changeset.reviewer == POLICY and changeset.status != Changeset.Status.CANARY
    if not is_unproven:
        skill.guarded_since = None
    elif skill.guarded_since is None:
        skill.guarded_since = skill.version
    version_add(
        skill,
        ops_apply(base_document(changeset), changeset.ops),
        source=changeset.source,
        created_by=changeset.reviewer,
        changeset_id=changeset.id,
    )
    changeset.skill_id, changeset.applied_version = skill.id, skill.version
    changeset_move(changeset, Changeset.Status.APPLIED)
    if changeset.is_learned:
        _pass_on_evidence(changeset)
    elif changeset.source == Changeset.Source.RETRACTION:
        _reopen_lessons(changeset)
    versions = {skill.id: skill.version}
    audit_record("changeset.applied", changeset.id, actor, versions=versions, reason=reason)
    changeset_announce("changeset.applied", changeset)


def _reopen_lessons(retraction: Changeset) -> None:
    """Their runs were at fault and not their words, so other runs may teach them again."""
    Lesson.objects.filter(
        changeset__skill_id=retraction.skill_id,
        changeset__status=Changeset.Status.APPLIED,
        rule_id__in=[op["bullet_id"] for op in retraction.ops],
    ).update(changeset=None)


def _pass_on_evidence(changeset: Changeset) -> None:
    lessons = {lesson.rule_id: lesson for lesson in Lesson.objects.filter(changeset=changeset)}
    for op in changeset.ops:
        rule_id = rule_id_of(op)
        if op.get("merged_into"):
            evidence_merge(changeset.skill_id, rule_id=rule_id, into=op["merged_into"])
        elif op["type"] in ("add", "update") and rule_id in lessons:
            support = Support.objects.filter(lesson=lessons[rule_id]).order_by("id")
            sources_add(changeset.skill_id, rule_id, support.values_list("episode_id", flat=True))
        elif op["type"] in ("add", "update"):
            sources_add(changeset.skill_id, rule_id, episode_ids_of([changeset])[changeset.id])
