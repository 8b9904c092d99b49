"""Writes to a skill. Only `governance` adds versions, and it holds the agent's lock."""

from django.utils import timezone

from accounts.agents import agent_lock
from skills.document import Document
from skills.models import Skill, SkillVector, SkillVersion, StatusChange


def skill_save(skill: Skill) -> None:
    """Save, and have every process's index take the change in on its next recall."""
    agent = agent_lock(skill.agent_id)
    skill.generation = agent.skills_generation = agent.skills_generation + 1
    agent.save(update_fields=["skills_generation"])
    skill.save()


def status_set(skill: Skill, status: str) -> None:
    skill.status = status
    skill_save(skill)
    StatusChange.objects.create(skill=skill, status=status)


def version_add(
    skill: Skill, document: Document, *, source: str, created_by: str, changeset_id: str = ""
) -> None:
    skill.version += 1
    skill.description = document.description
    skill.updated_at = timezone.now()
    skill_save(skill)
    SkillVersion.objects.create(
        skill=skill,
        version=skill.version,
        source=source,
        changeset_id=changeset_id,
        created_by=created_by,
        created_at=skill.updated_at,
        content=document.to_json(),
    )
    SkillVector.request(skill.agent_id)
    status = Skill.Status.ARCHIVED if is_emptied(skill, document) else Skill.Status.ACTIVE
    if skill.status not in (status, Skill.Status.DEPRECATED):
        status_set(skill, status)


def is_emptied(skill: Skill, document: Document) -> bool:
    """A learned name and description came from the same runs as the rules, so they go with them."""
    return skill.is_learned and not document.rules
