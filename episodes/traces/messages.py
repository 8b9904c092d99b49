"""Reads a span's messages in any convention, and gives them in a shape of `episodes.transcript`."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, Literal

from episodes.traces.spans import Attributes, Event, Span
from episodes.transcript import as_text, content_text
from myelinate.core.errors import BadField
from myelinate.core.json_input import json_read

Message = dict[str, Any]
Side = Literal["input", "output"]

_USUAL_ROLE = {"input": "user", "output": "assistant"}
_ROLES = {"human": "user", "ai": "assistant", "model": "assistant", "developer": "system"}
_EARLY_NAMES = {"input": "gen_ai.prompt", "output": "gen_ai.completion"}
_VALUES = {"input": ("input.value",), "output": ("output.value", "final_result")}
_MESSAGE_EVENTS = {f"gen_ai.{role}.message": role for role in ("user", "assistant", "tool")}
_BLOCK_KEYS = {"text", "type", "toolUse", "toolResult"}
_FLAT_MESSAGE = re.compile(r"llm\.(input|output)_messages\.(\d{1,9})\.message\.(.+)")
_FLAT_PART = re.compile(r"(contents|tool_calls)\.(\d{1,9})\.(?:.*\.)?(\w+)")


def parsed(value: Any) -> Any:
    """The list or object that a text holds as JSON, or else the value as it is."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        try:
            return json_read(value)
        except BadField:
            return value
    return value


def messages_of(span: Span, side: Side) -> list[Message]:
    """What went into the span, or came out of it."""
    found = _listed(span, side) or _from_events(span.events, side)
    if not found:
        value = parsed(span.text(*_VALUES[side]))
        if span.role == "model":
            # An SDK keeps 128 attributes of a span, so a long chat's flattened form has gaps.
            found = max(_flattened(span.attributes, side), _unwrapped(value), key=len)
        # A model's JSON that was cut short is still raw JSON.
        if not found and value and isinstance(value, str) and not value.startswith('{"'):
            found = [{"content": value}]
    return [each for message in found for each in _plain(message, _USUAL_ROLE[side])]


def is_garbled(span: Span, side: Side) -> bool:
    value = parsed(span.attributes.get(f"gen_ai.{side}.messages"))
    return isinstance(value, str) and bool(value)


def last_resort(span: Span, side: Side) -> list[Message]:
    """What an agent's span gives when no model's span says more.

    LangChain's instrumentation flattens only the first message of a chat on such a span.
    """
    text = span.text(*_VALUES[side])
    found = _unwrapped(parsed(text)) or _flattened(span.attributes, side) or [{"content": text}]
    messages = [each for message in found for each in _plain(message, _USUAL_ROLE[side])]
    return messages if side == "input" else messages[-1:]


def _objects(value: Any) -> list[Message]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _listed(span: Span, side: Side) -> list[Message]:
    for attributes in (span.attributes, *(event.attributes for event in span.events)):
        for name in (f"gen_ai.{side}.messages", _EARLY_NAMES[side]):
            value = parsed(attributes.get(name))
            items = [parsed(item) for item in value] if isinstance(value, list) else [value]
            if messages := _objects(items):
                return messages
    return []


def _from_events(events: list[Event], side: Side) -> list[Message]:
    messages = []
    for name, attributes in events:
        role = _MESSAGE_EVENTS.get(name) if side == "input" else name == "gen_ai.choice" and "ai"
        if not role:
            continue
        body = parsed(attributes.get("gen_ai.event.content"))
        fields = body if isinstance(body, dict) else {"content": body} | attributes
        if (given := fields.get("message")) is not None:
            inner = parsed(given)
            is_message = isinstance(inner, dict) and inner.keys() & {"content", "tool_calls"}
            fields = inner if is_message else {"content": given}
        blocks = _objects(parsed(fields.get("content")))
        is_blocks = blocks and all(block.keys() & _BLOCK_KEYS for block in blocks)
        messages.append(
            {
                "role": role,
                "content": blocks if is_blocks else fields.get("content"),
                "tool_calls": parsed(fields.get("tool_calls")),
                "tool_call_id": fields.get("id"),
            }
        )
    return messages


def _flattened(attributes: Attributes, side: Side) -> list[Message]:
    """OpenInference's `llm.input_messages.0.message.role` and the like."""
    messages: defaultdict[int, Message] = defaultdict(dict)
    parts: defaultdict[tuple[int, str, int], dict[str, Any]] = defaultdict(dict)
    for name, value in attributes.items():
        if (flat := _FLAT_MESSAGE.fullmatch(name)) and flat[1] == side:
            message = messages[int(flat[2])]
            if part := _FLAT_PART.fullmatch(flat[3]):
                parts[int(flat[2]), part[1], int(part[2])][part[3]] = value
            elif flat[3] in ("role", "content", "tool_call_id"):
                message[flat[3]] = value
    for (position, kind, _), fields in sorted(parts.items(), key=lambda item: item[0]):
        messages[position].setdefault(kind, []).append(fields)
    for message in messages.values():
        texts = [p for p in message.pop("contents", ()) if p.get("type", "text") == "text"]
        message.setdefault("content", texts)
    return [messages[position] for position in sorted(messages)]


def _unwrapped(value: Any) -> list[Message]:
    """The messages in the JSON of a request, a completion or a graph's state."""
    if isinstance(value, dict):
        if choices := _objects(value.get("choices")):
            return _objects([choices[0].get("message") or {"content": choices[0].get("text")}])
        value = [value] if "role" in value else value.get("messages", value.get("output"))
    messages = [_from_langchain(item) for item in _objects(value)]
    return [message for message in messages if "role" in message]


def _from_langchain(item: Message) -> Message:
    data = item.get("data")
    return data | {"role": item.get("type")} if isinstance(data, dict) else item


def tool_result(span: Span) -> str | None:
    result = span.text("gen_ai.tool.call.result", "output.value")
    if result.startswith('{"type": "tool"') and isinstance(message := parsed(result), dict):
        return content_text(_from_langchain(message).get("content")) or result
    return result or None


def _plain(message: Message, usual_role: str) -> Iterator[Message]:
    role = (as_text(message.get("role")) or usual_role).lower()
    role = _ROLES.get(role, role)
    if "parts" not in message:
        yield message | {"role": role}
        return
    texts, calls = [], []
    for part in _objects(message["parts"]):
        match part.get("type", "text"):
            case "text":
                texts.append(as_text(part.get("content", part.get("text"))))
            case "tool_call":
                calls.append(part)
            case "tool_call_response":
                result = as_text(part.get("response", part.get("result")))
                yield {"role": "tool", "tool_call_id": part.get("id"), "content": result}
    yield {"role": role, "content": texts, "tool_calls": calls}
