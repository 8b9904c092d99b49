"""Model access: every call is budgeted before it and metered after it."""

from datetime import UTC, datetime, time, timedelta
from typing import Any, TypeVar

from django.db.models import F, QuerySet, Sum
from django.utils import timezone
from pydantic import BaseModel, ValidationError

from accounts.agents import policy_for
from accounts.counters import counters_add
from accounts.jobs import Postponed
from accounts.models import Usage
from myelinate.core import llm, metrics
from myelinate.core.errors import BadField
from myelinate.core.fields import SHARED_AGENT
from myelinate.core.json_input import json_read

Answer = TypeVar("Answer", bound=BaseModel)

_COUNTS = ("calls", "input_tokens", "output_tokens")


def model_ask(
    *, purpose: str, agent_id: str, system: str, prompt: str, schema: type[Answer]
) -> Answer:
    """Call outside any transaction. Raises ModelFailed, or Postponed when over budget."""
    _check_budget(agent_id)
    reply = llm.complete(system=system, prompt=prompt, schema=schema)
    today = timezone.now().date().isoformat()
    counters_add(
        Usage,
        keys=("day", "purpose", "agent_id"),
        add=_COUNTS,
        rows={(today, purpose, agent_id): (1, reply.input_tokens, reply.output_tokens)},
    )
    metrics.llm_calls.labels(purpose).inc()
    metrics.llm_tokens.labels(purpose, "input").inc(reply.input_tokens)
    metrics.llm_tokens.labels(purpose, "output").inc(reply.output_tokens)
    if reply.stop_reason != "end_turn":
        raise llm.ModelFailed(f"the model stopped early: {reply.stop_reason}")
    try:
        return schema.model_validate(json_read(reply.text))
    except (BadField, ValidationError):
        raise llm.ModelFailed("the model's reply is not the JSON that was asked for") from None


def _check_budget(agent_id: str) -> None:
    today = timezone.now().date()
    tenant = Usage.objects.filter(day=today)
    for owner, rows in ((SHARED_AGENT, tenant), (agent_id, tenant.filter(agent_id=agent_id))):
        budget = policy_for(owner).daily_token_budget
        spent = rows.aggregate(n=Sum(F("input_tokens") + F("output_tokens"), default=0))["n"]
        if budget and spent >= budget:
            tomorrow = datetime.combine(today + timedelta(days=1), time(), UTC)
            raise Postponed("the daily token budget is spent", until=tomorrow)


def usage_totals(*group_by: str) -> QuerySet[Usage, dict[str, Any]]:
    """Rows of `group_by`, `total_calls`, `total_input_tokens` and `total_output_tokens`."""
    totals: QuerySet[Usage, dict[str, Any]] = Usage.objects.values(*group_by).annotate(
        **{f"total_{name}": Sum(name) for name in _COUNTS}
    )
    return totals


def usage_counts(row: dict[str, Any]) -> dict[str, int]:
    return {name: int(row[f"total_{name}"]) for name in _COUNTS}


def cost_last_30_days() -> dict[str, Any]:
    recent = usage_totals("purpose").filter(day__gt=timezone.now().date() - timedelta(days=30))
    purposes = {row["purpose"]: usage_counts(row) for row in recent}
    return {
        **{name: sum(counts[name] for counts in purposes.values()) for name in _COUNTS},
        "by_purpose": {p: c["input_tokens"] + c["output_tokens"] for p, c in purposes.items()},
    }
