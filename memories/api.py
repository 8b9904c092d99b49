"""The routes of memories."""

from typing import Annotated, Any, Literal

from django.http import HttpResponse
from pydantic import Field

from accounts.api.base import ApiViewSet, operation
from accounts.api.paging import Page, paged
from accounts.tenancy import only, require_agent
from memories.models import Memory, profile_of, valid_at
from memories.store import memory_add, memory_approve, memory_delete, sources_of
from myelinate.core.fields import AgentId, CallerId, Input, Moment, NotBlank, Scope, ShortId, iso


class NewMemory(Input):
    scope: Scope = Scope()
    kind: Memory.Kind = Memory.Kind.FACT
    content: Annotated[str, Field(max_length=Memory.MAX_CHARS), NotBlank]


class MemoryFilter(Scope, Page):
    as_of: Moment | None = None
    include_history: bool = False
    status: Literal["", "active", "pending"] = "active"


class Approval(Input):
    replace: bool = True


_REPLACE = Approval()


class Memories(ApiViewSet):
    @operation("POST", "/v1/memories", scope="learn")
    def add(self, body: NewMemory) -> dict[str, Any]:
        memory = memory_add(
            agent_id=body.scope.agent_id,
            user_id=body.scope.user_id,
            kind=body.kind,
            content=body.content,
            actor=self.actor,
        )
        return {"memory_ids": [memory.id] if memory else []}

    @operation("GET", "/v1/memories", scope="learn")
    def memories(self, query: MemoryFilter) -> HttpResponse:
        require_agent(query.agent_id)
        rows = Memory.objects.filter(agent_id=query.agent_id)
        if query.user_id:
            rows = rows.filter(user_id=query.user_id)
        if query.status:
            rows = rows.filter(status=query.status)
        if query.as_of:
            rows = rows.filter(valid_at(query.as_of))
        elif not query.include_history:
            rows = rows.filter(invalid_at=None)
        return paged(self.request, rows, query, order=("-created_at", "id"), show=memories_shown)

    @operation("POST", "/v1/memories/{id}/approve", scope="review")
    def approve(self, id: ShortId, body: Approval = _REPLACE) -> dict[str, Any]:
        memory_approve(memory_id=id, replace=body.replace, actor=self.actor)
        return {"status": Memory.Status.ACTIVE}

    @operation("DELETE", "/v1/memories/{id}", scope="review")
    def delete_memory(self, id: ShortId) -> None:
        memory_delete(memory_id=id, actor=self.actor)

    @operation("GET", "/v1/profiles/{agent_id}/{user_id}", scope="learn")
    def profile(self, agent_id: AgentId, user_id: CallerId) -> dict[str, Any]:
        require_agent(agent_id)
        profile = only(profile_of(agent_id, user_id), user_id)
        return {
            "card": profile.card,
            "updated_at": iso(profile.updated_at),
            "stale": profile.is_stale,
        }


def memories_shown(memories: list[Memory]) -> list[dict[str, Any]]:
    sources = sources_of(memories)
    return [
        {
            "id": memory.id,
            "agent_id": memory.agent_id,
            "user_id": memory.user_id or None,
            "kind": memory.kind,
            "content": memory.content,
            "status": memory.status,
            "hold_reason": memory.hold_reason or None,
            "may_replace": memory.replaces,
            "safety_findings": memory.findings,
            "confidence": memory.confidence,
            "valid_from": iso(memory.valid_from),
            "invalid_at": iso(memory.invalid_at),
            "superseded_by": memory.superseded_by or None,
            "sources": sources.get(memory.id, []),
        }
        for memory in memories
    ]
