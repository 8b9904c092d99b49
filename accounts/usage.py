"""Model access: every call is budgeted before it and metered after it."""

from datetime import timedelta
from typing import Any

from django.db.models import QuerySet, Sum
from django.utils import timezone

from accounts.budget import OverBudget, tokens_reserved
from accounts.counters import counters_add
from accounts.models import Usage
from myelinate.core import llm, metrics
from myelinate.core.config import config
from myelinate.core.llm_answers import Answer, answer_in

_COUNTS = ("calls", "input_tokens", "output_tokens")
# Prose has about four bytes a token, and dense JSON or Chinese two to three.
_BYTES_PER_TOKEN = 2
_SCHEMA_TOKENS = 1000


def model_ask(
    *,
    purpose: str,
    agent_id: str,
    system: str,
    prompt: str,
    schema: type[Answer],
    seconds: float | None = None,
) -> Answer:
    """Call outside any transaction, with `seconds` if a caller is waiting.

    Raises ModelFailed, or Postponed when over budget.
    """
    size = len((system + prompt).encode()) // _BYTES_PER_TOKEN + _SCHEMA_TOKENS
    with tokens_reserved(agent_id, prompt=size, reply=config().llm_max_tokens) as allowed:
        reply = llm.complete(llm.Request(system, prompt, schema, allowed, seconds))
        _meter(purpose, agent_id, reply)
    if reply.stop_reason == llm.FINISHED:
        return answer_in(reply.text, schema)
    if allowed < config().llm_max_tokens and reply.output_tokens >= allowed:
        raise OverBudget
    raise llm.ModelFailed(f"the model stopped early: {reply.stop_reason}")


def _meter(purpose: str, agent_id: str, reply: llm.Reply) -> None:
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
