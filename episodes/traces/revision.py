"""Stores the episodes of traces, and revises them when later spans say more."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from django.db import transaction
from django.utils import timezone

from accounts.models import Agent
from episodes.credit import credit_settle, signal_of
from episodes.inputs import NewEpisode
from episodes.models import TRANSCRIPT, Episode, Feedback
from episodes.record import loaded_add, recalls_claim
from episodes.retraction import credit_withdraw
from episodes.triggers import learning_trigger, reflection_request
from myelinate.core import metrics
from skills.viewing import skills_touch

State = Episode.Learning

# What spans say of a run. A test holds this to what `episode_draft` fills in.
FROM_SPANS = (
    *("agent_id", "user_id", "session_id", "key_digest", "task", "task_digest", "outcome"),
    *("verification", "error", "duration_ms", "framework", "occurred_at", *TRANSCRIPT),
)
_DRAW = ("recall_id", "served", "holdout", "holdout_rate", "session_unit", "canary_unit")
# All else has happened since it was recorded, so a new column is kept unless it is listed above.
_HISTORY = tuple(f.attname for f in Episode._meta.fields if f.name not in FROM_SPANS + _DRAW)


@dataclass
class Version:
    """A run as all of its trace's spans so far describe it."""

    run: NewEpisode
    episode: Episode
    """A draft. Saving gives it the id of the episode that it replaces."""
    replaces: str | None
    is_open: bool


def versions_save(versions: Sequence[Version], agents: Mapping[str, Agent]) -> None:
    """The caller holds the locks of the agents that the runs belong to, and belonged to."""
    stored = Episode.objects.defer(*TRANSCRIPT).in_bulk(
        [v.replaces for v in versions if v.replaces]
    )
    now = timezone.now()
    changes: list[tuple[Version, Episode | None]] = []
    for position, version in enumerate(versions):
        old = stored.get(version.replaces)
        version.episode.created_at = now + timedelta(microseconds=position)
        if old:
            _carry_over(old, version)
        if old and old.is_retracted:
            version.episode = old
        else:
            changes.append((version, old))
    _credit(changes)
    _queue_for_learning(changes, agents)
    Episode.objects.rewrite([version.episode for version, old in changes if old])
    Episode.objects.insert([version.episode for version, old in changes if not old])
    moved = [v.episode for v, old in changes if old and old.agent_id != v.episode.agent_id]
    for agent_id, episodes in _by_agent(moved).items():
        Feedback.objects.filter(episode__in=episodes).update(agent_id=agent_id)


def _carry_over(old: Episode, version: Version) -> None:
    new = version.episode
    keeps_draw = old.agent_id == new.agent_id and old.recall_id in (None, version.run.recall_id)
    for name in _HISTORY + _DRAW * keeps_draw:
        setattr(new, name, copy(getattr(old, name)))
    if new.recall_id:
        new.user_id = new.user_id or old.user_id
        new.session_id = new.session_id or old.session_id
    new.signals = old.signals + 1


def _credit(changes: Sequence[tuple[Version, Episode | None]]) -> None:
    """A run that turns out to have had other skills gives its credit back, and earns it anew."""
    pairs = [(version.episode, version.run) for version, _ in changes]
    recalls_claim([pair for pair in pairs if not pair[0].recall_id])
    transaction.on_commit(partial(skills_touch, loaded_add(pairs)))
    withdrawn, fresh, same = [], [], []
    for version, old in changes:
        new = version.episode
        if old and all(getattr(old, name) == getattr(new, name) for name in ("agent_id", *_DRAW)):
            same.append(new)
            continue
        if old:
            withdrawn.append(copy(old))
        new.reward, new.tags = None, []
        fresh.append(new)
    credit_withdraw(withdrawn)
    credit_settle(fresh, uses=1)
    credit_settle(same)


def _queue_for_learning(
    changes: Sequence[tuple[Version, Episode | None]], agents: Mapping[str, Agent]
) -> None:
    released, read_again = [], set()
    for version, old in changes:
        new = version.episode
        if old is None or old.learning == State.OPEN:
            new.learning = State.OPEN if version.is_open else State.WAITING
            released += [] if version.is_open else [new]
        elif _lesson_source(old) == _lesson_source(new):
            new.learning = old.learning
        else:
            new.learning = State.WAITING
            read_again.add(new.agent_id)
    for agent_id, episodes in _by_agent(released).items():
        episodes_release(agents[agent_id], episodes)
    for agent_id in read_again:
        reflection_request(agent_id)


def _lesson_source(episode: Episode) -> tuple[object, ...]:
    return episode.agent_id, episode.task, episode.error, episode.verification, signal_of(episode)


def episodes_release(agent: Agent, episodes: Sequence[Episode]) -> None:
    """Count runs whose agent and outcome are settled, and schedule the learning that is due."""
    learning_trigger(agent, episodes)

    def count() -> None:
        for episode in episodes:
            metrics.episode_count(episode.outcome, episode.framework)

    transaction.on_commit(count)


def _by_agent(episodes: Sequence[Episode]) -> dict[str, list[Episode]]:
    grouped = defaultdict(list)
    for episode in episodes:
        grouped[episode.agent_id].append(episode)
    return grouped
