"""The memories' part in erasure and access requests."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from django.db.models import Exists, F, OuterRef, Q, QuerySet

from accounts.holdings import Erasure, Holding
from accounts.models import Agent
from memories.api import memories_shown
from memories.models import Memory, MemorySource, Profile
from myelinate.core.fields import iso

_CHUNK = 500


def _of_user(user_id: str) -> QuerySet[Memory]:
    """Their own, and the agent-wide ones that were learned from their runs alone."""
    taught = MemorySource.objects.filter(user_id=user_id).values("memory_id")
    by_others = MemorySource.objects.filter(memory=OuterRef("pk")).exclude(user_id=user_id)
    shared = Q(pk__in=taught, created_by__startswith="system:") & ~Exists(by_others)
    return Memory.objects.filter(Q(user_id=user_id) | shared)


def _erase(erasure: Erasure) -> None:
    rows = list(_of_user(erasure.user_id).values_list("id", "agent_id"))
    ids = [id for id, _ in rows]
    for start in range(0, len(ids), _CHUNK):
        Memory.objects.filter(pk__in=ids[start : start + _CHUNK]).only("id").delete()
    MemorySource.objects.filter(user_id=erasure.user_id).delete()
    profiles = Profile.objects.filter(user_id=erasure.user_id)
    erasure.erased_ids.update(ids, profiles.values_list("id", flat=True))
    erasure.counts["memories"] += len(ids)
    agent_ids = {agent_id for _, agent_id in rows} | set(
        profiles.values_list("agent_id", flat=True)
    )
    profiles.delete()
    Agent.objects.filter(agent_id__in=agent_ids).update(
        memories_deleted=F("memories_deleted") + 1, users_erased=F("users_erased") + 1
    )


def _export(user_id: str) -> dict[str, Any]:
    def memories() -> Iterator[dict[str, Any]]:
        rows = _of_user(user_id).order_by("created_at").iterator()
        while chunk := list(islice(rows, _CHUNK)):
            yield from memories_shown(chunk)

    return {
        "memories": memories(),
        "profiles": [
            {"agent_id": each.agent_id, "card": each.card, "updated_at": iso(each.updated_at)}
            for each in Profile.objects.filter(user_id=user_id)
        ],
    }


HOLDING = Holding(erase=_erase, export=_export)
