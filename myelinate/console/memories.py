"""Memories: those held for review, those in use, and those that no longer hold."""

from collections import defaultdict

from django.contrib import messages
from django.db.models import Q

from accounts.tenancy import find
from memories.models import Memory
from memories.store import memory_approve, memory_delete, replaceable, sources_of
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


def keep_both(request: Request, id: str) -> str:
    memory_approve(memory_id=id, replace=False, actor=request.actor)
    messages.success(request, "Both memories are in use.")
    return _back(request)


def delete(request: Request, id: str) -> str:
    memory_delete(memory_id=id, actor=request.actor)
    messages.success(request, "The memory is deleted.")
    return _back(request)


def _rivals(memories: list[Memory]) -> defaultdict[str, list[Memory]]:
    """What each held memory may replace, in one query unless that was itself superseded."""
    held = [m for m in memories if m.status == Memory.Status.PENDING and not m.invalid_at]
    named = Memory.objects.in_bulk([id for memory in held for id in memory.replaces])
    rivals = defaultdict(list)
    for memory in held:
        found = [named[id] for id in memory.replaces if id in named]
        rivals[memory.id] = replaceable(memory) if any(m.invalid_at for m in found) else found
    return rivals


@page("memory", scope="review", actions=[approve, keep_both, delete])
def memory_page(request: Request, id: str) -> Context:
    memory = find(Memory.objects, id)
    sources = sources_of([memory]).get(id, [])
    return {
        "title": "Memory",
        "row": memory,
        "rivals": _rivals([memory])[id],
        "sources": sources[-_SOURCES_SHOWN:],
    }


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
        rivals = _rivals(rows)
        return {
            "memories": [(row, rivals[row.id]) for row in rows],
            "tabs": [(*tab, None) for tab in labels.items()],
            "tab": tab_of(request),
        }
