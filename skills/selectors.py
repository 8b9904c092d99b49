"""Reads of skills and their content."""

from collections.abc import Collection, Iterable
from itertools import islice

from django.db.models import F, QuerySet

from accounts.prepared import prepared
from accounts.tenancy import require_agent
from myelinate.core.errors import NotFound
from myelinate.core.fields import SHARED_AGENT
from skills.document import Document, Rule
from skills.models import Skill, SkillVersion

# Few, so that a large library is not all in memory for the garbage collector to walk.
_VERSIONS_PER_QUERY = 32


def skills_of(agent_id: str) -> QuerySet[Skill]:
    """The agent's own skills and the tenant-wide ones."""
    return Skill.objects.filter(agent_id__in=[agent_id, SHARED_AGENT])


def skill_own(agent_id: str, name: str) -> Skill | None:
    return next(iter(_named([agent_id], [name])), None)


@prepared
def _named(agent_ids: Collection[str], names: Collection[str]) -> QuerySet[Skill]:
    return Skill.objects.filter(agent_id__in=agent_ids, name__in=names)


@prepared
def skills_with_ids(ids: Collection[str]) -> QuerySet[Skill]:
    return Skill.objects.filter(pk__in=ids)


def precedence(skill: Skill) -> tuple[bool, bool, bool, bool]:
    """Of two skills with one name, an agent gets the greater: its own, unless that is switched
    off, or was learned and the tenant-wide one is locked."""
    is_own = skill.agent_id != SHARED_AGENT
    authored_own = is_own and not skill.is_learned
    return skill.is_served, authored_own, skill.locked and not is_own, is_own


def skills_named(agent_id: str, names: Collection[str]) -> dict[str, Skill]:
    return {s.name: s for s in sorted(_named([agent_id, SHARED_AGENT], names), key=precedence)}


def skill_get(ref: str, *, agent_id: str) -> Skill:
    """By id, or by name as the agent sees it. Raises NotFound."""
    if ref.startswith("skl_"):
        skill = next(iter(skills_with_ids([ref])), None)
    else:
        if agent_id != SHARED_AGENT:
            require_agent(agent_id)
        skill = skills_named(agent_id, [ref]).get(ref)
    if skill is None:
        raise NotFound(ref)
    return skill


def document_of(skill: Skill, version: int | None = None) -> Document:
    return version_get(skill.id, version or skill.version).document


def version_get(skill_id: str, version: int) -> SkillVersion:
    if found := _version(skill_id, version):
        return found[0]
    raise SkillVersion.DoesNotExist


@prepared
def _version(skill_id: str, version: int) -> QuerySet[SkillVersion]:
    return SkillVersion.objects.filter(skill_id=skill_id, version=version)


def rules_removed(skill: Skill, current: Document) -> list[Rule]:
    """The rules that only earlier versions hold, as they last read, the latest to go first."""
    rules: dict[str, Rule] = {}
    earlier = SkillVersion.objects.filter(skill=skill, version__lt=skill.version)
    for row in earlier.order_by("-version").iterator(_VERSIONS_PER_QUERY):
        for rule in row.document.rules:
            rules.setdefault(rule.id, rule)
    live = {rule.id for rule in current.rules}
    return [rule for rule in rules.values() if rule.id not in live]


@prepared
def _current_versions(skill_ids: Collection[str]) -> QuerySet[SkillVersion]:
    rows = SkillVersion.objects.filter(skill_id__in=skill_ids, version=F("skill__version"))
    return rows.only("skill_id", "version", "content")


def documents_of(skills: Iterable[Skill]) -> Iterable[tuple[Skill, Document]]:
    """Each skill with its content at `skill.version`, fetched a few at a time."""
    remaining = iter(skills)
    while chunk := list(islice(remaining, _VERSIONS_PER_QUERY)):
        rows = _current_versions([skill.id for skill in chunk])
        found = {(row.skill_id, row.version): row for row in rows}
        for skill in chunk:
            row = found.get((skill.id, skill.version))  # Absent if the skill has moved on since.
            yield skill, row.document if row else document_of(skill)
