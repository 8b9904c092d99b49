"""Writing a skill in Markdown, or uploading its SKILL.md."""

from codecs import BOM_UTF16_BE, BOM_UTF16_LE

from django.contrib import messages

from accounts.tenancy import find
from governance.api import NewSkill, SkillFile
from governance.authoring import MAX_MARKDOWN_CHARS, skill_author, skill_import
from governance.models import Changeset
from myelinate.console.changesets import outcome_tell
from myelinate.console.lists import agent_ids
from myelinate.console.pages import Context, fields_read, page
from myelinate.console.site import Request
from myelinate.console.tags import url_of
from myelinate.core.errors import Conflict, Refusal, TooLarge
from myelinate.core.fields import text_clean
from skills.models import Skill
from skills.selectors import document_of, skill_own
from skills.skillmd import skillmd_render

_MAX_BYTES = 4 * MAX_MARKDOWN_CHARS


def _onwards(request: Request, changeset: Changeset | None) -> str | None:
    if changeset is None:
        messages.info(request, "The skill already reads like this.")
        return None
    outcome_tell(request, changeset)
    is_applied = changeset.status == Changeset.Status.APPLIED
    return url_of(changeset.skill_id if is_applied else changeset.id)


def create(request: Request) -> str | None:
    wanted = fields_read(NewSkill, request.POST)
    if skill_own(wanted.agent_id, wanted.name):
        raise Conflict(f"{wanted.name} already exists: edit it on its page, or choose another name")
    return _onwards(request, skill_author(**wanted.model_dump(), actor=request.actor))


def upload(request: Request) -> str | None:
    if not (file := request.FILES.get("file")):
        raise Refusal("choose a file")
    if len(data := file.read(_MAX_BYTES + 1)) > _MAX_BYTES:
        raise TooLarge(f"a SKILL.md holds at most {MAX_MARKDOWN_CHARS:,} characters")
    try:
        text = data.decode("utf-16" if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) else "utf-8")
    except UnicodeDecodeError:
        raise Refusal("the file is not UTF-8 text: save it as UTF-8 and try again") from None
    wanted = fields_read(SkillFile, request.POST, markdown=text_clean(text))
    return _onwards(request, skill_import(**wanted.model_dump(), actor=request.actor))


@page("skill_new", scope="review", actions=[create, upload])
def new_skill_page(request: Request) -> Context:
    return {"title": "New skill", "agent_ids": agent_ids()}


def save(request: Request, id: str) -> str | None:
    skill = find(Skill.objects, id)
    if request.POST.get("seen") != str(skill.version):
        raise Conflict(
            f"the skill moved on to version {skill.version} while you were editing. "
            "Saving again replaces that version with your text"
        )
    wanted = fields_read(NewSkill, request.POST, agent_id=skill.agent_id, name=skill.name)
    wanted.body = wanted.body or ""
    return _onwards(request, skill_author(**wanted.model_dump(), actor=request.actor))


@page("skill_edit", scope="review", actions=[save])
def skill_edit_page(request: Request, id: str) -> Context:
    skill = find(Skill.objects, id)
    _, _, body = skillmd_render(document_of(skill), version=skill.version).partition("\n---\n")
    saved = {"description": skill.description, "body": body.lstrip("\n")}
    return {"title": f"Edit {skill.name}", "skill": skill, "posted": saved}
