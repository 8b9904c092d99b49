"""Skills: their rules with evidence, their history, and the switches."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponseBase

from accounts.models import Job
from accounts.tenancy import find
from governance.api import Disable, Rollback
from governance.control import skill_disable, skill_lock, skill_pin, skill_rollback
from governance.models import Changeset
from learning.evolve import evolution_start
from myelinate.console.diff import diff_of, heading_of, issue_of
from myelinate.console.editor import new_skill_page, skill_edit_page
from myelinate.console.lists import Listing, by_agent, choice
from myelinate.console.pages import Context, download, fields_read, page
from myelinate.console.site import Request
from myelinate.console.tags import url_of
from myelinate.core.config import config
from myelinate.core.errors import Conflict, NotFound
from skills.evidence import rule_evidence, uses_of
from skills.models import Skill, SkillVersion
from skills.selectors import document_of
from skills.skillmd import skillmd_render

_RULES_PER_PAGE = 200
_VERSIONS_PER_PAGE = 10
_SOURCES_SHOWN = 5


def pin(request: Request, id: str) -> None:
    skill = skill_pin(skill_id=id, pinned="on" in request.POST, actor=request.actor)
    messages.success(request, "Pinned." if skill.pinned else "No longer pinned.")


def lock(request: Request, id: str) -> None:
    skill = skill_lock(skill_id=id, locked="on" in request.POST, actor=request.actor)
    messages.success(request, "Locked against learning." if skill.locked else "Unlocked.")


def disable(request: Request, id: str) -> None:
    wish = fields_read(Disable, request.POST, disabled="on" in request.POST)
    skill_disable(skill_id=id, **dict(wish), actor=request.actor)
    messages.success(request, "No agent gets it now." if wish.disabled else "Agents get it again.")


def evolve(request: Request, id: str) -> None:
    evolution_start(id)
    messages.success(request, "Evolution is queued. A better version would come as a changeset.")


@page("skill", scope="review", actions=[pin, lock, disable, evolve])
def skill_page(request: Request, id: str) -> Context:
    skill = find(Skill.objects, id)
    document, use, evidence = document_of(skill), uses_of([id])[id], rule_evidence([id])
    rules = Paginator(document.rules, _RULES_PER_PAGE).get_page(request.GET.get("rules"))
    versions = SkillVersion.objects.filter(skill=skill).defer("content").order_by("-version")
    evolutions = Job.objects.filter(kind="evolve", lane=f"{skill.agent_id} {skill.id}")
    pending = Changeset.objects.filter(
        agent_id=skill.agent_id, skill_name=skill.name, status=Changeset.Status.PENDING
    )
    return {
        "title": skill.name,
        "skill": skill,
        "tags": document.tags,
        "use": use,
        "rule_page": rules,
        "rules": [
            evidence[id, rule.id]
            | {"rule": rule, "heading": heading_of(rule), "issue": issue_of(rule)}
            | {"latest_sources": evidence[id, rule.id]["sources"][-_SOURCES_SHOWN:]}
            for rule in rules
        ],
        "versions": Paginator(versions, _VERSIONS_PER_PAGE).get_page(request.GET.get("versions")),
        "has_model": config().has_model,
        "evolution": evolutions.order_by("-created_at").first(),
        "pending_count": pending.count(),
    }


def roll_back(request: Request, id: str) -> str:
    if request.POST.get("seen") != str(find(Skill.objects, id).version):
        raise Conflict("the skill changed while you were reading: look at the difference again")
    wish = fields_read(Rollback, request.POST)
    skill = skill_rollback(skill_id=id, **dict(wish), actor=request.actor)
    messages.success(request, f"Version {skill.version} restores version {wish.version}.")
    return url_of(id)


def _version(request: Request, name: str, skill: Skill, *, default: int) -> int:
    asked = request.GET.get(name, str(default))
    if asked not in map(str, range(skill.version + 1)):
        raise NotFound(asked)
    return int(asked)


@page("compare", scope="review", actions=[roll_back])
def compare_page(request: Request, id: str) -> Context:
    """Version 0 is the time before the skill. From the current version, it previews a rollback."""
    skill = find(Skill.objects, id)
    to = _version(request, "to", skill, default=skill.version) or skill.version
    start = _version(request, "from", skill, default=to - 1)
    return {
        "title": f"Compare versions of {skill.name}",
        "skill": skill,
        "from": start,
        "to": to,
        "numbers": range(skill.version, 0, -1),
        "caption": f"From version {start} to version {to}" if start else f"Version {to}",
        "diff": diff_of(document_of(skill, start) if start else None, document_of(skill, to)),
    }


def skill_file(request: Request, id: str) -> HttpResponseBase:
    request.actor.require("review")
    skill = find(Skill.objects, id)
    text = skillmd_render(document_of(skill), version=skill.version)
    return download(text, name="SKILL.md", media_type="text/markdown")


class Skills(Listing):
    scope, title = "review", "Skills"
    change_list_template = "console/skills.html"
    pages = {
        "new/": new_skill_page,
        "<id>/": skill_page,
        "<id>/compare/": compare_page,
        "<id>/edit/": skill_edit_page,
        "<id>/SKILL.md": skill_file,
    }
    ordering = ["name", "agent_id"]
    search_fields = ["name", "description"]
    list_filter = [
        by_agent,
        choice(
            "status",
            "Status",
            lambda: (dict(Skill.Status.choices) | {"deprecated": "Disabled"}).items(),
        ),
        choice("is_learned", "Origin", lambda: [("1", "Learned"), ("0", "Written by people")]),
    ]

    def list_context(self, request: Request, rows: list[Skill]) -> Context:
        uses = uses_of([skill.id for skill in rows])
        return {"skills": [(skill, uses[skill.id]) for skill in rows]}
