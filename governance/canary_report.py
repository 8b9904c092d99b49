"""How a canary stands, in figures and in plain words."""

from collections import defaultdict
from datetime import datetime, timedelta
from typing import Any

from governance.models import Experiment, Tally
from governance.verdicts import chance_better, units_needed
from myelinate.core.fields import iso
from myelinate.core.policy import Policy
from myelinate.core.stats import Evidence, interval

ARMS = ("incumbent", "candidate")


def canary_facts(experiment: Experiment, policy: Policy, *, now: datetime) -> dict[str, Any]:
    incumbent, candidate = experiment.incumbent, experiment.candidate
    has_evidence = incumbent.n or candidate.n
    return {
        "id": experiment.id,
        "agent_id": experiment.agent_id,
        "skill_id": experiment.skill_id,
        "changeset_id": experiment.changeset_id,
        "status": experiment.status,
        "summary": experiment.reason or _progress(experiment, policy, now),
        "p_candidate_better": (
            round(chance_better(incumbent, candidate, policy), 3) if has_evidence else None
        ),
        **_arm_facts("incumbent", incumbent),
        **_arm_facts("candidate", candidate),
        "started_at": iso(experiment.started_at),
        "ended_at": iso(experiment.ended_at),
    }


def _arm_facts(arm: str, evidence: Evidence) -> dict[str, Any]:
    posterior = evidence.posterior()
    return {
        f"{arm}_n": float(evidence.n),
        f"{arm}_success": round(posterior.mean, 3) if evidence.n else None,
        f"{arm}_90ci": [round(end, 3) for end in interval(posterior)],
    }


def _progress(experiment: Experiment, policy: Policy, now: datetime) -> str:
    idle_days = (now - (experiment.credited_at or experiment.started_at)).days
    if idle_days >= 1:
        return f"no traffic for {idle_days} day{'s' * (idle_days > 1)}"
    needed = max(units_needed(experiment.incumbent, experiment.candidate, policy), 1)
    words = f"needs about {float(f'{needed:.2g}'):.0f} more session{'s' * (needed > 1)}"
    age = now - experiment.started_at
    seen = experiment.incumbent_n + experiment.candidate_n
    left = timedelta(policy.canary_max_days) - age
    if age.days >= 1 and seen * (left / age) < needed:
        return f"{words}; at this pace it expires first"
    return words


def canary_series(experiment: Experiment) -> list[dict[str, Any]]:
    """Both arms as they stood at the end of each day that had traffic."""
    days: defaultdict[str, dict[str, Tally]] = defaultdict(dict)
    for row in Tally.objects.filter(agent_id=experiment.agent_id, subject=experiment.id):
        days[row.day][row.arm] = row
    so_far = dict.fromkeys(ARMS, Evidence())
    series = []
    for day in sorted(days):
        for arm, row in days[day].items():
            so_far[arm] = so_far[arm].plus(Evidence(row.n, row.total))
        facts = (_arm_facts(arm, evidence) for arm, evidence in so_far.items())
        series.append({"day": day} | {name: value for f in facts for name, value in f.items()})
    return series
