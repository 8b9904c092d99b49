"""Skills that nobody uses go stale, and are then archived. Use brings them back."""

from collections import defaultdict
from datetime import date

from django.db import transaction
from django.utils import timezone

from accounts.actors import system_actor
from accounts.agents import agent_lock
from accounts.audit import audit_record
from accounts.tenancy import tenant_scope
from governance.approval import queue_resume
from governance.canary import EXPIRED, canary_interrupt, tenant_canaries_expire
from myelinate.core.config import config
from skills.evidence import uses_of
from skills.models import Skill, StatusChange
from skills.selectors import document_of
from skills.store import is_emptied, status_set


def lifecycles_advance() -> None:
    # The schedule serves every tenant.
    for tenant, agent_id in Skill.all_tenants.values_list("tenant_id", "agent_id").distinct():
        with tenant_scope(tenant):
            _skills_advance(agent_id, timezone.now().date())


def lifecycle_advance(agent_id: str, *, today: date) -> dict[str, list[str]]:
    """Curation's part. Returns the names of the skills that moved, by their new status."""
    tenant_canaries_expire(timezone.now())
    return _skills_advance(agent_id, today)


def _skills_advance(agent_id: str, today: date) -> dict[str, list[str]]:
    moved = defaultdict(list)
    if not _due(agent_id, today):  # The usual case, which needs no lock.
        return {}
    with transaction.atomic():
        agent_lock(agent_id)
        actor = system_actor("curation")
        for skill, status in _due(agent_id, today):
            if status == Skill.Status.ARCHIVED:
                canary_interrupt(skill, reason=EXPIRED, expired=True, actor=actor)
            status_set(skill, status)
            queue_resume(skill, actor=actor)
            moved[status].append(skill.name)
        counts = {status: len(moved.get(status, ())) for status in ("stale", "archived", "active")}
        audit_record("skills.lifecycle", agent_id, actor, **counts)
    return dict(moved)


def _due(agent_id: str, today: date) -> list[tuple[Skill, str]]:
    skills = Skill.objects.filter(agent_id=agent_id).exclude(status=Skill.Status.DEPRECATED)
    uses = uses_of(list(skills.values_list("id", flat=True)))
    enabled = StatusChange.objects.filter(skill__in=skills, status=Skill.Status.ACTIVE)
    enabled_at = dict(enabled.order_by("id").values_list("skill_id", "at"))
    due = []
    for skill in skills:
        changed = max(skill.updated_at, enabled_at.get(skill.id, skill.updated_at)).date()
        idle_days = (today - max(changed, uses[skill.id].used_on or changed)).days
        status = _status_after(0 if skill.pinned or skill.locked else idle_days)
        if status != skill.status and not _stays_archived(skill):
            due.append((skill, status))
    return due


def _stays_archived(skill: Skill) -> bool:
    return skill.status == Skill.Status.ARCHIVED and is_emptied(skill, document_of(skill))


def _status_after(idle_days: int) -> str:
    if idle_days > config().archive_after_days:
        return Skill.Status.ARCHIVED.value
    is_stale = idle_days > config().stale_after_days
    return Skill.Status.STALE.value if is_stale else Skill.Status.ACTIVE.value
