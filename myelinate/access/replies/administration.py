from datetime import date, datetime
from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from myelinate.access.replies.common import Created, Reply, Scheduled, no_content
from myelinate.access.replies.insights import ModelUse
from myelinate.access.replies.memories import Card, Memory
from myelinate.access.replies.runs import RunWithFeedback
from myelinate.core.policy import Policy, Preset


class ApiKey(Created):
    id: str
    name: str
    scopes: list[Literal["learn", "review", "admin"]]
    agent_ids: list[str] | None
    created_by: str
    expires_at: datetime | None
    revoked_at: datetime | None


class MintedKey(ApiKey):
    key: str
    note: str


class AuditEntry(TypedDict):
    id: str
    actor: str
    action: str
    resource: str
    details: dict[str, Any]
    request_id: str | None
    at: datetime


class DayOfUse(ModelUse):
    day: date
    purpose: str
    agent_id: NotRequired[str]


class Job(Created):
    id: str
    kind: str
    subject: str
    status: Literal["queued", "running", "done", "failed"]
    attempts: int
    error: str | None
    result: dict[str, Any]
    run_at: datetime
    finished_at: datetime | None


class PolicyInForce(TypedDict):
    agent_id: str
    preset: Preset | None
    overrides: dict[str, Any]
    effective: Policy


class LoggedRecall(Created):
    recall_id: str
    agent_id: str
    session_id: str | None
    query: str


class AgentCard(Card):
    agent_id: str


class HeldTrace(TypedDict):
    trace_id: str
    updated_at: datetime
    spans: Any


class UserData(TypedDict):
    user_id: str
    episodes: list[RunWithFeedback]
    recalls: list[LoggedRecall]
    memories: list[Memory]
    profiles: list[AgentCard]
    otel_pending: list[HeldTrace]


class Erased(TypedDict):
    memories: int
    episodes: int


REPLIES = {
    "POST /v1/admin/api-keys": Reply("Mint a key, which is shown this once", MintedKey),
    "GET /v1/admin/api-keys": Reply("List keys", list[ApiKey]),
    "DELETE /v1/admin/api-keys/{id}": no_content("Revoke a key at once"),
    "GET /v1/admin/audit": Reply("Read the audit log, newest first", list[AuditEntry]),
    "GET /v1/admin/usage": Reply("List model calls and tokens by day", list[DayOfUse]),
    "GET /v1/admin/users/{user_id}/export": Reply("Export all that is held on a user", UserData),
    "DELETE /v1/admin/users/{user_id}": Reply("Erase a user, in every agent", Erased),
    "GET /v1/admin/jobs": Reply("List background jobs", list[Job]),
    "POST /v1/admin/jobs/{id}/retry": Reply("Run a failed job again", Scheduled, 202),
    "GET /v1/admin/policy": Reply("Read the tenant's or an agent's policy", PolicyInForce),
    "PUT /v1/admin/policy": Reply("Replace that policy", PolicyInForce),
}
