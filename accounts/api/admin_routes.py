"""The routes of a tenant's administrators."""

from typing import Annotated, Any, Literal

from django.http import FileResponse, HttpResponse
from pydantic import ConfigDict, Field

from accounts.agents import agent_state, policy_set
from accounts.api.base import ApiViewSet, json_response, operation
from accounts.api.paging import Page, WholePage, each, paged
from accounts.jobs import job_retry
from accounts.keys import apikey_create, apikey_revoke
from accounts.models import ApiKey, AuditEntry, Job
from accounts.privacy import user_erase, user_export
from accounts.usage import usage_counts, usage_totals
from myelinate.core.fields import (
    SHARED_AGENT,
    AgentId,
    AgentIdOrShared,
    CallerId,
    Input,
    Moment,
    NotBlank,
    ShortId,
    iso,
)
from myelinate.core.policy import Policy, Preset


class NewKey(Input):
    name: Annotated[str, Field(max_length=200), NotBlank]
    scopes: Annotated[list[str], Field(fail_fast=True)] = ["learn"]
    agent_ids: Annotated[list[AgentId], Field(min_length=1, max_length=100)] | None = None
    expires_at: Moment | None = None


class JobFilter(Page):
    status: Literal["", "queued", "running", "done", "failed"] = ""


class UsageFilter(WholePage):
    by_agent: bool = False


class PolicyOwner(Input):
    agent_id: AgentIdOrShared = SHARED_AGENT


class NewPolicy(Input):
    # A setting sent beside `overrides` instead of inside it would otherwise clear the policy.
    model_config = ConfigDict(extra="forbid")

    preset: Preset | None = None
    overrides: Annotated[dict[str, Any], Field(max_length=100)] = {}


class Administration(ApiViewSet):
    @operation("POST", "/v1/admin/api-keys", scope="admin")
    def mint_key(self, body: NewKey) -> dict[str, Any]:
        key, token = apikey_create(**body.model_dump(), actor=self.actor)
        return _key(key) | {"key": token, "note": "Copy the key now: only its hash is kept."}

    @operation("GET", "/v1/admin/api-keys", scope="admin")
    def keys(self, query: Page) -> HttpResponse:
        rows = ApiKey.objects.all()
        return paged(self.request, rows, query, order=("-created_at", "id"), show=each(_key))

    @operation("DELETE", "/v1/admin/api-keys/{id}", scope="admin")
    def revoke_key(self, id: ShortId) -> None:
        apikey_revoke(key_id=id, actor=self.actor)

    @operation("GET", "/v1/admin/audit", scope="admin")
    def audit(self, query: Page) -> HttpResponse:
        rows = AuditEntry.objects.all()
        return paged(self.request, rows, query, order=("-at", "id"), show=each(_audit_entry))

    @operation("GET", "/v1/admin/usage", scope="admin")
    def usage(self, query: UsageFilter) -> HttpResponse:
        split = ("purpose", "agent_id") if query.by_agent else ("purpose",)
        rows = usage_totals("day", *split)
        return paged(self.request, rows, query, order=("-day", *split), show=each(_usage))

    @operation("GET", "/v1/admin/users/{user_id}/export", scope="admin")
    def export_user(self, user_id: CallerId) -> FileResponse:
        document = user_export(user_id=user_id, actor=self.actor)
        return FileResponse(document, content_type="application/json")

    @operation("DELETE", "/v1/admin/users/{user_id}", scope="admin")
    def erase_user(self, user_id: CallerId) -> dict[str, int]:
        return user_erase(user_id=user_id, actor=self.actor)

    @operation("GET", "/v1/admin/jobs", scope="admin")
    def jobs(self, query: JobFilter) -> HttpResponse:
        rows = Job.objects.defer("payload")
        if query.status:
            rows = rows.filter(status=query.status)
        return paged(self.request, rows, query, order=("-created_at", "id"), show=each(_job))

    @operation("POST", "/v1/admin/jobs/{id}/retry", scope="admin")
    def retry_job(self, id: ShortId) -> HttpResponse:
        job_retry(job_id=id, actor=self.actor)
        return json_response({"status": "scheduled"}, status=202)

    @operation("GET", "/v1/admin/policy", scope="admin")
    def policy(self, query: PolicyOwner) -> dict[str, Any]:
        return _policy(query.agent_id)

    @operation("PUT", "/v1/admin/policy", scope="admin")
    def set_policy(self, query: PolicyOwner, body: NewPolicy) -> dict[str, Any]:
        policy_set(agent_id=query.agent_id, **body.model_dump(), actor=self.actor)
        return _policy(query.agent_id)


def _key(key: ApiKey) -> dict[str, Any]:
    return {
        "id": key.id,
        "name": key.name,
        "scopes": key.scopes,
        "agent_ids": key.agent_ids,
        "created_by": key.created_by,
        "created_at": iso(key.created_at),
        "expires_at": iso(key.expires_at),
        "revoked_at": iso(key.revoked_at),
    }


def _audit_entry(entry: AuditEntry) -> dict[str, Any]:
    return {
        "id": entry.id,
        "actor": entry.actor,
        "action": entry.action,
        "resource": entry.resource,
        "details": entry.details,
        "request_id": entry.request_id or None,
        "at": iso(entry.at),
    }


def _usage(row: dict[str, Any]) -> dict[str, Any]:
    return {k: row[k] for k in ("day", "purpose", "agent_id") if k in row} | usage_counts(row)


def _job(job: Job) -> dict[str, Any]:
    return {
        "id": job.id,
        "kind": job.kind,
        "subject": job.lane,
        "status": job.status,
        "attempts": job.attempts,
        "error": job.error or None,
        "result": job.result,
        "run_at": iso(job.run_at),
        "created_at": iso(job.created_at),
        "finished_at": iso(job.finished_at),
    }


def _policy(agent_id: str) -> dict[str, Any]:
    state = agent_state(agent_id)
    return {
        "agent_id": agent_id,
        "preset": (state.own and state.own.preset) or None,
        "overrides": state.own.overrides if state.own else {},
        "effective": state.policy.model_dump(include=set(Policy.model_fields)),
    }
