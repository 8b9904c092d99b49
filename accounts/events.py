"""Events for the webhook receiver. `governance.webhooks` delivers them."""

from collections.abc import Callable
from typing import Any

from accounts.jobs import job_enqueue
from accounts.tenancy import current_tenant
from myelinate.core.config import Event, config


def event_emit(event: Event, object_id: str, data: Callable[[], dict[str, Any]]) -> None:
    """Queue the event in the caller's transaction. `data` is called only if someone listens."""
    if config().webhook_url and event in config().webhook_events:
        job_enqueue(
            "webhook",
            lane=f"{event}:{object_id}",
            payload={"event": event, "data": {**data(), "tenant_id": current_tenant()}},
        )
