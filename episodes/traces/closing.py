"""Gives up waiting for a trace's outermost span, which may have been exported elsewhere."""

from datetime import timedelta

from django.db import transaction
from django.db.models import F, Q
from django.utils import timezone

from accounts.agents import agent_lock
from accounts.jobs import job_enqueue, job_finishing
from accounts.models import Job
from accounts.tenancy import tenant_scope
from episodes.models import Episode
from episodes.traces.models import Trace
from episodes.traces.revision import episodes_release
from episodes.traces.runs import has_left_its_process
from episodes.traces.summary import Summary

JOB = "close_traces"
EVERY = timedelta(minutes=1)
QUIET_FOR = timedelta(minutes=10)
# Its caller may be an agent too, whose spans then come within a few exports.
QUIET_AFTER_LEAVING = timedelta(seconds=30)
_PER_JOB = 200


def quiet_time(summary: Summary) -> timedelta:
    return QUIET_AFTER_LEAVING if has_left_its_process(summary) else QUIET_FOR


def _gone_quiet() -> Q:
    return Q(open_until__lt=timezone.now())


def closings_request() -> None:
    due = Trace.all_tenants.filter(_gone_quiet())  # The schedule serves every tenant.
    for tenant, agent_id in list(due.values_list("tenant_id", "episode_agent_id").distinct()):
        with tenant_scope(tenant), transaction.atomic():
            agent_lock(agent_id)
            job_enqueue(JOB, lane=agent_id)


def close_job(job: Job) -> None:
    with job_finishing(job):
        agent = agent_lock(job.lane)
        due = Trace.objects.filter(_gone_quiet(), episode_agent_id=job.lane)
        ids = list(due.values_list("episode_id", flat=True)[:_PER_JOB])
        due.filter(episode__in=ids).update(open_until=None, revision=F("revision") + 1)
        still_open = Episode.objects.filter(pk__in=ids, learning=Episode.Learning.OPEN)
        episodes_release(agent, list(still_open))
        still_open.update(learning=Episode.Learning.WAITING)
        if len(ids) == _PER_JOB:
            job_enqueue(JOB, lane=job.lane)
