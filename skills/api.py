"""The routes that read skills."""

from typing import Any, Literal

from django.http import HttpResponse
from pydantic import Field

from accounts.api.base import ApiViewSet, operation, whole_response
from accounts.api.paging import WholePage, each, paged
from accounts.tenancy import require_agent
from myelinate.core.fields import SHARED_AGENT, AgentIdOrShared, Input, ShortId, iso
from skills.document import Rule
from skills.evidence import NO_EVIDENCE, rule_evidence, success_rate, uses_of
from skills.models import Skill, SkillVersion
from skills.selectors import documents_of, rules_removed, skill_get, skills_of
from skills.viewing import skill_view


class Owner(Input):
    agent_id: AgentIdOrShared = "default"


class SkillDetail(Owner):
    include_removed: bool = False


class SkillFile(Owner):
    rule_ids: bool = Field(True, description="Mark each rule with its id, in a comment.")


class VersionFilter(Owner, WholePage):
    pass


class SkillFilter(Owner, WholePage):
    status: Literal["", "active", "stale", "archived", "deprecated"] = ""


class Skills(ApiViewSet):
    @operation("GET", "/v1/skills", scope="learn")
    def skills(self, query: SkillFilter) -> HttpResponse:
        if query.agent_id != SHARED_AGENT:
            require_agent(query.agent_id)
        rows = skills_of(query.agent_id)
        if query.status:
            rows = rows.filter(status=query.status)
        return paged(self.request, rows, query, order=("name", "id"), show=_skills)

    @operation("GET", "/v1/skills/{ref}", scope="learn")
    def skill(self, ref: ShortId, query: SkillDetail) -> dict[str, Any]:
        skill = skill_get(ref, agent_id=query.agent_id)
        return _skills([skill], include_removed=query.include_removed)[0]

    @operation("GET", "/v1/skills/{ref}/SKILL.md", scope="learn")
    def skillmd(self, ref: ShortId, query: SkillFile) -> HttpResponse:
        text = skill_view(ref, **dict(query))
        return whole_response(text.encode(), "text/plain; charset=utf-8")

    @operation("GET", "/v1/skills/{ref}/versions", scope="learn")
    def versions(self, ref: ShortId, query: VersionFilter) -> HttpResponse:
        rows = SkillVersion.objects.filter(skill=skill_get(ref, agent_id=query.agent_id))
        return paged(self.request, rows, query, order=("-version",), show=each(_version))


def _rule(rule: Rule) -> dict[str, Any]:
    return {
        "id": rule.id,
        "section": rule.section,
        "content": rule.content,
        "issue": rule.issue,
        "keywords": rule.keywords,
        "headings": rule.headings,
    }


def _skills(skills: list[Skill], *, include_removed: bool = False) -> list[dict[str, Any]]:
    ids = [skill.id for skill in skills]
    uses, evidence = uses_of(ids), rule_evidence(ids)
    return [
        {
            "id": skill.id,
            "agent_id": skill.agent_id,
            "name": skill.name,
            "description": skill.description,
            "version": skill.version,
            "status": skill.status,
            "pinned": skill.pinned,
            "locked": skill.locked,
            "tags": document.tags,
            "uses": uses[skill.id].uses,
            "success_rate": success_rate(uses[skill.id]),
            "created_at": iso(skill.created_at),
            "updated_at": iso(skill.updated_at),
            "bullets": [
                _rule(rule) | evidence.get((skill.id, rule.id), NO_EVIDENCE) | {"status": status}
                for status, rules in (
                    ("active", document.rules),
                    ("removed", rules_removed(skill, document) if include_removed else ()),
                )
                for rule in rules
            ],
        }
        for skill, document in documents_of(skills)
    ]


def _version(row: SkillVersion) -> dict[str, Any]:
    return {
        "version": row.version,
        "source": row.source,
        "changeset_id": row.changeset_id or None,
        "created_by": row.created_by,
        "created_at": iso(row.created_at),
        "description": row.document.description,
        "bullets": [
            _rule(rule) | {"position": float(n)} for n, rule in enumerate(row.document.rules, 1)
        ],
    }
