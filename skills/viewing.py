"""An agent reading a skill, and the note that a skill is still in use."""

from collections.abc import Iterable
from datetime import date
from functools import lru_cache

from django.utils import timezone

from accounts.counters import counters_add
from myelinate.core.errors import NotFound
from skills.models import Skill, SkillUse
from skills.selectors import skill_get, version_get
from skills.skillmd import skillmd_render


def skill_view(ref: str, *, agent_id: str, rule_ids: bool = True) -> str:
    """The SKILL.md. Raises NotFound, also for the name of a skill that is switched off."""
    skill = skill_get(ref, agent_id=agent_id)
    if skill.status == Skill.Status.DEPRECATED and ref != skill.id:
        raise NotFound(ref)
    skills_touch([skill])
    return _rendered(skill.id, skill.version, rule_ids)


@lru_cache(maxsize=128)
def _rendered(skill_id: str, version: int, rule_ids: bool) -> str:
    document = version_get(skill_id, version).document
    return skillmd_render(document, version=version, rule_ids=rule_ids)


def skills_touch(skills: Iterable[Skill]) -> None:
    """Keep the skills from going stale: one write a skill a day in each process, at most.

    Call it outside a transaction, since it takes no agent's lock.
    """
    today = timezone.now().date()
    noted = _noted_on(today)
    for skill in skills:
        if skill.id not in noted and skill.updated_at.date() != today:
            counters_add(
                SkillUse,
                keys=("skill_id",),
                add=("uses", "rewarded", "reward_total"),
                replace=("used_on",),
                rows={(skill.id,): (0, 0, 0.0, today.isoformat())},
            )
            noted.add(skill.id)


@lru_cache(maxsize=1)
def _noted_on(day: date) -> set[str]:
    return set()
