"""What the server has done: the audit log, jobs and model usage."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from datetime import timedelta
from itertools import chain

from django.contrib import messages
from django.contrib.admin.options import IncorrectLookupParameters
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponseBase
from django.utils import timezone

from accounts.agents import policy_for
from accounts.jobs import job_retry
from accounts.models import AuditEntry, Job
from accounts.tenancy import find
from accounts.usage import usage_counts, usage_totals
from myelinate.console.lists import Listing, choice
from myelinate.console.pages import Context, download, page
from myelinate.console.site import Request, site
from myelinate.console.timeline import Timeline
from myelinate.core.errors import Refusal
from myelinate.core.fields import SHARED_AGENT, iso

_COLUMNS = ("at", "actor", "action", "resource", "details", "request_id", "id")
_SUBJECTS = ("changeset", "skill", "canary", "memory", "apikey", "member", "policy", "job", "user")
_FORMULA_STARTS = tuple("=+-@＝＋－＠")
_DAYS = 30
_MAX_AGENTS = 50


def audit_export(request: Request) -> HttpResponseBase:
    request.actor.require("admin")
    try:
        entries = site.get_model_admin(AuditEntry).get_changelist_instance(request).queryset
    except IncorrectLookupParameters:
        raise Refusal("the address has a filter that is not valid") from None
    rows = (
        (iso(e.at), e.actor, e.action, e.resource, json.dumps(e.details), e.request_id, e.id)
        for e in entries.iterator()
    )
    # Without the byte order mark, Excel reads the file in the system's code page.
    lines = chain(["\ufeff"], _csv_lines(chain([_COLUMNS], rows)))
    return download(lines, name="audit.csv", media_type="text/csv")


def _csv_lines(rows: Iterable[Iterable[str | None]]) -> Iterator[str]:
    for row in rows:
        line = io.StringIO()
        csv.writer(line, quoting=csv.QUOTE_ALL).writerow(_as_text(cell or "") for cell in row)
        yield line.getvalue()


def _as_text(cell: str) -> str:
    """A spreadsheet runs a cell that starts like a formula."""
    return f"'{cell}" if cell.lstrip().startswith(_FORMULA_STARTS) else cell


class Audit(Timeline):
    scope, title = "admin", "Audit log"
    change_list_template = "console/audit.html"
    pages = {"export/": audit_export}
    clock, indexed = "at", ("resource",)
    list_per_page = 50
    search_fields = ["actor", "action", "resource", "request_id", "details"]
    list_filter = [
        choice("action__startswith", "Subject", lambda: ((each, each) for each in _SUBJECTS))
    ]
    lookups = ("actor", "resource")


def retry(request: Request, id: str) -> str:
    job_retry(job_id=id, actor=request.actor)
    messages.success(request, "The job is queued to run now.")
    return f"/admin/accounts/job/?{request.GET.urlencode()}"


@page("job", scope="admin", actions=[retry])
def job_page(request: Request, id: str) -> Context:
    job = find(Job.objects.defer("payload"), id)
    return {"title": f"{job.kind.capitalize()} job", "row": job}


class Jobs(Listing):
    scope, title = "admin", "Jobs"
    change_list_template = "console/jobs.html"
    pages = {"<id>/": job_page}
    ordering = ["-created_at"]
    search_fields = ["kind", "lane", "error"]
    list_filter = [choice("status", "Status", lambda: Job.Status.choices)]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Job]:
        return super().get_queryset(request).defer("payload", "result")


@page("usage", scope="admin")
def usage_page(request: Request) -> Context:
    today = timezone.now().date()
    days = [today - timedelta(ago) for ago in reversed(range(_DAYS))]

    def totals(by: str) -> list[Context]:
        rows = [
            {"name": r[by], **usage_counts(r)} for r in usage_totals(by).filter(day__gte=days[0])
        ]
        rows = [row | {"tokens": row["input_tokens"] + row["output_tokens"]} for row in rows]
        return sorted(rows, key=lambda row: -row["tokens"])

    by_day = totals("day")
    tokens = dict.fromkeys(days, 0) | {row["name"]: row["tokens"] for row in by_day}
    return {
        "title": "Usage",
        "days": list(tokens.items()),
        "peak": max(tokens.values()),
        "today": tokens[today],
        "tokens": sum(tokens.values()),
        "calls": sum(row["calls"] for row in by_day),
        "budget": policy_for(SHARED_AGENT).daily_token_budget,
        "tables": {"Purpose": totals("purpose"), "Agent": totals("agent_id")[:_MAX_AGENTS]},
    }
