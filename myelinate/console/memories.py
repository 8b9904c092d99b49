"""Memories: those held for review, those in use, and those that no longer hold."""

from django.contrib import messages
from django.db.models import Q

from accounts.tenancy import find
from memories.models import Memory
from memories.store import memory_approve, memory_delete, sources_of
from myelinate.console.lists import Listing, Tabs, by_agent, choice, tab_of
from myelinate.console.pages import Context, page
from myelinate.console.site import Request

_SOURCES_SHOWN = 20


def _back(request: Request) -> str:
    return f"/admin/memories/memory/?{request.GET.urlencode()}"


def approve(request: Request, id: str) -> str:
    memory_approve(memory_id=id, actor=request.actor)
    messages.success(request, "The memory is in use.")
    return _back(request)


def delete(request: Request, id: str) -> str:
    memory_delete(memory_id=id, actor=request.actor)
    messages.success(request, "The memory is deleted.")
    return _back(request)


@page("memory", scope="review", actions=[approve, delete])
def memory_page(request: Request, id: str) -> Context:
    memory = find(Memory.objects, id)
    sources = sources_of([memory]).get(id, [])
    return {"title": "Memory", "row": memory, "sources": sources[-_SOURCES_SHOWN:]}


class MemoryTabs(Tabs):
    beyond_status = {
        **{status: Q(status=status, invalid_at=None) for status in Memory.Status.values},
        "past": Q(invalid_at__isnull=False),
        "all": Q(),
    }


class Memories(Listing):
    scope, title = "review", "Memories"
    change_list_template = "console/memories.html"
    pages = {"<id>/": memory_page}
    ordering = ["-created_at"]
    search_fields = ["content", "user_id"]
    list_filter = [MemoryTabs, by_agent, choice("kind", "Kind", lambda: Memory.Kind.choices)]
    lookups = ("user_id",)

    def list_context(self, request: Request, rows: list[Memory]) -> Context:
        labels = {"pending": "Held", "active": "In use", "past": "Superseded", "all": "All"}
        return {"tabs": [(*tab, None) for tab in labels.items()], "tab": tab_of(request)}
