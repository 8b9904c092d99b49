"""Storing, holding, approving and deleting memories. Only a person ever deletes one."""

from collections.abc import Collection, Mapping
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from accounts.actors import Actor
from accounts.agents import agent_lock, policy_for
from accounts.audit import audit_record
from accounts.events import event_emit
from accounts.models import Agent
from accounts.prepared import prepared
from accounts.tenancy import find, require_agent
from memories.models import Memory, MemorySource, MemoryVector
from memories.profiles import generation_next, profile_outdate
from memories.reconcile import Decision, by_words, decide
from myelinate.core.ids import digest, wording
from myelinate.core.masking import masked
from myelinate.core.scan import scan

# Under the 10 s after which clients give up and send the memory again.
_WAIT_FOR_MODEL_SECONDS = 8


def memory_add(
    *, agent_id: str, user_id: str, kind: str, content: str, actor: Actor
) -> Memory | None:
    """Store a memory, active or held for review. Returns None for a repeat."""
    require_agent(agent_id)
    memory = memory_draft(agent_id=agent_id, user_id=user_id, kind=kind, content=content)
    decision = decide(memory, seconds=_WAIT_FOR_MODEL_SECONDS)
    with transaction.atomic():
        return memory_commit(memory, decision, actor=actor)


def memory_draft(*, content: str, **fields: Any) -> Memory:
    memory = Memory(**fields)
    _word(memory, content)
    return memory


def _word(memory: Memory, content: str) -> None:
    memory.findings = sorted({*memory.findings, *scan(content)})
    memory.content = masked(content)
    memory.digest = digest(wording(memory.content))


def memory_commit(
    memory: Memory, decision: Decision, *, sources: Mapping[str, str] = {}, actor: Actor
) -> Memory | None:
    """Carry out a decision, in the caller's transaction. `sources` maps runs to their users."""
    agent = agent_lock(memory.agent_id)
    decision, targets = _still_standing(memory, decision, agent)
    known = memory.repeated() or (targets[0] if decision.action == "nothing" else None)
    if decision.merged and not known:
        _word(memory, decision.merged)
        known = memory.repeated()
    if known:
        if memory.observed_at > known.observed_at:
            Memory.objects.filter(pk=known.pk).update(observed_at=memory.observed_at)
        _sources_add(known, sources)
        return None
    memory.created_by, memory.replaces = actor.name, [target.id for target in targets]
    if reason := _hold_reason(memory, decision, targets):
        _save_held(memory, agent, reason)
    else:
        _activate(memory, agent, targets)
    if decision.merged:
        inherited = MemorySource.objects.filter(memory__in=targets)
        sources = {**dict(inherited.values_list("episode_id", "user_id")), **sources}
    _sources_add(memory, sources)
    audit_record(
        f"memory.{'add' if decision.doubt else decision.action}",
        memory.id,
        actor,
        status=memory.status,
        target=targets[0].id if targets else None,
        findings=memory.findings,
    )
    if reason:
        _announce(memory)
    return memory


def _still_standing(
    memory: Memory, decision: Decision, agent: Agent
) -> tuple[Decision, list[Memory]]:
    """The decision and its targets. Memories written since it was made are compared by words."""
    if not decision.targets and agent.memories_generation <= decision.generation:
        return decision, []
    active = memory.scope().filter(status=Memory.Status.ACTIVE, invalid_at=None)
    targets = list(active.filter(pk__in=decision.targets)) if decision.targets else []
    if len(targets) != len(decision.targets):
        decision, targets = Decision(generation=decision.generation), []
    if not targets and agent.memories_generation > decision.generation:
        newer = active.filter(generation__gt=decision.generation).values_list("id", "content")
        decision = by_words(memory.content, newer)
        targets = list(active.filter(pk__in=decision.targets))
    return decision, targets


def _hold_reason(memory: Memory, decision: Decision, targets: list[Memory]) -> str:
    policy = policy_for(memory.agent_id)
    if memory.findings:
        return "the safety scan flagged it"
    if any(target.observed_at > memory.observed_at for target in targets):
        return "it is older than the memory that it may replace"
    if len(targets) > 1:
        return f"it would replace {len(targets)} memories"
    if policy.governance_mode == "propose_only" or not policy.auto_approve_memories:
        return decision.doubt or "policy sends every memory to review"
    return decision.doubt


def _sources_add(memory: Memory, sources: Mapping[str, str]) -> None:
    MemorySource.objects.insert(
        [MemorySource(memory=memory, episode_id=id, user_id=user) for id, user in sources.items()],
        if_absent=True,
    )


def _save(memory: Memory, agent: Agent) -> None:
    memory.generation = generation_next(agent)
    memory.save()


def _save_held(memory: Memory, agent: Agent, reason: str) -> None:
    was_served = memory.status == Memory.Status.ACTIVE
    memory.status, memory.hold_reason = Memory.Status.PENDING, reason
    _save(memory, agent)
    profile_outdate(memory.agent_id, memory.user_id, has_lost_a_fact=was_served)


def _activate(memory: Memory, agent: Agent, replaced: Collection[Memory]) -> None:
    memory.status, memory.hold_reason, memory.replaces = Memory.Status.ACTIVE, "", []
    for old in replaced:
        memory.valid_from = max(memory.valid_from, old.valid_from)
    for old in replaced:
        old.invalid_at, old.superseded_by = memory.valid_from, memory.id
        _save(old, agent)
    _save(memory, agent)
    profile_outdate(memory.agent_id, memory.user_id, has_lost_a_fact=bool(replaced))
    MemoryVector.request(memory.agent_id)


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
            "may_replace": memory.replaces,
            "sources": sources_of([memory]).get(memory.id, []),
            "approve_url": f"/v1/memories/{memory.id}/approve",
        }

    event_emit("memory.pending", memory.id, data)


def _locked(memory_id: str) -> tuple[Memory, Agent]:
    agent = agent_lock(find(Memory.objects, memory_id).agent_id)
    return find(Memory.objects, memory_id), agent


def replaceable(memory: Memory) -> list[Memory]:
    """The memories that a held one may replace, or those that have since taken their place."""
    current: dict[str, Memory] = {}
    ids = memory.replaces
    while ids:
        found = list(memory.scope().filter(pk__in=ids).exclude(pk=memory.pk))
        current |= {each.id: each for each in found if each.invalid_at is None}
        ids = [each.superseded_by for each in found if each.superseded_by]
    return list(current.values())


@transaction.atomic
def memory_approve(*, memory_id: str, replace: bool = True, actor: Actor) -> None:
    """With `replace` it supersedes what it may replace. Without, both are kept."""
    memory, agent = _locked(memory_id)
    if memory.status == Memory.Status.PENDING and memory.invalid_at is None:
        replaced = replaceable(memory) if replace else []
        memory.valid_from = timezone.now()  # A recall `as_of` an earlier time did not serve it.
        _activate(memory, agent, replaced)
        audit_record("memory.approved", memory.id, actor, replaced=[old.id for old in replaced])


@transaction.atomic
def memory_hold(*, memory_id: str, reason: str, actor: Actor) -> None:
    """Take an active memory out of recall until a reviewer approves or deletes it."""
    memory, agent = _locked(memory_id)
    if memory.status == Memory.Status.ACTIVE:
        _save_held(memory, agent, reason)
        audit_record("memory.held", memory.id, actor, reason=reason)
        _announce(memory)


@transaction.atomic
def memory_delete(*, memory_id: str, actor: Actor) -> None:
    memory, agent = _locked(memory_id)
    was_served = memory.status == Memory.Status.ACTIVE and memory.invalid_at is None
    memory.delete()
    agent.memories_deleted += 1
    agent.save(update_fields=["memories_deleted"])
    profile_outdate(memory.agent_id, memory.user_id, has_lost_a_fact=was_served)
    audit_record("memory.deleted", memory_id, actor)


@prepared
def _sources(memory_ids: Collection[str]) -> QuerySet[MemorySource, tuple[str, str]]:
    rows = MemorySource.objects.filter(memory_id__in=memory_ids).order_by("id")
    return rows.values_list("memory_id", "episode_id")


def sources_of(memories: Collection[Memory]) -> dict[str, list[str]]:
    sources: dict[str, list[str]] = {}
    for memory_id, episode_id in _sources([memory.id for memory in memories]):
        sources.setdefault(memory_id, []).append(episode_id)
    return sources


def runs_overruled(episode_ids: Collection[str]) -> set[str]:
    """Those that taught a memory that has since been superseded or deleted."""
    is_gone = Q(memory=None) | Q(memory__invalid_at__isnull=False)
    sources = MemorySource.objects.filter(is_gone, episode_id__in=episode_ids)
    return set(sources.values_list("episode_id", flat=True))
