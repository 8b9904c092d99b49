"""Reads messages as agents have them: plain, or in OpenAI's or Anthropic's shape."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from episodes.instructions import without_echo

Messages = Sequence[Mapping[str, Any]]

_USER_ROLES = ("user", "human")


def _blocks(value: Any) -> list[dict[str, Any]]:
    return [block for block in value if isinstance(block, dict)] if isinstance(value, list) else []


def as_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False)


def content_text(content: Any) -> str:
    """The words of a message or a tool's result, without calls, results, images or thinking."""
    if not isinstance(content, list):
        return as_text(content) or ""
    parts = (part.get("text") if isinstance(part, dict) else part for part in content)
    return "\n".join(part for part in parts if isinstance(part, str))


def message_text(message: Mapping[str, Any]) -> str:
    return content_text(message.get("content") or message.get("parts"))


def first_request(messages: Messages) -> str:
    for message in messages:
        is_user = message["role"].lower() in _USER_ROLES
        if is_user and (text := without_echo(message_text(message))):
            return text
    return ""


def calls_of(messages: Messages, given: Sequence[Mapping[str, Any]] = ()) -> list[dict[str, Any]]:
    """The calls that were sent as such, or else those in the messages, each with its result."""
    if given:
        return [
            _call(c["name"], c.get("arguments"), c.get("result"), c.get("error")) for c in given
        ]
    return [call for _, calls in turns_of(messages) for call in calls]


def turns_of(messages: Messages) -> list[tuple[Mapping[str, Any], list[dict[str, Any]]]]:
    """Each message with the calls that it makes, without the messages that only answer one."""
    turns: list[tuple[Mapping[str, Any], list[dict[str, Any]]]] = []
    unanswered: dict[str, list[dict[str, Any]]] = {}
    for message in messages:
        is_reply = message["role"] in ("tool", "function")
        if not is_reply and len(message) == 2 and isinstance(message.get("content"), str):
            turns.append((message, []))  # Plain text, as most are.
            continue
        answered = False
        for call_id, result, is_error in _results(message):
            if waiting := unanswered.get(call_id):
                call, answered = waiting.pop(0), True
                call["result"], call["error"] = result, (result or "error") if is_error else None
        calls = []
        for call_id, name, arguments in _requests(message):
            calls.append(_call(name, arguments))
            unanswered.setdefault(call_id, []).append(calls[-1])
        if calls or not answered or (not is_reply and content_text(message.get("content"))):
            turns.append((message, calls))
    return turns


def _call(name: Any, arguments: Any, result: Any = None, error: Any = None) -> dict[str, Any]:
    return {
        "name": as_text(name) or "",
        "arguments": as_text(arguments),
        "result": as_text(result),
        "error": error,
    }


def _requests(message: Mapping[str, Any]) -> Iterator[tuple[str, Any, Any]]:
    for call in _blocks(message.get("tool_calls")):
        function = call["function"] if isinstance(call.get("function"), dict) else call
        yield str(call.get("id")), function.get("name"), function.get("arguments", call.get("args"))
    for call in _blocks([message.get("function_call")]):
        yield str(call.get("name")), call.get("name"), call.get("arguments")
    for block in _blocks(message.get("content")):
        if str(block.get("type")).endswith("tool_use"):
            yield str(block.get("id")), block.get("name"), block.get("input")


def _results(message: Mapping[str, Any]) -> Iterator[tuple[str, str, bool]]:
    content = message.get("content")
    if message["role"] == "tool":
        yield str(message.get("tool_call_id")), _result_text(content), False
    elif message["role"] == "function":
        yield str(message.get("name")), _result_text(content), False
    for block in _blocks(content):
        if str(block.get("type")).endswith("tool_result"):
            result = _result_text(block.get("content"))
            yield str(block.get("tool_use_id")), result, bool(block.get("is_error"))


def _result_text(content: Any) -> str:
    return content_text(content) or (as_text(content) or "" if content else "")
