"""Erasing a user, and telling them what is held. Each app does its part: see `holdings`."""

import json
import re
import tempfile
from collections.abc import Iterator
from datetime import timedelta
from typing import IO, Any

from django.apps import apps
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils.crypto import salted_hmac
from pydantic_core import to_json

from accounts.actors import Actor
from accounts.agents import agents_lock
from accounts.audit import audit_record
from accounts.holdings import Cutoffs, Erasure, Holding, holdings
from accounts.models import Agent, AuditEntry, Job, SignInLink
from accounts.remnants import remnants_clear
from accounts.tenancy import current_tenant
from myelinate.core.errors import BadField

_PUBLIC_ID = re.compile(r"\b[a-z]+_[0-9a-f]{32}\b")
_DONE_JOBS_KEPT = timedelta(days=7)
_EXPORT_BYTES_IN_MEMORY = 2**22


def holdings_in_order() -> list[Holding]:
    """Higher apps first, as they are installed."""
    return [holdings[app.label] for app in apps.get_app_configs() if app.label in holdings]


def pseudonym(user_id: str) -> str:
    """Stands for the user in the audit log. Without the secret key, no guess can be checked."""
    mark = salted_hmac("myelinate.user", f"{current_tenant()}\0{user_id}", algorithm="sha256")
    return f"user_{mark.hexdigest()[:24]}"


def _require_user(user_id: str) -> None:
    if not user_id:  # It would match everything that belongs to no user.
        raise BadField(("path", "user_id"), "Text cannot be blank", "string_too_short")


@transaction.atomic
def user_erase(*, user_id: str, actor: Actor) -> dict[str, int]:
    """Delete all that is held on the user, in every agent. Counts the memories and runs."""
    _require_user(user_id)
    agents_lock(Agent.objects.values_list("agent_id", flat=True))
    erasure = Erasure(user_id, actor)
    for holding in holdings_in_order():
        holding.erase(erasure)
    counts = {name: erasure.counts[name] for name in ("memories", "episodes")}
    audit_record("user.erased", pseudonym(user_id), actor, **counts)
    remnants_clear()
    return counts


def user_export(*, user_id: str, actor: Actor) -> IO[bytes]:
    """One JSON document, in a temporary file that the caller closes."""
    _require_user(user_id)
    audit_record("user.exported", pseudonym(user_id), actor)
    file = tempfile.SpooledTemporaryFile(_EXPORT_BYTES_IN_MEMORY)  # noqa: SIM115
    file.write(b'{"user_id":' + to_json(user_id))
    for holding in holdings_in_order():
        for name, rows in holding.export(user_id).items():
            file.write(b"," + to_json(name) + b":[")
            for position, row in enumerate(rows):
                file.write(b"," * bool(position) + to_json(row))
            file.write(b"]")
    file.write(b"}")
    file.seek(0)
    return file


def _erase_jobs(erasure: Erasure) -> None:
    """Learning that is yet to finish holds ids alone, and checks them before it writes."""
    may_hold_text = Q(kind="webhook") | Q(status__in=[Job.Status.DONE, Job.Status.FAILED])
    jobs = Job.objects.filter(may_hold_text).exclude(payload={})
    for job_id in list(_mentioning(jobs, erasure)):
        Job.objects.filter(pk=job_id).delete()


def _mentioning(jobs: QuerySet[Job], erasure: Erasure) -> Iterator[str]:
    for job_id, payload in jobs.values_list("id", "payload").iterator():
        # An event may outlive its memory, and then only the user's id leads to it.
        is_theirs = payload.get("data", {}).get("user_id") == erasure.user_id
        if is_theirs or not erasure.erased_ids.isdisjoint(_PUBLIC_ID.findall(json.dumps(payload))):
            yield job_id


def _expired(cutoffs: Cutoffs) -> dict[str, QuerySet[Any]]:
    done = Q(status=Job.Status.DONE, finished_at__lt=cutoffs.now - _DONE_JOBS_KEPT)
    return {
        "jobs": Job.objects.filter(done | Q(finished_at__lt=cutoffs.episodes)),
        "audit": AuditEntry.objects.filter(at__lt=cutoffs.audit),
        "sign_in_links": SignInLink.objects.filter(expires_at__lt=cutoffs.now),
    }


HOLDING = Holding(erase=_erase_jobs, expired=_expired)
