"""The routes that start learning, and the one that asks what was learned."""

from typing import Annotated, Any

from django.http import HttpResponse
from pydantic import Field

from accounts.api.base import ApiViewSet, json_response, operation
from learning.ask import ask
from learning.curate import curation_start
from learning.evolve import evolution_start
from learning.reflect import reflection_start, replay
from myelinate.core.fields import AgentId, Input, Scope, ShortId


class Replay(Input):
    limit: Annotated[int, Field(ge=1, le=5000)] | None = None


class Question(Input):
    scope: Scope = Scope()
    question: Annotated[str, Field(max_length=100_000)]


_DEFAULT_REPLAY = Replay()


def _scheduled(**facts: int) -> HttpResponse:
    return json_response({**facts, "status": "scheduled"}, status=202)


class Learning(ApiViewSet):
    @operation("POST", "/v1/ask", scope="learn")
    def ask(self, body: Question) -> dict[str, Any]:
        return ask(**dict(body.scope), question=body.question)

    @operation("POST", "/v1/agents/{agent_id}/reflect", scope="review")
    def reflect(self, agent_id: AgentId) -> HttpResponse:
        reflection_start(agent_id)
        return _scheduled()

    @operation("POST", "/v1/agents/{agent_id}/curate", scope="review")
    def curate(self, agent_id: AgentId) -> HttpResponse:
        curation_start(agent_id)
        return _scheduled()

    @operation("POST", "/v1/agents/{agent_id}/replay", scope="review")
    def replay(
        self, agent_id: AgentId, query: Replay, body: Replay = _DEFAULT_REPLAY
    ) -> HttpResponse:
        limit = body.limit or query.limit or 200
        return _scheduled(episodes=replay(agent_id, limit=limit, actor=self.actor))

    @operation("POST", "/v1/skills/{id}/evolve", scope="review")
    def evolve(self, id: ShortId) -> HttpResponse:
        evolution_start(id)
        return _scheduled()
