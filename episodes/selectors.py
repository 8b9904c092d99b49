"""Reads of runs."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from typing import Any

from django.db.models import Q, QuerySet
from pydantic_core import to_json

from accounts.budget import OVER_BUDGET
from accounts.models import Job
from accounts.prepared import prepared
from episodes.credit import strength_of
from episodes.models import TRANSCRIPT, Episode, Feedback
from episodes.transcript import calls_of
from governance.holds import RUNS_NEEDED
from governance.models import Changeset, ChangesetRun
from governance.runs import RunSummary
from myelinate.core.config import config
from myelinate.core.fields import iso
from myelinate.core.transient import looks_transient

_EXPORT_CHUNK = 50


def is_transient(episode: Episode) -> bool:
    """Whether the run failed for an outage, and for nothing else that it reports."""
    details = (episode.verification or {}).get("details") or ""
    report = f"{episode.error}\n{details}".strip()
    return episode.reward != 1 and bool(report) and looks_transient(report)


def run_summaries(episode_ids: Collection[str]) -> list[RunSummary]:
    rows = Episode.objects.filter(pk__in=episode_ids).defer(*TRANSCRIPT)
    return [
        RunSummary(
            id=episode.id,
            task=episode.task,
            task_digest=episode.task_digest,
            session_id=episode.session_id,
            user_id=episode.user_id,
            outcome=episode.outcome,
            verification=episode.verification,
            feedback_score=episode.feedback_score,
            is_transient=is_transient(episode),
            created_at=episode.created_at,
        )
        for episode in sorted(rows, key=lambda episode: episode.created_at)
        if not episode.is_retracted
    ]


def feedback_of(episodes: Collection[Episode]) -> defaultdict[str, list[Feedback]]:
    """Oldest first, by episode id."""
    found = defaultdict(list)
    rows = Feedback.objects.filter(episode__in=episodes, is_retracted=False)
    for feedback in rows.order_by("created_at"):
        found[feedback.episode_id].append(feedback)
    return found


def in_chunks(rows: QuerySet[Episode], size: int) -> Iterator[list[Episode]]:
    """Oldest first, each chunk by a query of its own, so that no cursor stays open."""
    chunk = list(rows.order_by("created_at", "id")[:size])
    while chunk:
        moment, last_id = chunk[-1].created_at, chunk[-1].id
        yield chunk
        chunk = list(_after(rows, moment, last_id)[:size])


def _after(rows: QuerySet[Episode], moment: datetime, last_id: str) -> QuerySet[Episode]:
    later = rows.filter(Q(created_at__gt=moment) | Q(id__gt=last_id), created_at__gte=moment)
    return later.order_by("created_at", "id")


def export_lines(agent_id: str, *, after: datetime | None, limit: int) -> Iterator[bytes]:
    """JSON lines, oldest first, a few to each piece."""
    # "z" sorts after every id, so the runs of that very moment are left out.
    moment, last_id = (after, "z") if after else (datetime.fromtimestamp(0, UTC), "")
    while limit and (chunk := _runs_after(agent_id, moment, last_id)[:limit]):
        yield b"".join([to_json(export_line(episode)) + b"\n" for episode in chunk])
        moment, last_id, limit = chunk[-1].created_at, chunk[-1].id, limit - len(chunk)


@prepared
def _runs_after(agent_id: str, moment: datetime, last_id: str) -> QuerySet[Episode]:
    return _after(Episode.objects.filter(agent_id=agent_id), moment, last_id)[:_EXPORT_CHUNK]


def export_line(episode: Episode) -> dict[str, Any]:
    return {
        "episode_id": episode.id,
        "task": episode.task,
        "messages": episode.messages,
        "tool_calls": calls_of(episode.messages, episode.tool_calls),
        "reward": episode.reward,
        "reward_strength": strength_of(episode),
        "served": [
            {name: entry[name] for name in ("skill_id", "version", "arm", "exp")}
            | ({"loaded": True} if entry.get("loaded") else {})
            for entry in episode.served
        ],
        "holdout": episode.holdout,
        "framework": episode.framework or None,
        "created_at": iso(episode.created_at),
        "occurred_at": iso(episode.occurred_at),
        "scope": {"agent_id": episode.agent_id, "user_id": episode.user_id or None},
        "session_id": episode.session_id or None,
        "recall_id": episode.recall_id,
        "outcome": episode.outcome,
        "verification": episode.verification,
        "feedback_score": episode.feedback_score,
        "error": episode.error or None,
        "duration_ms": episode.duration_ms,
        "metadata": episode.metadata,
        "retracted": episode.is_retracted,
    }


def feedback_line(feedback: Feedback) -> dict[str, Any]:
    return {
        "score": feedback.score,
        "comment": feedback.comment or None,
        "correction": feedback.correction or None,
        "source": feedback.source,
        "created_at": iso(feedback.created_at),
    }


def changesets_fed(episode: Episode) -> list[Changeset]:
    fed = ChangesetRun.objects.filter(episode_id=episode.id).values("changeset_id")
    rows = Changeset.objects.filter(pk__in=fed, superseded_by="").defer("ops")
    return list(rows.order_by("created_at"))


def learning_outcome(episode: Episode) -> dict[str, Any]:
    """The changesets that the run fed, or why it fed none."""
    changesets = changesets_fed(episode)
    status, summary = _learning_status(episode, changesets)
    return {"status": status, "summary": summary, "changeset_ids": [c.id for c in changesets]}


def _learning_status(episode: Episode, changesets: list[Changeset]) -> tuple[str, str]:
    state = Episode.Learning(episode.learning)
    if state == Episode.Learning.WAITING:
        if config().provider == "none":
            return "learning_off", "Learning is switched off"
        queued = Job.objects.filter(kind="reflect", lane=episode.agent_id, status=Job.Status.QUEUED)
        if queued.filter(error=OVER_BUDGET).exists():
            return "over_budget", "Waiting for tomorrow's token budget"
    elif changesets:
        pending = [each for each in changesets if each.status == Changeset.Status.PENDING]
        if sum(each.hold_reason.endswith(RUNS_NEEDED) for each in pending) == len(changesets):
            return "needs_another_run", "Waiting for another, independent run"
        state = Episode.Learning.PROPOSED
    return state.value, state.label
