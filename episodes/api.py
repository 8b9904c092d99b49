"""The routes of an agent's runs."""

from contextvars import copy_context
from functools import partial
from typing import Annotated, Any, Self

from django.http import StreamingHttpResponse
from pydantic import BeforeValidator, Field, model_validator

from accounts.api.base import ApiViewSet, operation
from accounts.audit import audit_record
from accounts.tenancy import find, require_agent
from episodes.inputs import NewEpisode, NewFeedback, RecallRequest
from episodes.insights import insights_of
from episodes.models import Episode
from episodes.recall import recall
from episodes.record import MAX_BATCH, episodes_record, feedback_give
from episodes.retraction import retract
from episodes.selectors import (
    export_line,
    export_lines,
    feedback_line,
    feedback_of,
    learning_outcome,
)
from myelinate.core.errors import NotFound, TooLarge
from myelinate.core.fields import AgentId, CallerId, Input, Moment, Remark, ShortId, iso


def _within_limit(batch: Any) -> Any:
    if isinstance(batch, list) and len(batch) > MAX_BATCH:
        raise TooLarge(f"a batch holds at most {MAX_BATCH} episodes")
    return batch


class Session(Input):
    agent_id: AgentId = "default"
    session_id: Annotated[CallerId, Field(min_length=1)]


class Export(Input):
    limit: Annotated[int, Field(ge=1, le=100_000)] = 10_000
    after: Moment | None = None


class Retraction(Input):
    episode_id: ShortId = ""
    key_id: ShortId = ""
    reason: Remark = ""
    dry_run: bool = False

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if bool(self.episode_id) == bool(self.key_id):
            raise ValueError("give either episode_id or key_id")
        return self


class Recalls(ApiViewSet):
    @operation("POST", "/v1/recall", scope="learn")
    def recall(self, body: RecallRequest) -> dict[str, Any]:
        return recall(body)


class Episodes(ApiViewSet):
    @operation("POST", "/v1/episodes", scope="learn")
    def record(self, body: NewEpisode) -> dict[str, Any]:
        ids, scheduled = episodes_record([body], actor=self.actor)
        return {"episode_id": ids[0], "reflection_scheduled": scheduled}

    @operation("POST", "/v1/episodes:batch", scope="learn")
    def record_batch(
        self, body: Annotated[list[NewEpisode], BeforeValidator(_within_limit)]
    ) -> dict[str, Any]:
        return {"episode_ids": episodes_record(body, actor=self.actor).episode_ids}

    @operation("GET", "/v1/episodes/latest", scope="learn")
    def latest(self, query: Session) -> dict[str, Any]:
        require_agent(query.agent_id)
        rows = Episode.objects.filter(**dict(query)).order_by("created_at")
        if (episode := rows.only("task", "created_at").last()) is None:
            raise NotFound(query.session_id)
        return {
            "episode_id": episode.id,
            "task": episode.task,
            "created_at": iso(episode.created_at),
        }

    @operation("GET", "/v1/episodes/{id}", scope="review")
    def episode(self, id: ShortId) -> dict[str, Any]:
        episode = find(Episode.objects, id)
        return export_line(episode) | {
            "feedback": [feedback_line(each) for each in feedback_of([episode])[id]],
            "learning": learning_outcome(episode),
        }

    @operation("POST", "/v1/feedback", scope="learn")
    def feedback(self, body: NewFeedback) -> None:
        feedback_give(body, actor=self.actor)

    @operation("POST", "/v1/retractions", scope="review")
    def retract(self, body: Retraction) -> dict[str, Any]:
        return retract(**dict(body), actor=self.actor)


class Agents(ApiViewSet):
    @operation("GET", "/v1/agents/{agent_id}/insights", scope="learn")
    def insights(self, agent_id: AgentId) -> dict[str, Any]:
        return insights_of(agent_id)

    @operation("GET", "/v1/agents/{agent_id}/export", scope="review")
    def export(self, agent_id: AgentId, query: Export) -> StreamingHttpResponse:
        require_agent(agent_id)
        audit_record("episodes.exported", agent_id, self.actor, limit=query.limit)
        lines = export_lines(agent_id, after=query.after, limit=query.limit)
        in_scope = partial(copy_context().run, next, lines, b"")  # It is read after we return.
        return StreamingHttpResponse(iter(in_scope, b""), content_type="application/x-ndjson")
