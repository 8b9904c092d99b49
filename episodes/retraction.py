"""Takes back runs that should never have counted: their credit, and what they taught."""

from collections.abc import Sequence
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
from governance.models import Support
from governance.withdrawal import Withdrawn, support_withdraw, unsupported_remove
from memories.models import Memory, MemorySource
from memories.store import memory_hold
from myelinate.core.masking import masked

_CHUNK = 500


def retract(
    *, episode_id: str = "", key_id: str = "", reason: str = "", dry_run: bool = False, actor: Actor
) -> dict[str, Any]:
    """Retract one run, or all that a key sent. Raises NotFound.

    Rules with no other support go to review for removal, and such memories are held.
    """
    with transaction.atomic():
        if episode_id:
            agents_lock([find(Episode.objects.only("agent_id"), episode_id).agent_id])
            runs, sender = Episode.objects.filter(pk=episode_id), ""
        else:
            sender = key_actor_name(find(ApiKey.objects, key_id).id)
            agents_lock(Agent.objects.values_list("agent_id", flat=True))
            runs = Episode.objects.filter(recorded_by=sender)
        report = _retract(runs, sender, masked(reason), actor)
        counts = {name: report[name] for name in ("episodes", "feedback")}
        audit_record("retraction", episode_id or key_id, actor, reason=masked(reason), **counts)
        if dry_run:
            # Doing it and undoing it is the one preview that cannot differ from the real thing.
            transaction.set_rollback(True)
            report["changeset_ids"] = []
    return report | {"dry_run": dry_run}


def _retract(runs: QuerySet[Episode], sender: str, reason: str, actor: Actor) -> dict[str, Any]:
    withdrawn = Withdrawn(set(), set())
    memory_ids: set[str] = set()
    count = 0
    for chunk in in_chunks(
        runs.exclude(learning=Episode.Learning.RETRACTED).defer(*TRANSCRIPT), _CHUNK
    ):
        count += len(chunk)
        ids = [episode.id for episode in chunk]
        support_withdraw(ids, withdrawn)
        memory_ids |= _sources_withdraw(ids)
        credit_withdraw(chunk)
        Episode.objects.filter(pk__in=ids).update(
            learning=Episode.Learning.RETRACTED, reward=None, tags=[]
        )
    feedback = _retract_feedback(sender, withdrawn, memory_ids) if sender else 0
    rationale = "The runs that taught this were retracted" + (f": {reason}" if reason else ".")
    return {
        "episodes": count,
        "feedback": feedback,
        **unsupported_remove(withdrawn, reason=rationale, actor=actor),
        "memories": _hold_memories(memory_ids, sender, actor),
    }


def credit_withdraw(episodes: Sequence[Episode]) -> None:
    for episode in episodes:
        episode.learning = Episode.Learning.RETRACTED
    tags_replace([(episode, []) for episode in episodes])
    credit_settle(episodes, uses=-1)


def _sources_withdraw(episode_ids: Sequence[str]) -> set[str]:
    sources = MemorySource.objects.filter(episode_id__in=episode_ids)
    memory_ids = set(sources.values_list("memory_id", flat=True))
    sources.delete()
    return memory_ids


def _retract_feedback(sender: str, withdrawn: Withdrawn, memory_ids: set[str]) -> int:
    """Each run that the key commented on goes back to the signals that it has from others."""
    given = Feedback.objects.filter(created_by=sender, is_retracted=False)
    count = given.count()
    runs = Episode.objects.filter(pk__in=given.values("episode_id")).defer(*TRANSCRIPT)
    for chunk in in_chunks(runs, _CHUNK):
        given.filter(episode__in=chunk).update(is_retracted=True)
        remaining = feedback_of(chunk)
        for episode in chunk:
            left = remaining[episode.id]
            episode.feedback_score = left[-1].score if left else None
            episode.signals += 1
        credit_settle(chunk)
        Episode.objects.bulk_update(chunk, ["feedback_score", "signals", "reward"])
        from_words = Support.objects.filter(
            episode_id__in=[episode.id for episode in chunk], from_feedback=True
        )
        ids = list(from_words.values_list("episode_id", flat=True))
        support_withdraw(ids, withdrawn)
        memory_ids |= _sources_withdraw([episode.id for episode in chunk])
        # What the runs show by themselves is learned from them again.
        again = Episode.objects.filter(pk__in=[e.id for e in chunk if not e.is_retracted])
        again.update(learning=Episode.Learning.WAITING)
    return count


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
