"""The routes that change skills, and those of changesets."""

from typing import Annotated, Any, Literal

from django.http import HttpResponse
from pydantic import Field

from accounts.api.base import ApiViewSet, operation
from accounts.api.paging import Page, paged
from accounts.tenancy import find, require_agent
from governance.approval import changeset_review
from governance.authoring import MAX_MARKDOWN_CHARS, skill_author, skill_import
from governance.canary import canary_stop
from governance.control import skill_disable, skill_lock, skill_pin, skill_rollback
from governance.models import Changeset
from governance.proposal import changeset_facts, episode_ids_of, proposal_of
from governance.revisions import changeset_edit, changeset_repropose
from myelinate.core.fields import (
    SHARED_AGENT,
    AgentIdOrShared,
    Input,
    NotBlank,
    Remark,
    ShortId,
    SkillName,
)
from skills.document import Section

Markdown = Annotated[str, Field(max_length=MAX_MARKDOWN_CHARS)]
Words = Annotated[list[Annotated[str, Field(max_length=200)]], Field(max_length=100)]


class Bullet(Input):
    section: Section | None = None
    # An imported rule may be longer than a new one, so `skill_author` checks the usual limit.
    content: Markdown
    issue: Annotated[str, Field(max_length=2000)] | None = None
    keywords: Words | None = None


class NewSkill(Input):
    agent_id: AgentIdOrShared = "default"
    name: SkillName
    description: Annotated[Markdown, NotBlank]
    bullets: Annotated[list[Bullet], Field(max_length=20_000, fail_fast=True)] | None = None
    body: Markdown | None = None
    tags: Words | None = None


class SkillFile(Input):
    agent_id: AgentIdOrShared = "default"
    markdown: Markdown


class Rollback(Input):
    version: Annotated[int, Field(ge=1, lt=2**31)]
    reason: Remark = ""


class Pin(Input):
    pinned: bool = True


class Lock(Input):
    locked: bool = True


class Disable(Input):
    disabled: bool = True
    reason: Remark = ""


class ChangesetFilter(Page):
    status: Literal["", "pending", "approved", "canary", "applied", "rejected", "failed"] = (
        "pending"
    )
    agent_id: AgentIdOrShared | Literal[""] = ""
    limit: Annotated[int, Field(ge=1, le=500)] = 100


class Comment(Input):
    comment: Remark = ""


_NO_COMMENT = Comment()


class Review(Comment):
    approve: bool
    skip_canary: bool = False


class Edit(Comment):
    edits: dict[int, Markdown | None]
    skip_canary: bool = False


class SkillChanges(ApiViewSet):
    @operation("POST", "/v1/skills", scope="review")
    def author(self, body: NewSkill) -> dict[str, Any]:
        return _receipt(skill_author(**body.model_dump(), actor=self.actor))

    @operation("POST", "/v1/skills/import", scope="review")
    def import_file(self, body: SkillFile) -> dict[str, Any]:
        return _receipt(skill_import(**body.model_dump(), actor=self.actor))

    @operation("POST", "/v1/skills/{id}/rollback", scope="review")
    def rollback(self, id: ShortId, body: Rollback) -> dict[str, Any]:
        return {"version": skill_rollback(skill_id=id, **dict(body), actor=self.actor).version}

    @operation("POST", "/v1/skills/{id}/pin", scope="review")
    def pin(self, id: ShortId, body: Pin) -> dict[str, Any]:
        return {"pinned": skill_pin(skill_id=id, pinned=body.pinned, actor=self.actor).pinned}

    @operation("POST", "/v1/skills/{id}/lock", scope="review")
    def lock(self, id: ShortId, body: Lock) -> dict[str, Any]:
        return {"locked": skill_lock(skill_id=id, locked=body.locked, actor=self.actor).locked}

    @operation("POST", "/v1/skills/{id}/disable", scope="review")
    def disable(self, id: ShortId, body: Disable) -> dict[str, Any]:
        return {"status": skill_disable(skill_id=id, **dict(body), actor=self.actor).status}


class Changesets(ApiViewSet):
    @operation("GET", "/v1/changesets", scope="review")
    def changesets(self, query: ChangesetFilter) -> HttpResponse:
        rows = Changeset.objects.all()
        if query.status:
            rows = rows.filter(status=query.status)
        if query.agent_id:
            if query.agent_id != SHARED_AGENT:
                require_agent(query.agent_id)
            rows = rows.filter(agent_id=query.agent_id)
        return paged(self.request, rows, query, order=("-created_at", "id"), show=_changesets)

    @operation("GET", "/v1/changesets/{id}", scope="review")
    def changeset(self, id: ShortId) -> dict[str, Any]:
        return _changesets([find(Changeset.objects, id)])[0]

    @operation("GET", "/v1/changesets/{id}/proposal", scope="review")
    def proposal(self, id: ShortId) -> dict[str, Any]:
        return proposal_of(find(Changeset.objects, id))

    @operation("POST", "/v1/changesets/{id}/review", scope="review")
    def review(self, id: ShortId, body: Review) -> dict[str, Any]:
        return {"status": changeset_review(changeset_id=id, **dict(body), actor=self.actor).status}

    @operation("POST", "/v1/changesets/{id}/edit", scope="review")
    def edit(self, id: ShortId, body: Edit) -> dict[str, Any]:
        return _receipt(changeset_edit(changeset_id=id, **dict(body), actor=self.actor))

    @operation("POST", "/v1/changesets/{id}/repropose", scope="review")
    def repropose(self, id: ShortId) -> dict[str, Any]:
        return _receipt(changeset_repropose(changeset_id=id, actor=self.actor))

    @operation("POST", "/v1/changesets/{id}/stop", scope="review")
    def stop(self, id: ShortId, body: Comment = _NO_COMMENT) -> dict[str, Any]:
        return {"status": canary_stop(changeset_id=id, **dict(body), actor=self.actor).status}


def _receipt(changeset: Changeset | None) -> dict[str, Any]:
    if changeset is None:
        return {"changeset_id": None, "status": "unchanged"}
    return {"changeset_id": changeset.id, "status": changeset.status}


def _changesets(changesets: list[Changeset]) -> list[dict[str, Any]]:
    episode_ids = episode_ids_of(changesets)
    return [
        {
            "id": each.id,
            **changeset_facts(each),
            "ops": each.ops,
            "episode_ids": episode_ids[each.id],
            "authors": each.authors,
            "base_versions": {each.skill_id: each.base_version} if each.base_version else {},
            "applied_versions": (
                {each.skill_id: each.applied_version} if each.applied_version else {}
            ),
        }
        for each in changesets
    ]
