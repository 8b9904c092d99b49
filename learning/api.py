"""The routes that start learning."""

from django.http import HttpResponse

from accounts.api.base import ApiViewSet, json_response, operation
from learning.reflect import reflection_start
from myelinate.core.fields import AgentId


def _scheduled(**facts: int) -> HttpResponse:
    return json_response({**facts, "status": "scheduled"}, status=202)


class Learning(ApiViewSet):
    @operation("POST", "/v1/agents/{agent_id}/reflect", scope="review")
    def reflect(self, agent_id: AgentId) -> HttpResponse:
        reflection_start(agent_id)
        return _scheduled()
