"""How an agent's learning is going. It reads counters only, never the runs."""

from collections import defaultdict
from typing import Any

from django.utils import timezone

from accounts.agents import agent_state, policy_for
from accounts.tenancy import require_agent
from accounts.usage import cost_last_30_days
from episodes.lift import arms_in, comparable, daily_series, lift_of, sample_ratio
from governance.canary_report import canary_facts
from governance.models import Changeset, Experiment, Tally
from governance.tallies import HOLDOUT, TREATED, WHOLE_AGENT
from myelinate.core.fields import SHARED_AGENT
from myelinate.core.stats import Evidence, interval
from skills.evidence import problem_rules, success_rate, uses_of
from skills.selectors import skills_of

SERIES_DAYS = 90
MAX_EXPERIMENTS = 20


def insights_of(agent_id: str) -> dict[str, Any]:
    require_agent(agent_id)
    state = agent_state(agent_id)
    tallies = defaultdict(list)
    for row in Tally.objects.filter(agent_id=agent_id, arm__in=[TREATED, HOLDOUT]):
        tallies[row.subject].append(row)
    whole = comparable(tallies[WHOLE_AGENT])
    has_runs = state.own and state.own.episodes_recorded
    pending = Changeset.objects.filter(agent_id=agent_id, status=Changeset.Status.PENDING)
    return {
        "agent_id": agent_id,
        "learning_lift": lift_of(*arms_in(whole)) if has_runs else None,
        "lift_by_day": daily_series(whole, days=SERIES_DAYS),
        "sample_ratio": sample_ratio(whole),
        "skills": _skills(agent_id, tallies),
        "experiments": _experiments(agent_id),
        "pending_changesets": pending.count(),
        "problem_rules": problem_rules(agent_id),
        "tenant_learning_cost_30d": cost_last_30_days(),
    }


def _skills(agent_id: str, tallies: defaultdict[str, list[Tally]]) -> list[dict[str, Any]]:
    skills = list(skills_of(agent_id).defer("description").order_by("name", "id"))
    uses = uses_of([skill.id for skill in skills])
    shown = []
    for skill in skills:
        use, rows = uses[skill.id], comparable(tallies[skill.id])
        ends = interval(Evidence(use.rewarded, use.reward_total).posterior())
        shown.append(
            {
                "id": skill.id,
                "name": skill.name,
                "version": skill.version,
                "status": skill.status,
                "uses": use.uses,
                "success_rate": success_rate(use),
                "success_90ci": [round(end, 3) for end in ends],
                "lift": lift_of(*arms_in(rows)) if rows else None,
            }
        )
    return shown


def _experiments(agent_id: str) -> list[dict[str, Any]]:
    rows = Experiment.objects.filter(agent_id__in=[agent_id, SHARED_AGENT]).defer("content")
    latest = list(rows.order_by("-started_at")[:MAX_EXPERIMENTS])
    policies = {owner: policy_for(owner) for owner in {row.agent_id for row in latest}}
    return [canary_facts(row, policies[row.agent_id], now=timezone.now()) for row in latest]
