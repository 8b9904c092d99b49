"""Canaries: how both arms stand, and stopping one."""

from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils import timezone

from accounts.agents import policy_for
from accounts.tenancy import find
from governance.canary_report import ARMS, canary_facts, canary_series
from governance.models import Experiment
from governance.ops import ops_apply
from governance.proposal import base_document
from myelinate.console import changesets
from myelinate.console.agents import policies_of
from myelinate.console.charts import Point, chart_of
from myelinate.console.diff import diff_of
from myelinate.console.lists import Listing, by_agent, choice
from myelinate.console.pages import Context, page
from myelinate.console.site import Request


def canaries() -> QuerySet[Experiment]:
    return Experiment.objects.select_related("skill").defer("content").order_by("-started_at")


def canary_reports(rows: list[Experiment]) -> list[Context]:
    policies, now = policies_of({row.agent_id for row in rows}), timezone.now()
    return [
        canary_facts(row, policies[row.agent_id], now=now) | {"skill": row.skill.name}
        for row in rows
    ]


def stop(request: Request, id: str) -> None:
    changesets.stop(request, find(canaries(), id).changeset_id)


@page("canary", scope="review", actions=[stop])
def canary_page(request: Request, id: str) -> Context:
    experiment = find(canaries(), id)
    changeset, days = experiment.changeset, canary_series(experiment)
    before = base_document(changeset)
    series = {
        css_class: [
            Point(day["day"], day[f"{arm}_success"], *day[f"{arm}_90ci"])
            for day in days
            if day[f"{arm}_n"]
        ]
        for arm, css_class in zip(ARMS, ("incumbent", "info"), strict=True)
    }
    return {
        "title": f"Canary of {experiment.skill.name}",
        "canary": canary_reports([experiment])[0],
        "changeset": changeset,
        "policy": policy_for(experiment.agent_id),
        "chart": chart_of(series, is_lift=False),
        "diff": diff_of(before, ops_apply(before, changeset.ops)),
    }


class Canaries(Listing):
    scope, title = "review", "Canaries"
    change_list_template = "console/canaries.html"
    pages = {"<id>/": canary_page}
    search_fields = ["skill__name"]
    list_filter = [choice("status", "Status", lambda: Experiment.Status.choices), by_agent]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Experiment]:
        return canaries()

    def list_context(self, request: Request, rows: list[Experiment]) -> Context:
        return {"canaries": canary_reports(rows)}
