"""The audit log. An entry is written in the transaction of the change that it describes."""

from contextvars import ContextVar
from typing import Any

from accounts.actors import Actor
from accounts.models import AuditEntry

request_id: ContextVar[str] = ContextVar("request_id", default="")


def audit_record(action: str, resource: str, actor: Actor, /, **details: Any) -> None:
    AuditEntry.objects.create(
        action=action,
        resource=resource,
        actor=actor.name,
        details=details,
        request_id=request_id.get(),
    )
