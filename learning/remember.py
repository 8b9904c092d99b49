"""The job that learns memories from runs, whatever their outcome."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from django.db import transaction

from accounts.actors import system_actor
from accounts.agents import agent_lock, policy_for
from accounts.jobs import job_enqueue, job_note
from accounts.models import Job
from episodes.models import Episode
from learning.builtin.statements import memories_stated
from learning.contract import Noted, Run
from learning.model.memories import memories_noted
from learning.personal import Identities
from learning.runs import runs_of, unchanged
from memories.models import Memory
from memories.reconcile import decide
from memories.store import memory_commit, memory_draft, runs_overruled
from myelinate.core.config import config
from myelinate.core.ids import new_id
from myelinate.core.llm import ModelFailed


def remembering_request(agent_id: str, episodes: Sequence[Episode]) -> None:
    # Without a model only a user's own statements are found, and they need a user to belong to.
    if ids := [each.id for each in episodes if each.user_id or config().has_model]:
        job_enqueue("remember", lane=f"{agent_id} {new_id('runs')}", payload={"episode_ids": ids})


def remember_job(job: Job) -> None:
    """A user at a time, so that one's words cannot end up in another's memory."""
    agent_id, left = job.lane.partition(" ")[0], job.payload["episode_ids"]
    by_user = defaultdict(list)
    readable = Episode.objects.filter(pk__in=left).exclude(learning=Episode.Learning.RETRACTED)
    # Feedback or a replay has a run read again, which must not bring back what was put right.
    readable = readable.exclude(pk__in=runs_overruled(left))
    for user_id, episode_id in readable.order_by("created_at").values_list("user_id", "id"):
        by_user[user_id].append(episode_id)
    failure = None
    for ids in by_user.values():
        try:
            _learn(agent_id, list(readable.filter(pk__in=ids).order_by("created_at")))
        except ModelFailed as error:  # The next attempt reads only the users that are left.
            failure = error
        else:
            left = [id for id in left if id not in ids]
            job_note(job, episode_ids=left)
    if failure:
        raise failure


def _learn(agent_id: str, episodes: list[Episode]) -> None:
    runs = runs_of(episodes, is_new=True, transcripts=True)
    runs = [_without_history(run, episode) for run, episode in zip(runs, episodes, strict=True)]
    runs = [run for run in runs if run.messages or run.task or run.corrections]
    if not runs:
        return
    found = memories_noted(runs, agent_id=agent_id) if config().has_model else memories_stated(runs)
    by_id = {episode.id: episode for episode in episodes}
    for noted in sorted(found, key=lambda noted: by_id[noted.run_id].happened_at):
        episode = by_id[noted.run_id]
        if (memory := _draft(noted, episode)) is None:
            continue
        decision = decide(memory, seconds=None)
        with transaction.atomic():
            agent_lock(agent_id)
            # The model read all of them, so if one was erased or retracted, nothing is written.
            if not unchanged(episodes, signals=False):
                return
            sources = {episode.id: episode.user_id}
            memory_commit(memory, decision, sources=sources, actor=system_actor("reflection"))


def _without_history(run: Run, episode: Episode) -> Run:
    """A chat sends its earlier turns again, and they have taught what they had to."""
    if not (episode.session_id and episode.user_id):
        return run
    earlier = Episode.objects.filter(
        agent_id=episode.agent_id,
        user_id=episode.user_id,
        session_id=episode.session_id,
        created_at__lt=episode.created_at,
    )
    if (previous := earlier.order_by("created_at").last()) is None:
        return run
    seen = runs_of([previous], is_new=False, transcripts=True)[0].messages
    pairs = zip(run.messages, seen, strict=False)
    shared = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
    if shared and run.messages[shared - 1]["role"] == "assistant":
        shared -= 1  # The question that this turn may answer.
    return replace(run, messages=run.messages[shared:])


def _draft(noted: Noted, episode: Episode) -> Memory | None:
    content = noted.content.strip()
    is_personal = noted.is_personal or noted.kind == Memory.Kind.PREFERENCE
    if not 0 < len(content) <= Memory.MAX_CHARS or (is_personal and not episode.user_id):
        return None
    may_share = not is_personal and policy_for(episode.agent_id).share_learned_facts
    user_id = "" if may_share else episode.user_id
    findings: set[str] = set()
    return memory_draft(
        agent_id=episode.agent_id,
        user_id=user_id,
        kind=noted.kind,
        content=content if user_id else Identities([episode]).masked(content, findings),
        findings=sorted(findings),
        observed_at=episode.happened_at,
        **({"valid_from": episode.happened_at} if episode.occurred_at else {}),
    )
