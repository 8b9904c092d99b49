"""Takes back runs that should never have counted: their credit, and what they taught."""

from collections.abc import Callable, Sequence
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from accounts.actors import Actor
from accounts.agents import agents_lock
from accounts.audit import audit_record
from accounts.keys import key_actor_name
from accounts.models import Agent, ApiKey
from accounts.tenancy import find
from episodes.credit import credit_settle, tags_replace
from episodes.models import TRANSCRIPT, Episode, Feedback
from episodes.selectors import feedback_of, in_chunks
from episodes.triggers import reflection_request
from governance.withdrawal import Withdrawn, support_withdraw, unsupported_remove
from memories.models import Memory, MemorySource
from memories.store import memory_hold
from myelinate.core.masking import masked

_CHUNK = 200


def retract(
    *, episode_id: str = "", key_id: str = "", reason: str = "", dry_run: bool = False, actor: Actor
) -> dict[str, Any]:
    """Retract one run, or all that a key sent. Raises NotFound.

    Rules with no other support go to review for removal, and such memories are held. Credit is
    withdrawn in short transactions, so that recording goes on; calling again finishes a retraction
    that was cut short.
    """
    reason = masked(reason)
    if episode_id:
        agent_ids = [find(Episode.objects.only("agent_id"), episode_id).agent_id]
        sender, runs, given = "", Episode.objects.filter(pk=episode_id), Feedback.objects.none()
    else:
        agent_ids = list(Agent.objects.values_list("agent_id", flat=True))
        sender = key_actor_name(find(ApiKey.objects, key_id).id)
        runs = Episode.objects.filter(recorded_by=sender)
        given = Feedback.objects.filter(created_by=sender)
    standing = runs.exclude(learning=Episode.Learning.RETRACTED)
    heeded = given.filter(is_retracted=False)
    counts = {"episodes": standing.count(), "feedback": heeded.count()}
    if not dry_run:
        _in_turns(standing, _runs_retract)
        _in_turns(_commented(heeded), lambda episodes: _feedback_retract(episodes, heeded))
    with transaction.atomic():
        agents_lock(agent_ids)
        taught = _lessons_withdraw(runs, _commented(given), sender, reason, actor)
        audit_record("retraction", episode_id or key_id, actor, reason=reason, **counts)
        if dry_run:
            # Doing it and undoing it is the one preview that cannot differ from the real thing.
            transaction.set_rollback(True)
            taught["changeset_ids"] = []
    return counts | taught | {"dry_run": dry_run}


def _commented(feedback: QuerySet[Feedback]) -> QuerySet[Episode]:
    return Episode.objects.filter(pk__in=feedback.values("episode_id"))


def _in_turns(runs: QuerySet[Episode], change: Callable[[list[Episode]], None]) -> None:
    """`change` takes runs out of `runs`, so each is read again under the lock."""
    for chunk in in_chunks(runs.only("agent_id", "created_at"), _CHUNK):
        with transaction.atomic():
            agents_lock(episode.agent_id for episode in chunk)
            change(list(runs.filter(pk__in=[episode.id for episode in chunk]).defer(*TRANSCRIPT)))


def _runs_retract(episodes: list[Episode]) -> None:
    credit_withdraw(episodes)
    rows = Episode.objects.filter(pk__in=[episode.id for episode in episodes])
    rows.update(learning=Episode.Learning.RETRACTED, reward=None, tags=[])


def credit_withdraw(episodes: Sequence[Episode]) -> None:
    """The caller holds their agents' locks, and saves or deletes the runs."""
    # A run that was retracted has given its credit back already.
    episodes = [episode for episode in episodes if not episode.is_retracted]
    for episode in episodes:
        episode.learning = Episode.Learning.RETRACTED
    tags_replace([(episode, []) for episode in episodes])
    credit_settle(episodes, uses=-1, decides=False)


def _feedback_retract(episodes: list[Episode], feedback: QuerySet[Feedback]) -> None:
    """Each run goes back to the signals that it has from others, and is learned from again."""
    feedback.filter(episode__in=episodes).update(is_retracted=True)
    remaining = feedback_of(episodes)
    for episode in episodes:
        left = remaining[episode.id]
        episode.feedback_score = left[-1].score if left else None
        episode.signals += 1
        if not episode.is_retracted:
            episode.learning = Episode.Learning.WAITING
    credit_settle(episodes, decides=False)
    Episode.objects.bulk_update(episodes, ["feedback_score", "signals", "reward", "learning"])
    for agent_id in {episode.agent_id for episode in episodes}:
        reflection_request(agent_id)


def _lessons_withdraw(
    runs: QuerySet[Episode], commented: QuerySet[Episode], sender: str, reason: str, actor: Actor
) -> dict[str, Any]:
    withdrawn = Withdrawn(set(), set())
    memory_ids: set[str] = set()
    for rows, only_feedback in ((runs, False), (commented, True)):
        ids = rows.values_list("id", flat=True)
        support_withdraw(ids, withdrawn, only_feedback=only_feedback)
        sources = MemorySource.objects.filter(episode_id__in=ids)
        memory_ids.update(sources.values_list("memory_id", flat=True))
        sources.delete()
    rationale = "The runs that taught this were retracted" + (f": {reason}" if reason else ".")
    return {
        **unsupported_remove(withdrawn, reason=rationale, actor=actor),
        "memories": _hold_memories(memory_ids, sender, actor),
    }


def _hold_memories(memory_ids: set[str], sender: str, actor: Actor) -> list[dict[str, Any]]:
    current = Memory.objects.filter(invalid_at=None)
    written = current.filter(created_by=sender) if sender else current.none()
    memories = {memory.id: memory for memory in (*written, *current.filter(pk__in=memory_ids))}
    sources = MemorySource.objects.filter(memory_id__in=memories)
    supported = set(sources.values_list("memory_id", flat=True))
    # One that somebody else wrote by hand stands without any run.
    supported |= {m.id for m in memories.values() if m.created_by != sender and not m.is_learned}
    for memory_id in memories.keys() - supported:
        memory_hold(memory_id=memory_id, reason="its source was retracted", actor=actor)
    return [
        {"id": id, "content": memory.content, "has_other_support": id in supported}
        for id, memory in sorted(memories.items())
    ]
