"""Delivers the events that `accounts.events` queued."""

import hmac

import httpx
from django.utils import timezone
from pydantic_core import to_json

from accounts.jobs import job_finishing, job_forget
from accounts.models import Job
from myelinate.core.config import config
from myelinate.core.fields import iso

TIMEOUT_SECONDS = 15


class DeliveryFailed(Exception):
    """Its message never holds the receiver's address, which is often a secret."""


def webhook_deliver(job: Job) -> None:
    url, secret = config().webhook_url, config().webhook_secret
    if not url:
        raise DeliveryFailed("MYELINATE_WEBHOOK_URL is not set")
    event = job.payload["event"]
    body = to_json(
        {
            "event": event,
            "delivery_id": job.lane,
            "sent_at": iso(timezone.now()),
            "data": job.payload["data"],
        }
    )
    headers = {
        "Content-Type": "application/json",
        "User-Agent": "myelinate-webhooks",
        "X-Myelinate-Event": event,
        "X-Myelinate-Delivery": job.lane,
    }
    if secret:
        signature = hmac.digest(secret.get_secret_value().encode(), body, "sha256")
        headers["X-Myelinate-Signature"] = f"sha256={signature.hex()}"
    try:
        # Streamed, so that the reply's body is never read.
        with httpx.stream("POST", url, content=body, headers=headers, timeout=TIMEOUT_SECONDS) as r:
            status = r.status_code
    except httpx.HTTPError as error:
        raise DeliveryFailed(f"the receiver did not answer: {type(error).__name__}") from None
    if status >= 300:
        raise DeliveryFailed(f"the receiver answered {status}")
    with job_finishing(job):
        job_forget(job)
