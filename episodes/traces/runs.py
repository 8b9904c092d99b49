"""The run that a trace's summary describes."""

import re
from datetime import UTC, datetime
from typing import Any

from pydantic import TypeAdapter, ValidationError

from episodes.inputs import NewEpisode
from episodes.traces.summary import Summary, fact, task_of
from myelinate.core.fields import AgentId
from myelinate.core.ids import digest

_NOT_IN_AN_ID = re.compile(r"[^a-z0-9]+")
_MAX_SLUG = 100
_agent_id = TypeAdapter(AgentId)


def is_agent_id(text: str) -> bool:
    try:
        return bool(_agent_id.validate_python(text))
    except ValidationError:
        return False


def agent_of(summary: Summary) -> str:
    """A name that is no valid id gets one of its own: `Support Agent` is `support-agent`."""
    name: str = (fact(summary, "agent_id") or fact(summary, "agent_name") or "default").strip()
    if is_agent_id(name):
        return name
    slug = _NOT_IN_AN_ID.sub("-", name.lower()).strip("-")
    if name.isascii() and 0 < len(slug) <= _MAX_SLUG:
        return slug
    return f"{slug[:_MAX_SLUG] or 'agent'}-{digest(name)[:8]}"


def run_of(trace_id: str, summary: Summary) -> NewEpisode | None:
    """None until an agent's or a model's span has arrived."""
    agent, first, last = (fact(summary, n) or {} for n in ("agent", "first_model", "last_model"))
    if not (agent or first):
        return None
    asked = agent.get("input") or first.get("input") or agent.get("other_input") or []
    answered = agent.get("output") or last.get("output") or agent.get("other_output") or []
    tools = [call for _, call in sorted(summary["tools"].values(), key=lambda tool: tool[0])]
    whole = _whole_run(summary)
    recall_id = fact(summary, "recall_id") or ""
    return NewEpisode.model_validate(
        {
            "scope": {"agent_id": agent_of(summary), "user_id": fact(summary, "user_id")},
            "idempotency_key": f"otel:{trace_id}",
            "session_id": fact(summary, "session_id"),
            "recall_id": recall_id[:64],  # A longer one is unknown, and ignored, either way.
            "task": task_of(asked),
            "messages": asked + answered,
            "tool_calls": tools or last.get("calls") or agent.get("calls"),
            "outcome": fact(summary, "outcome") or ("failure" if whole["error"] else "unknown"),
            "verification": fact(summary, "verification"),
            "error": whole["error"],
            "duration_ms": max(whole["end"] - whole["start"], 0) // 10**6
            if whole["start"]
            else None,
            "framework": (fact(summary, "framework") or "otel")[:64],
            "skills_loaded": summary["skills"],
            "metadata": {"trace_id": trace_id},
            "occurred_at": _moment(whole["start"]),
        }
    )


def has_left_its_process(summary: Summary) -> bool:
    """Whether the span by which the request entered a process has ended, with the run inside it."""
    entry, whole = fact(summary, "entry"), _whole_run(summary)
    return bool(entry and entry["start"] <= whole["start"] and whole["end"] <= entry["end"])


def _whole_run(summary: Summary) -> dict[str, Any]:
    """Its start, end and error. A model call that failed and was retried fails nothing."""
    whole: dict[str, Any] = fact(summary, "agent") or (
        fact(summary, "last_model") | {"start": fact(summary, "first_model")["start"]}
    )
    # In LangGraph, the agent's span is one step of the graph.
    chain: dict[str, Any] = fact(summary, "chain")
    if chain and chain["start"] <= whole["start"] and whole["end"] <= chain["end"]:
        return chain | {"error": chain["error"] or whole["error"]}
    return whole


def _moment(nanoseconds: int) -> datetime | None:
    return datetime.fromtimestamp(nanoseconds / 1e9, UTC) if nanoseconds else None
