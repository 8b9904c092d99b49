"""What a reviewer does to a skill directly: roll back, pin, lock, disable."""

from collections.abc import Collection

from django.db import transaction
from django.utils import timezone

from accounts.actors import Actor
from accounts.agents import agent_lock
from accounts.audit import audit_record
from accounts.events import event_emit
from accounts.tenancy import find, require_agent
from governance.approval import queue_resume
from governance.canary import EXPIRED, canary_interrupt
from governance.lineage import ROLLBACK, lineage_of, origins_of, sources_of
from governance.models import Changeset, Experiment
from myelinate.core.errors import Conflict, NotFound
from myelinate.core.masking import masked
from skills.models import Skill
from skills.selectors import document_of
from skills.store import skill_save, status_set, version_add


def skill_locked(skill_id: str) -> Skill:
    """Lock its agent, then read it. Raises NotFound or Forbidden."""
    agent_id = find(Skill.objects, skill_id).agent_id
    require_agent(agent_id)
    agent_lock(agent_id)
    return find(Skill.objects, skill_id)


@transaction.atomic
def skill_rollback(*, skill_id: str, version: int, reason: str = "", actor: Actor) -> Skill:
    """Restore an earlier version's content as a new version. Raises NotFound or Conflict."""
    skill = skill_locked(skill_id)
    sources = sources_of(skill)
    if version not in sources:
        raise NotFound(f"{skill.id} has no version {version}")
    source = f"{ROLLBACK}{version}"
    if sources[skill.version] == source and not skill.experiment_id:
        raise Conflict(f"skill is already rolled back to version {version}")
    reason = masked(reason)
    why = f"rolled back by {actor.name}" + (f": {reason}" if reason else "")
    canary_interrupt(skill, reason=why, actor=actor)
    skill.guarded_since = None
    version_add(skill, document_of(skill, version), source=source, created_by=actor.name)
    undone_mark(skill, kept=lineage_of(version, origins_of(sources)), reason=why, actor=actor)
    facts = {"to_version": version, "new_version": skill.version, "reason": reason or None}
    audit_record("skill.rollback", skill.id, actor, **facts)
    event_emit(
        "skill.rolled_back",
        f"{skill.id}:v{skill.version}",
        lambda: _named(skill, actor) | facts,
    )
    queue_resume(skill, actor=actor)
    return skill


def _named(skill: Skill, actor: Actor) -> dict[str, object]:
    return {"skill_id": skill.id, "skill": skill.name, "agent_id": skill.agent_id, "by": actor.name}


def undone_mark(skill: Skill, *, kept: Collection[int], reason: str, actor: Actor) -> None:
    """Tell reviewers and the learner which applied changesets are no longer in effect."""
    applied = Changeset.objects.filter(
        agent_id=skill.agent_id, skill_name=skill.name, status=Changeset.Status.APPLIED
    )
    applied.filter(applied_version__in=kept).exclude(undone_by="").update(undone_by="", reason="")
    applied.filter(undone_by="").exclude(applied_version__in=kept).update(
        undone_by=actor.name, reason=reason, updated_at=timezone.now()
    )


@transaction.atomic
def skill_pin(*, skill_id: str, pinned: bool, actor: Actor) -> Skill:
    """A pinned skill never goes stale or is archived for want of use."""
    skill = skill_locked(skill_id)
    skill.pinned = pinned
    if pinned and skill.status in (Skill.Status.STALE, Skill.Status.ARCHIVED):
        status_set(skill, Skill.Status.ACTIVE)
    else:
        skill_save(skill)
    audit_record("skill.pin", skill.id, actor, pinned=pinned)
    return skill


@transaction.atomic
def skill_lock(*, skill_id: str, locked: bool, actor: Actor) -> Skill:
    """Learning cannot edit or shadow a locked skill, and holdout never withholds it."""
    skill = skill_locked(skill_id)
    skill.locked = locked
    if locked:
        skill.guarded_since = None
        if (
            skill.experiment_id
            and Experiment.objects.get(pk=skill.experiment_id).changeset.is_learned
        ):
            canary_interrupt(skill, reason=f"the skill was locked by {actor.name}", actor=actor)
    skill_save(skill)
    audit_record("skill.lock", skill.id, actor, locked=locked)
    queue_resume(skill, actor=actor)
    skill.refresh_from_db()
    return skill


@transaction.atomic
def skill_disable(*, skill_id: str, disabled: bool, reason: str = "", actor: Actor) -> Skill:
    """Stop serving a skill (`deprecated`), or serve it again, also one that was archived."""
    skill = skill_locked(skill_id)
    status = Skill.Status.DEPRECATED if disabled else Skill.Status.ACTIVE
    if skill.status == status:
        return skill
    reason = masked(reason)
    skill.guarded_since = None
    if disabled:
        canary_interrupt(skill, reason=EXPIRED, expired=True, actor=actor)
        event_emit(
            "skill.disabled",
            f"{skill.id}:{skill.generation}",
            lambda: _named(skill, actor) | {"reason": reason or None},
        )
    else:
        in_effect = lineage_of(skill.version, origins_of(sources_of(skill)))
        undone_mark(skill, kept=in_effect, reason="", actor=actor)
    status_set(skill, status)
    audit_record("skill.disable", skill.id, actor, disabled=disabled, reason=reason or None)
    queue_resume(skill, actor=actor)
    skill.refresh_from_db()
    return skill
