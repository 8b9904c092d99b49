from datetime import datetime
from typing import Literal

from typing_extensions import TypedDict

from memories import models
from myelinate.access.replies.common import Reply, no_content


class Memory(TypedDict):
    id: str
    agent_id: str
    user_id: str | None
    kind: models.Memory.Kind
    content: str
    status: models.Memory.Status
    hold_reason: str | None
    may_replace: list[str]
    safety_findings: list[str]
    confidence: float
    valid_from: datetime
    invalid_at: datetime | None
    superseded_by: str | None
    sources: list[str]


class Remembered(TypedDict):
    """The list is empty when the memory was known already."""

    memory_ids: list[str]


class Approved(TypedDict):
    status: Literal["active"]


class Card(TypedDict):
    card: str
    updated_at: datetime | None


class Profile(Card):
    stale: bool


REPLIES = {
    "POST /v1/memories": Reply("Store a memory", Remembered),
    "GET /v1/memories": Reply("List memories, newest first", list[Memory]),
    "POST /v1/memories/{id}/approve": Reply("Approve a held memory", Approved),
    "DELETE /v1/memories/{id}": no_content("Delete a memory"),
    "GET /v1/profiles/{agent_id}/{user_id}": Reply("Read a user's profile card", Profile),
}
