"""Storing, holding, approving and deleting memories."""

from collections.abc import Collection
from typing import Any

from django.db import transaction
from django.utils import timezone

from accounts.actors import Actor
from accounts.agents import agent_lock, policy_for
from accounts.audit import audit_record
from accounts.events import event_emit
from accounts.models import Agent
from accounts.tenancy import find, require_agent
from memories.models import Memory, MemorySource
from myelinate.core.ids import digest, wording
from myelinate.core.masking import masked
from myelinate.core.policy import Policy
from myelinate.core.scan import scan


def memory_add(
    *,
    agent_id: str,
    user_id: str,
    kind: str,
    content: str,
    episode_ids: Collection[str] = (),
    actor: Actor,
) -> Memory | None:
    """Store a memory, active or held for review. Returns None for a repeat."""
    require_agent(agent_id)
    findings = scan(content)
    content = masked(content)
    identity = {"agent_id": agent_id, "user_id": user_id, "digest": digest(wording(content))}
    with transaction.atomic():
        agent = agent_lock(agent_id)
        known = Memory.objects.filter(**identity, invalid_at=None).first()
        memory = known or Memory(
            **identity, kind=kind, content=content, findings=findings, created_by=actor.name
        )
        if known is None:
            _save(memory, agent, hold_reason=_hold_reason(findings, policy_for(agent_id)))
            audit_record(
                "memory.add", memory.id, actor, status=memory.status, target=None, findings=findings
            )
        MemorySource.objects.bulk_create(
            [MemorySource(memory=memory, episode_id=id) for id in episode_ids],
            ignore_conflicts=True,
        )
        if known is None and memory.hold_reason:
            _announce(memory)
    return None if known else memory


def _hold_reason(findings: list[str], policy: Policy) -> str:
    if findings:
        return "the safety scan flagged it"
    if policy.governance_mode == "propose_only" or not policy.auto_approve_memories:
        return "policy sends every memory to review"
    return ""


def _save(memory: Memory, agent: Agent, *, hold_reason: str) -> None:
    agent.memories_generation += 1
    agent.save(update_fields=["memories_generation"])
    memory.generation = agent.memories_generation
    memory.hold_reason = hold_reason
    memory.status = Memory.Status.PENDING if hold_reason else Memory.Status.ACTIVE
    memory.save(force_insert=memory._state.adding)


def _announce(memory: Memory) -> None:
    def data() -> dict[str, Any]:
        return {
            "memory_id": memory.id,
            "agent_id": memory.agent_id,
            "user_id": memory.user_id or None,
            "kind": memory.kind,
            "content": memory.content,
            "status": memory.status,
            "hold_reason": memory.hold_reason,
            "sources": sources_of([memory]).get(memory.id, []),
            "approve_url": f"/v1/memories/{memory.id}/approve",
        }

    event_emit("memory.pending", memory.id, data)


def _locked(memory_id: str) -> tuple[Memory, Agent]:
    agent = agent_lock(find(Memory.objects, memory_id).agent_id)
    return find(Memory.objects, memory_id), agent


@transaction.atomic
def memory_approve(*, memory_id: str, actor: Actor) -> None:
    memory, agent = _locked(memory_id)
    if memory.status == Memory.Status.PENDING:
        memory.valid_from = timezone.now()  # A recall `as_of` an earlier time did not serve it.
        _save(memory, agent, hold_reason="")
        audit_record("memory.approved", memory.id, actor)


@transaction.atomic
def memory_hold(*, memory_id: str, reason: str, actor: Actor) -> None:
    """Take an active memory out of recall until a reviewer approves or deletes it."""
    memory, agent = _locked(memory_id)
    if memory.status == Memory.Status.ACTIVE:
        _save(memory, agent, hold_reason=reason)
        audit_record("memory.held", memory.id, actor, reason=reason)
        _announce(memory)


@transaction.atomic
def memory_delete(*, memory_id: str, actor: Actor) -> None:
    memory, agent = _locked(memory_id)
    memory.delete()
    agent.memories_deleted += 1
    agent.save(update_fields=["memories_deleted"])
    audit_record("memory.deleted", memory_id, actor)


def sources_of(memories: Collection[Memory]) -> dict[str, list[str]]:
    sources: dict[str, list[str]] = {}
    for row in MemorySource.objects.filter(memory__in=memories).order_by("id"):
        sources.setdefault(row.memory_id, []).append(row.episode_id)
    return sources
