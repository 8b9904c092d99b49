"""Home: what waits for this person, and how learning is going."""

from datetime import timedelta

from django.utils import timezone

from accounts.models import Job
from accounts.usage import cost_last_30_days
from governance.guard import GUARD
from governance.models import Changeset, Experiment
from myelinate.console.agents import BUSIEST_FIRST, agents, lift_reports
from myelinate.console.canaries import canaries, canary_reports
from myelinate.console.changesets import QUEUE_ORDER
from myelinate.console.pages import Context, base_url, page
from myelinate.console.queue import stale_ids
from myelinate.console.site import Request
from myelinate.core.config import config
from skills.evidence import problem_rules

_ROWS = 5
_AGENTS = 4
_DAYS = 30
_UNDONE_LATELY = timedelta(days=14)


@page("home", scope=None)
def home_page(request: Request) -> Context:
    context: Context = {"title": "Home"}
    if {"review", "admin"}.isdisjoint(request.actor.scopes):
        return context
    cost = cost_last_30_days()
    context |= {
        "is_new": not agents().filter(episodes_recorded__gt=0).exists(),
        "base_url": base_url(request),
        "needs_key": not config().is_open,
        "cost": cost | {"tokens": cost["input_tokens"] + cost["output_tokens"]},
    }
    if "review" in request.actor.scopes:
        context |= _for_reviewers()
    if "admin" in request.actor.scopes:
        failed = Job.objects.filter(status=Job.Status.FAILED).defer("payload", "result")
        context["failed_jobs"] = list(failed.order_by("-created_at")[:_ROWS])
    return context


def _for_reviewers() -> Context:
    pending = Changeset.objects.filter(status=Changeset.Status.PENDING)
    waiting = list(pending.order_by(*QUEUE_ORDER)[:_ROWS])
    undone = Changeset.objects.filter(
        undone_by=GUARD, updated_at__gt=timezone.now() - _UNDONE_LATELY
    )
    applied = Changeset.objects.filter(status=Changeset.Status.APPLIED, undone_by="")
    running = canaries().filter(status=Experiment.Status.RUNNING)
    busiest = list(agents().filter(episodes_recorded__gt=0).order_by(*BUSIEST_FIRST)[: _AGENTS + 1])
    return {
        "waiting": waiting,
        "stale_ids": stale_ids(waiting),
        "flagged_count": pending.filter(is_flagged=True).count(),
        "undone": list(undone.order_by("-updated_at")[:_ROWS]),
        "applied": list(applied.order_by(*QUEUE_ORDER)[:_ROWS]),
        "canaries": canary_reports(list(running[:_ROWS])),
        "canary_count": running.count(),
        "reports": lift_reports(busiest[:_AGENTS], days=_DAYS),
        "has_more_agents": len(busiest) > _AGENTS,
        "problem_rules": problem_rules(None, limit=_ROWS),
    }
