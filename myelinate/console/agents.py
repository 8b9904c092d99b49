"""Agents, and whether learning helps them."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpRequest

from accounts.agents import AgentState
from accounts.models import Agent
from accounts.tenancy import find
from episodes.insights import insights_of
from episodes.lift import arms_in, comparable, daily_series, lift_of, sample_ratio
from governance.models import Tally
from governance.tallies import WHOLE_AGENT
from learning.curate import curation_start
from learning.reflect import reflection_start
from myelinate.console.charts import Point, chart_of
from myelinate.console.lists import Listing
from myelinate.console.pages import Context, page
from myelinate.console.site import Request
from myelinate.core.fields import SHARED_AGENT
from myelinate.core.policy import Policy
from skills.evidence import uses_of

BUSIEST_FIRST = ("-episodes_recorded", "agent_id")


def agents() -> QuerySet[Agent]:
    return Agent.objects.exclude(agent_id=SHARED_AGENT)


def policies_of(agent_ids: Collection[str]) -> dict[str, Policy]:
    rows = {a.agent_id: a for a in Agent.objects.filter(agent_id__in=[*agent_ids, SHARED_AGENT])}
    return {id: AgentState(id, rows.get(id), rows.get(SHARED_AGENT)).policy for id in agent_ids}


def lift_reports(rows: list[Agent], *, days: int) -> list[Context]:
    """Each agent with its lift, and with `days` a chart of it."""
    names = [agent.agent_id for agent in rows]
    tallies = defaultdict(list)
    for tally in Tally.objects.filter(agent_id__in=names, subject=WHOLE_AGENT):
        tallies[tally.agent_id].append(tally)
    policies, reports = policies_of(names), []
    for agent in rows:
        whole = comparable(tallies[agent.agent_id])
        reports.append(
            {
                "agent": agent,
                "lift": lift_of(*arms_in(whole)),
                "has_holdout": policies[agent.agent_id].holdout_rate > 0,
                "sample_ratio": sample_ratio(whole),
                "chart": days and _chart(daily_series(whole, days=days)),
            }
        )
    return reports


def _chart(series: list[dict[str, Any]]) -> Context | None:
    lifts = {day["day"]: day["to_date"] for day in series}
    compared = [
        Point(day, lift["lift"], *lift["lift_90ci"])
        for day, lift in lifts.items()
        if lift["treated_n"] and lift["holdout_n"]
    ]
    return chart_of({"info": compared}, is_lift=True)


def reflect(request: Request, id: str) -> None:
    reflection_start(find(agents(), id).agent_id)
    messages.success(request, "The learner will now read this agent's new runs.")


def curate(request: Request, id: str) -> None:
    curation_start(find(agents(), id).agent_id)
    messages.success(request, "This agent's skills will now be tidied. Any edit is a changeset.")


@page("agent", scope="review", actions=[reflect, curate])
def agent_page(request: Request, id: str) -> Context:
    agent = find(agents(), id)
    insights = insights_of(agent.agent_id)
    report = {
        "agent": agent,
        "lift": insights["learning_lift"],
        "has_holdout": policies_of([agent.agent_id])[agent.agent_id].holdout_rate > 0,
        "sample_ratio": insights["sample_ratio"],
        "chart": _chart(insights["lift_by_day"]),
    }
    most_used = sorted(insights["skills"], key=lambda skill: -skill["uses"])[
        : Listing.list_per_page
    ]
    uses = uses_of([skill["id"] for skill in most_used])
    skills = [(skill, uses[skill["id"]]) for skill in most_used]
    return {"title": agent.agent_id, "report": report, "insights": insights, "skills": skills}


class Agents(Listing):
    scope, title = "review", "Agents"
    change_list_template = "console/agents.html"
    pages = {"<id>/": agent_page}
    ordering = BUSIEST_FIRST
    search_fields = ["agent_id"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Agent]:
        return agents().order_by(*BUSIEST_FIRST)

    def list_context(self, request: Request, rows: list[Agent]) -> Context:
        return {"reports": lift_reports(rows, days=0)}
