"""Durable jobs: rows written by the transaction that asks for them, and run under a lease."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db import IntegrityError, InterfaceError, OperationalError, transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone
from prometheus_client import Counter

from accounts.actors import Actor
from accounts.audit import audit_record
from accounts.models import Job
from accounts.prepared import prepared
from accounts.tenancy import find, tenant_scope
from myelinate.core.config import config
from myelinate.core.errors import Conflict
from myelinate.core.fields import text_clean
from myelinate.core.ids import new_id
from myelinate.core.redaction import redact

log = logging.getLogger("myelinate.jobs")

FIRST_RETRY = timedelta(seconds=60)
LONGEST_RETRY = timedelta(hours=1)
DATABASE_RETRY = timedelta(seconds=2)
# Steady traffic must not put a debounced job off for ever.
MAX_DEBOUNCES = 5

wake_up = threading.Event()

_enqueued = Counter("myelinate_jobs_enqueued", "Jobs asked for", ["kind"])
_attempts = Counter("myelinate_jobs", "Attempts at jobs, by how they ended", ["kind", "status"])


class Postponed(Exception):
    """Raised by a job that cannot run yet. It costs no attempt."""

    def __init__(self, reason: str, *, until: datetime) -> None:
        super().__init__(reason)
        self.until = until


class LeaseLost(Exception):
    """The job was given to another worker, so this one must write nothing."""


@dataclass(frozen=True)
class JobKind:
    run: Callable[[Job], None]
    on_failed: Callable[[Job], None] | None = None
    group: str = ""
    """Jobs of one kind and lane always run one at a time. So do the jobs of all kinds in a group
    whose lanes start with the same word, as `bot` and `bot skl_1` do."""


kinds: dict[str, JobKind] = {}

_tenant_served_last = ""


def job_enqueue(
    kind: str, *, lane: str, payload: dict[str, Any] | None = None, debounce: float = 0
) -> None:
    """Ask for a job, or move on the one that already waits in this lane.

    The caller holds a lock that covers the lane (an agent's, usually), or uses a unique lane.
    """
    now, delay = timezone.now(), timedelta(seconds=debounce)
    with transaction.atomic(savepoint=False):
        if not (waiting := _fresh(kind, lane)):
            Job.objects.create(
                kind=kind,
                lane=lane,
                exclusion=_exclusion(kind, lane),
                payload=payload or {},
                run_at=now + delay,
            )
            transaction.on_commit(_enqueued.labels(kind).inc)
        else:
            job_id, created_at, run_at = waiting[0]
            later = min(now + delay, created_at + MAX_DEBOUNCES * delay)
            if not debounce or (run_at > now and later - run_at > delay / 10):
                Job.objects.filter(pk=job_id).update(run_at=later)
        if not debounce:
            transaction.on_commit(wake_up.set)


@prepared
def _fresh(kind: str, lane: str) -> QuerySet[Job, tuple[str, datetime, datetime]]:
    """The row lock keeps a worker from claiming the job before the caller's writes are visible."""
    fresh = Job.objects.select_for_update().filter(kind=kind, lane=lane, is_fresh=True)
    return fresh.values_list("id", "created_at", "run_at")


def _exclusion(kind: str, lane: str) -> str:
    group = kinds[kind].group if kind in kinds else ""
    return f"{group} {lane.partition(' ')[0]}" if group else f"{kind} {lane}"


def jobs_due() -> QuerySet[Job]:
    # Workers serve every tenant, and enter the job's scope to run it.
    return Job.all_tenants.filter(status=Job.Status.QUEUED, run_at__lte=timezone.now())


def jobs_claimable() -> QuerySet[Job]:
    rival = Job.all_tenants.filter(
        status=Job.Status.RUNNING, tenant_id=OuterRef("tenant_id"), exclusion=OuterRef("exclusion")
    )
    return jobs_due().filter(~Exists(rival))


def job_claim() -> Job | None:
    """Take a due job. Tenants take turns, and within one the job due the longest goes first."""
    global _tenant_served_last
    while True:
        waiting = jobs_claimable().order_by("tenant_id", "run_at")
        job = waiting.filter(tenant_id__gt=_tenant_served_last).first() or waiting.first()
        if job is None:
            return None
        if _take(job):
            _tenant_served_last = job.tenant_id
            return job


def _take(job: Job) -> bool:
    """False if another worker was first, to this job or to one that excludes it."""
    claim = {
        "status": Job.Status.RUNNING,
        "is_fresh": False,
        "attempts": job.attempts + 1,
        "lease": new_id("ls"),
        "leased_until": _lease_end(),
    }
    with suppress(IntegrityError), transaction.atomic():
        if jobs_due().filter(pk=job.pk, attempts=job.attempts).update(**claim):
            for name, value in claim.items():
                setattr(job, name, value)
            return True
    return False


def _lease_end() -> datetime:
    return timezone.now() + timedelta(seconds=config().job_lease_seconds)


def _held(job: Job) -> QuerySet[Job]:
    return Job.objects.filter(pk=job.pk, lease=job.lease, status=Job.Status.RUNNING)


def lease_renew(job: Job) -> None:
    with tenant_scope(job.tenant_id):
        _held(job).update(leased_until=_lease_end())


@contextmanager
def job_finishing(job: Job) -> Iterator[None]:
    """The transaction for a job's effects: they commit with its end, or not at all."""
    with transaction.atomic():
        yield
        done = {"status": Job.Status.DONE, "finished_at": timezone.now(), "error": ""}
        if not _held(job).update(result=job.result, **done):
            raise LeaseLost
    job.status = Job.Status.DONE


def job_note(job: Job, **facts: Any) -> None:
    """Keep facts in the payload, for a later attempt or the kind's `on_failed`."""
    job.payload |= facts
    _held(job).update(payload=job.payload)


def job_forget(job: Job) -> None:
    """Drop the payload, which may hold users' text, once nothing needs it."""
    _held(job).update(payload={})


def job_run(job: Job) -> None:
    with tenant_scope(job.tenant_id):
        _attempts.labels(job.kind, _attempt(job)).inc()


def _attempt(job: Job) -> str:
    try:
        kinds[job.kind].run(job)
        if job.status != Job.Status.DONE:
            with job_finishing(job):
                pass
    except LeaseLost:
        log.warning("job %s outlived its lease; its work is discarded", job.id)
        return "lost"
    except Postponed as pause:
        job_release(job, reason=str(pause), until=pause.until)
        return "postponed"
    except Exception as error:
        reason = redact(text_clean(f"{type(error).__name__}: {error}"))[:1000]
        log.warning("job %s (%s), attempt %d: %s", job.id, job.kind, job.attempts, reason)
        delay = min(FIRST_RETRY * 2 ** (job.attempts - 1), LONGEST_RETRY)
        if isinstance(error, OperationalError | InterfaceError):
            delay = DATABASE_RETRY
        return _attempt_failed(job, _held(job), reason, retry_in=delay)
    log.info("job %s (%s) is done", job.id, job.kind)
    return "done"


def job_release(job: Job, *, reason: str, until: datetime) -> None:
    """Put a claimed job back without using up an attempt."""
    with tenant_scope(job.tenant_id):
        back = {"status": Job.Status.QUEUED, "attempts": job.attempts - 1, "run_at": until}
        # Fresh again if its lane has no other, or a day over budget would leave a job per request.
        try:
            with transaction.atomic():
                _held(job).update(is_fresh=True, error=reason, **back)
        except IntegrityError:
            _held(job).update(error=reason, **back)


@transaction.atomic
def _attempt_failed(job: Job, row: QuerySet[Job], reason: str, *, retry_in: timedelta) -> str:
    """`row` matches the job for as long as this attempt is the caller's to end."""
    now = timezone.now()
    if job.attempts < config().job_max_attempts:
        is_queued = row.update(status=Job.Status.QUEUED, run_at=now + retry_in, error=reason)
        return "retried" if is_queued else "lost"
    # The kind's locks come before the job's row, as in `job_finishing`, or the two could deadlock.
    _give_up(job)
    if row.update(status=Job.Status.FAILED, finished_at=now, error=reason):
        return "failed"
    transaction.set_rollback(True)
    return "lost"


def _give_up(job: Job) -> None:
    kind = kinds.get(job.kind)
    try:
        if kind and kind.on_failed:
            with transaction.atomic():
                kind.on_failed(job)
    except Exception:
        log.exception("job %s has failed, and so has its clean-up", job.id)


def leases_expire() -> None:
    """Take back the jobs of workers that died."""
    now = timezone.now()
    # Dead workers served every tenant.
    for job in Job.all_tenants.filter(status=Job.Status.RUNNING, leased_until__lt=now):
        with tenant_scope(job.tenant_id):
            silent = _held(job).filter(leased_until__lt=now)
            end = _attempt_failed(job, silent, "its worker stopped answering", retry_in=timedelta())
        if end != "lost":
            _attempts.labels(job.kind, end).inc()
            wake_up.set()


@transaction.atomic
def job_retry(*, job_id: str, actor: Actor) -> None:
    """Give a failed job its attempts again, or run a waiting one now."""
    job = find(Job.objects.select_for_update(), job_id)
    if job.status not in (Job.Status.FAILED, Job.Status.QUEUED):
        raise Conflict(f"job is {job.status}")
    if job.status == Job.Status.FAILED:
        job.attempts = 0
    job.status, job.run_at, job.finished_at = Job.Status.QUEUED, timezone.now(), None
    job.save(update_fields=["status", "attempts", "run_at", "finished_at"])
    audit_record("job.retried", job.id, actor, kind=job.kind)
    transaction.on_commit(wake_up.set)
