"""What a trace's spans say, in a form that is the same in whatever order they arrive.

Each fact is kept with the rank of the span that gave it, and the lowest rank wins. So merging is
commutative and idempotent, and of a hundred model calls, each with the whole chat, two are kept.
Text is redacted here, since a summary is stored.
"""

from collections.abc import Iterator, Sequence
from typing import Any, TypedDict

from pydantic import TypeAdapter, ValidationError

from episodes.instructions import without_echo
from episodes.models import Episode
from episodes.recall import OUTCOMES_TASK_CHARS
from episodes.traces.messages import Message, is_garbled, last_resort, messages_of, tool_result
from episodes.traces.report import Report
from episodes.traces.spans import Span
from episodes.transcript import calls_of, content_text
from myelinate.core.config import config
from myelinate.core.errors import Refusal
from myelinate.core.fields import CallerId
from myelinate.core.masking import masked, masked_json

MAX_TOOL_SPANS = 500
MAX_SKILLS = 100

Ranked = list[Any]
"""[rank, value]. A rank is a list, which JSON keeps."""


class Summary(TypedDict):
    facts: dict[str, Ranked]
    tools: dict[str, Ranked]
    """By span id."""
    skills: list[str]
    is_whole: bool
    """Whether the outermost span, which ends last, has arrived."""
    agent_ids: list[str] | None
    """The agents that all of its senders may act for. None for any."""


# Of each fact's attributes, an earlier one wins.
_LABELS = {
    "agent_id": ("myelinate.agent_id",),
    "agent_name": ("gen_ai.agent.name", "agent.name"),
    "user_id": ("myelinate.user_id", "user.id"),
    "session_id": ("myelinate.session_id", "gen_ai.conversation.id", "session.id"),
    "recall_id": ("myelinate.recall_id",),
    "framework": ("gen_ai.provider.name", "telemetry.sdk.name"),
}
# These are prose, not ids: a role that was written in YAML ends in a line break.
_NAMES, _MAX_NAME_CHARS = ("agent_name", "framework"), 256
_OUTCOME = "myelinate.outcome"
_OUTCOMES = Episode.Outcome.values
_PASSED = "myelinate.verification.passed"
_DETAILS = "myelinate.verification.details"
_SKILL = "gen_ai.skill.name"
_OF_INTEREST = {_OUTCOME, _PASSED, _SKILL}.union(*_LABELS.values())
_TRUTH = dict.fromkeys(("true", "1", "yes"), True) | dict.fromkeys(("false", "0", "no"), False)
_HEADER_RANK = [len(_LABELS["agent_id"])]
# A resource's attributes are copied into each of its traces, so none may be long.
_MAX_SHARED_CHARS = 2000
_SCALARS = (str, int, float)
_caller_id = TypeAdapter(CallerId)


def is_of_interest(span: Span) -> bool:
    return bool(span.role) or not _OF_INTEREST.isdisjoint(span.attributes)


def summary_of(
    spans: Sequence[Span], *, agent_id: str, agent_ids: list[str] | None, report: Report
) -> Summary:
    """Of one trace's spans in one export. `agent_id` is the header's. Refuses a bad id."""
    telling = [span for span in spans if is_of_interest(span)]
    facts = _transcripts(telling, report)
    if agent_id and telling:
        facts["agent_id"] = [_HEADER_RANK, agent_id]
    for span in telling:
        for name, fact in (*_labels(span), *_verdicts(span, report)):
            _offer(facts, name, fact)
    for span in spans:
        if span.is_entry:
            _offer(facts, "entry", [_outermost(span), {"start": span.start, "end": span.end}])
    return Summary(
        facts=facts,
        tools={s.id: [[s.start, s.id], _kept(_call(s))] for s in telling if s.role == "tool"},
        skills=sorted({_checked(_SKILL, s.text(_SKILL)) for s in telling} - {""}),
        is_whole=not all(span.has_parent for span in spans),
        agent_ids=agent_ids,
    )


def merged(known: Summary | None, new: Summary, report: Report) -> Summary:
    """Tool spans beyond the limits are rejected. What was accepted before always stays."""
    known = known or Summary(facts={}, tools={}, skills=[], is_whole=False, agent_ids=None)
    facts, tools = dict(known["facts"]), dict(known["tools"])
    for name, fact in new["facts"].items():
        _offer(facts, name, fact)
    room = config().max_request_bytes - sum(map(_size, tools.values()))
    for span_id, tool in sorted(new["tools"].items(), key=lambda item: item[1][0]):
        if span_id in tools:
            continue
        if len(tools) < MAX_TOOL_SPANS and _size(tool) <= room:
            tools[span_id], room = tool, room - _size(tool)
        else:
            limits = f"{MAX_TOOL_SPANS} tool spans and {config().max_request_bytes} characters"
            report.note(f"a trace holds at most {limits} in them", rejected=1)
    skills = sorted({*known["skills"], *new["skills"]})
    if len(skills) > MAX_SKILLS:
        report.note(f"{_SKILL}: at most {MAX_SKILLS} skills of a trace are credited")
    bounds = [set(each["agent_ids"]) for each in (known, new) if each["agent_ids"] is not None]
    return Summary(
        facts=facts,
        tools=tools,
        skills=skills[:MAX_SKILLS],
        is_whole=known["is_whole"] or new["is_whole"],
        agent_ids=sorted(set.intersection(*bounds)) if bounds else None,
    )


def fact(summary: Summary, name: str) -> Any:
    return summary["facts"].get(name, (None, None))[1]


def _offer(facts: dict[str, Ranked], name: str, offered: Ranked) -> None:
    if name not in facts or offered[0] < facts[name][0]:
        facts[name] = offered


def _size(tool: Ranked) -> int:
    return sum(len(text or "") for text in tool[1].values())


def _outermost(span: Span) -> list[Any]:
    return [span.has_parent, span.start, span.role != "agent", -span.end, span.id]


def _latest(span: Span) -> list[Any]:
    return [span.has_parent, -span.end, span.role != "agent", span.start, span.id]


def _found(span: Span, name: str) -> tuple[str, bool]:
    """An attribute's text, and whether it is the resource's."""
    if name in span.attributes:
        return span.text(name), False
    shared = span.resource.get(name)
    return str(shared)[:_MAX_SHARED_CHARS] if isinstance(shared, _SCALARS) else "", True


def _checked(name: str, text: str) -> str:
    try:
        return text and _caller_id.validate_python(text)
    except ValidationError as error:
        raise Refusal(f"{name}: {error.errors()[0]['msg']}") from None


def _labels(span: Span) -> Iterator[tuple[str, Ranked]]:
    for label, names in _LABELS.items():
        for position, name in enumerate(names):
            if name in span.attributes or name in span.resource:
                text, is_shared = _found(span, name)
                if text.strip():
                    kept = text[:_MAX_NAME_CHARS] if label in _NAMES else _checked(name, text)
                    yield label, [[position, is_shared, *_outermost(span)], kept]


def _verdicts(span: Span, report: Report) -> Iterator[tuple[str, Ranked]]:
    outcome, is_shared = _found(span, _OUTCOME)
    if outcome.lower() in _OUTCOMES:
        yield "outcome", [[is_shared, *_latest(span)], outcome.lower()]
    elif outcome:
        report.note(f"{_OUTCOME} was ignored: send one of {', '.join(_OUTCOMES)}")
    passed, is_shared = _found(span, _PASSED)
    if passed.lower() in _TRUTH:
        details = masked(_found(span, _DETAILS)[0]) or None
        verdict = {"passed": _TRUTH[passed.lower()], "details": details, "source": "otel"}
        yield "verification", [[is_shared, *_latest(span)], verdict]
    elif passed:
        report.note(f"{_PASSED} was ignored: send true or false")


def _transcripts(spans: Sequence[Span], report: Report) -> dict[str, Ranked]:
    facts: dict[str, Ranked] = {}
    for name, role, rank, read in (
        ("agent", "agent", _outermost, _agent),
        ("chain", "chain", _outermost, lambda span: {}),
        ("first_model", "model", _outermost, _first_model),
        ("last_model", "model", _latest, _last_model),
    ):
        if span := min((s for s in spans if s.role == role), key=rank, default=None):
            timed = {"start": span.start, "end": span.end, "error": masked(span.error)}
            said = read(span)
            facts[name] = [rank(span), timed | said]
            for side in ("input", "output"):
                if said.get(side) == [] and is_garbled(span, side):
                    report.note(f"gen_ai.{side}.messages was ignored: it is cut short, or not JSON")
    return facts


def _agent(span: Span) -> dict[str, Any]:
    asked, answered = messages_of(span, "input"), messages_of(span, "output")
    return {
        "input": _question(asked),
        "output": _answer(answered),
        "other_input": [] if asked else _question(last_resort(span, "input")),
        "other_output": [] if answered else _answer(last_resort(span, "output")),
        "calls": _calls(asked, answered),
    }


def _first_model(span: Span) -> dict[str, Any]:
    return {"input": _question(messages_of(span, "input"))}


def _last_model(span: Span) -> dict[str, Any]:
    answered = messages_of(span, "output")
    return {"output": _answer(answered), "calls": _calls(messages_of(span, "input"), answered)}


def _words(messages: Sequence[Message]) -> list[Message]:
    return [
        {"role": message["role"], "content": masked(text)}
        for message in messages
        if message["role"] in ("user", "assistant")
        and (text := content_text(message.get("content")))
    ]


def _turn_start(messages: Sequence[Message]) -> int:
    """The position of the latest thing that the user said, or -1. What precedes it is history."""
    for position in reversed(range(len(messages))):
        message = messages[position]
        if message["role"] == "user" and without_echo(content_text(message.get("content"))):
            return position
    return -1


def task_of(messages: Sequence[Message]) -> str:
    position = _turn_start(messages)
    return without_echo(content_text(messages[position]["content"])) if position >= 0 else ""


def _question(messages: Sequence[Message]) -> list[Message]:
    if config().capture_mode == "full":
        return _words(messages)
    task = masked(task_of(messages))[:OUTCOMES_TASK_CHARS]
    return _words([{"role": "user", "content": task}])


def _answer(messages: Sequence[Message]) -> list[Message]:
    return _words(messages) if config().capture_mode == "full" else []


def _calls(asked: list[Message], answered: list[Message]) -> list[dict[str, Any]]:
    return [_kept(call) for call in calls_of(asked[_turn_start(asked) + 1 :] + answered)]


def _call(span: Span) -> dict[str, Any]:
    return {
        "name": span.text("gen_ai.tool.name", "tool.name") or span.name,
        "arguments": span.text("gen_ai.tool.call.arguments", "input.value") or None,
        "result": tool_result(span),
        "error": span.error or None,
    }


def _kept(call: dict[str, Any]) -> dict[str, Any]:
    if config().capture_mode == "outcomes":
        # Instrumentation often gives a failed tool's result as its error.
        call = {"name": call["name"], "error": call["error"] and "error"}
    return dict(masked_json(call))
