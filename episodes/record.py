"""Recording runs, and the feedback that follows them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from accounts.actors import Actor
from accounts.agents import agent_lock, agents_lock
from accounts.audit import audit_record
from accounts.prepared import prepared
from accounts.tenancy import current_tenant, only, require_agent
from episodes.credit import credit_settle
from episodes.inputs import NewEpisode, NewFeedback
from episodes.instructions import without_echo
from episodes.models import TRANSCRIPT, Episode, Feedback, Recall, Served
from episodes.recall import OUTCOMES_TASK_CHARS
from episodes.transcript import calls_of, first_request
from episodes.triggers import learning_trigger, reflection_request
from governance.tallies import HOLDOUT, unit_key
from myelinate.core import metrics
from myelinate.core.config import config
from myelinate.core.fields import SHARED_AGENT
from myelinate.core.ids import digest, wording
from myelinate.core.masking import masked, masked_json
from skills.models import Skill
from skills.selectors import documents_of, skills_named
from skills.viewing import skills_touch

MAX_BATCH = 1000


class Recorded(NamedTuple):
    episode_ids: list[str]
    reflection_scheduled: bool


def episodes_record(runs: Sequence[NewEpisode], *, actor: Actor) -> Recorded:
    """Store and credit all of the runs, or none. A repeated key gets the id that it got before."""
    for run in runs:
        require_agent(run.scope.agent_id)
    # Redaction is the slow part, so it is done before the lock is taken.
    drafts = [episode_draft(run, actor) for run in runs]
    with transaction.atomic():
        agents = agents_lock(draft.agent_id for draft in drafts)
        ids = _first_ids(drafts)
        new = [
            pair
            for pair, id in zip(zip(drafts, runs, strict=True), ids, strict=True)
            if pair[0].id == id
        ]
        now = timezone.now()
        by_agent = defaultdict(list)
        for position, (episode, _) in enumerate(new):
            episode.created_at = now + timedelta(microseconds=position)  # Keeps a batch's order.
            by_agent[episode.agent_id].append(episode)
        recalls_claim(new)
        loaded = loaded_add(new)
        episodes = [episode for episode, _ in new]
        credit_settle(episodes, uses=1)
        Episode.objects.insert(episodes)
        scheduled = [learning_trigger(agents[id], own) for id, own in by_agent.items()]
    skills_touch(loaded)
    for episode in episodes:
        metrics.episode_count(episode.outcome, episode.framework)
    return Recorded(ids, any(scheduled))


def episode_draft(run: NewEpisode, actor: Actor) -> Episode:
    task = masked(without_echo(run.task) or first_request(run.messages))
    key = run.idempotency_key
    messages: list[Any] = run.messages
    calls = [dict(call) for call in run.tool_calls]
    if config().capture_mode == "outcomes":
        # An error that was derived from a message is a tool's result, which must not be kept.
        calls = [
            {"name": call["name"], "error": call["error"] and (call["error"] if calls else "error")}
            for call in calls_of(messages, calls)
        ]
        task, messages = task[:OUTCOMES_TASK_CHARS], []
    return Episode(
        agent_id=run.scope.agent_id,
        user_id=run.scope.user_id,
        session_id=run.session_id,
        key_digest=digest(current_tenant(), run.scope.agent_id, key) if key else None,
        task=task,
        task_digest=digest(wording(task)),
        messages=masked_json(messages),
        tool_calls=masked_json(calls),
        outcome=run.outcome,
        verification=run.verification and masked_json(dict(run.verification)),
        error=masked(run.error),
        duration_ms=run.duration_ms,
        framework=run.framework,
        metadata=masked_json(run.metadata),
        occurred_at=run.occurred_at,
        recorded_by=actor.name,
    )


def ids_by_key(drafts: Iterable[Episode]) -> dict[str | None, str]:
    """The runs that are stored under the keys of these."""
    return dict(_keyed({draft.key_digest for draft in drafts if draft.key_digest}))


@prepared
def _keyed(digests: set[str]) -> QuerySet[Episode, tuple[str | None, str]]:
    stored = Episode.all_tenants.filter(key_digest__in=digests)  # A digest covers its tenant.
    return stored.values_list("key_digest", "id")


def _first_ids(drafts: Sequence[Episode]) -> list[str]:
    first = ids_by_key(drafts)
    return [first.setdefault(d.key_digest, d.id) if d.key_digest else d.id for d in drafts]


@prepared
def _unclaimed(recall_ids: set[str]) -> QuerySet[Recall]:
    is_claimed = Exists(Episode.objects.filter(recall_id=OuterRef("pk")))
    return Recall.objects.filter(~is_claimed, pk__in=recall_ids).defer("query")


def recalls_claim(new: Sequence[tuple[Episode, NewEpisode]]) -> None:
    """A recall is credited to the first run of its own agent that names it."""
    free = _unclaimed({run.recall_id for _, run in new if run.recall_id})
    recalls = {(log.agent_id, log.id): log for log in free}
    for episode, run in new:
        if log := recalls.pop((episode.agent_id, run.recall_id), None):
            episode.recall_id, episode.served = log.id, log.served
            episode.holdout, episode.holdout_rate = log.holdout, log.holdout_rate
            episode.session_unit = unit_key(session_id=log.session_id)
            episode.canary_unit = unit_key(session_id=log.session_id, user_id=log.user_id)
            # The run is that user's and that session's, for erasure and for corroboration.
            episode.user_id = episode.user_id or log.user_id
            episode.session_id = episode.session_id or log.session_id


def loaded_add(new: Sequence[tuple[Episode, NewEpisode]]) -> list[Skill]:
    names = defaultdict(set)
    for episode, run in new:
        names[episode.agent_id].update(run.skills_loaded)
    skills = []
    loadable: dict[tuple[str, str], Served] = {}
    for agent_id, loaded in names.items():
        for skill, document in documents_of(
            skills_named(agent_id, loaded).values() if loaded else ()
        ):
            skills.append(skill)
            loadable[agent_id, skill.name] = Served(
                skill_id=skill.id,
                name=skill.name,
                version=skill.version,
                arm=None,
                exp=None,
                rules=" ".join(rule.id for rule in document.rules),
                shared=skill.agent_id == SHARED_AGENT,
                loaded=True,
            )
    for episode, run in new:
        given = {entry["name"] for entry in episode.served if entry["arm"] != HOLDOUT}
        keys = [(episode.agent_id, n) for n in dict.fromkeys(run.skills_loaded) if n not in given]
        episode.served += [loadable[key] for key in keys if key in loadable]
    return skills


def episode_locked(episode_id: str) -> Episode:
    """Lock its agent, then read it, without its transcript. Raises NotFound."""
    agent_lock(only(_agent_of(episode_id), episode_id)[0])
    return only(_without_transcript(episode_id), episode_id)


@prepared
def _agent_of(episode_id: str) -> QuerySet[Episode, tuple[str]]:
    return Episode.objects.filter(pk=episode_id).values_list("agent_id")


@prepared
def _without_transcript(episode_id: str) -> QuerySet[Episode]:
    return Episode.objects.filter(pk=episode_id).defer(*TRANSCRIPT)


@prepared
def _feedback_on(episode_id: str) -> QuerySet[Feedback]:
    rows = Feedback.objects.filter(episode_id=episode_id).order_by("created_at")
    return rows.only("tenant_id", "digest", "is_retracted")


def feedback_give(given: NewFeedback, *, actor: Actor) -> None:
    """The latest feedback is the one that counts. Sending it again changes nothing."""
    comment, correction = masked(given.comment), masked(given.correction)
    source = masked(given.source)[:64]
    mark = digest(repr(given.score), source, comment, correction)
    with transaction.atomic():
        episode = episode_locked(given.episode_id)
        earlier = _feedback_on(episode.id)
        if [each.digest for each in earlier if not each.is_retracted][-1:] == [mark]:
            return
        for repeated in (each for each in earlier if each.digest == mark):
            repeated.delete()
        Feedback.objects.create(
            episode_id=episode.id,
            agent_id=episode.agent_id,
            digest=mark,
            score=given.score,
            source=source,
            created_by=actor.name,
            comment=comment,
            correction=correction,
        )
        episode.feedback_score = given.score
        signal_changed(episode)
        audit_record("feedback", episode.id, actor, score=given.score)


def signal_changed(episode: Episode) -> None:
    """Replace the run's credit, reopen it for learning, and save it."""
    credit_settle([episode])
    episode.signals += 1
    if episode.learning not in (Episode.Learning.RETRACTED, Episode.Learning.OPEN):
        episode.learning = Episode.Learning.WAITING
        reflection_request(episode.agent_id)
    episode.save()
