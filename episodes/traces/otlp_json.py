"""OTLP's JSON encoding.

Protobuf's own JSON reader does not fit: it takes the hex ids for base64 without a word, and is
pure Python.
"""

import base64
import math
from typing import Annotated, Any

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, with_config
from pydantic.alias_generators import to_camel
from pydantic_core import to_json
from typing_extensions import TypedDict

from episodes.traces.report import Report
from episodes.traces.spans import Attributes, Event, Span, hex_id
from myelinate.core.errors import BadField, Refusal
from myelinate.core.json_input import json_read

# Protobuf's JSON allows both spellings of a field's name, and null for an absent field.
_message = with_config(ConfigDict(alias_generator=to_camel, validate_by_name=True))
Nanoseconds = Annotated[int, Field(ge=0, lt=2**64)]


@_message
class _Array(TypedDict, total=False):
    values: "list[_Value] | None"


@_message
class _Map(TypedDict, total=False):
    values: "list[_Pair] | None"


@_message
class _Value(TypedDict, total=False):
    string_value: str | None
    bool_value: bool | None
    int_value: int | None
    double_value: float | None
    array_value: _Array | None
    kvlist_value: _Map | None


@_message
class _Pair(TypedDict, total=False):
    key: str | None
    value: _Value | None


@_message
class _Described(TypedDict, total=False):
    name: str | None
    attributes: list[_Pair] | None


@_message
class _Status(TypedDict, total=False):
    code: int | str | None
    message: str | None


@_message
class _Span(_Described, total=False):
    trace_id: str | None
    span_id: str | None
    parent_span_id: str | None
    flags: int | None
    start_time_unix_nano: Nanoseconds | None
    end_time_unix_nano: Nanoseconds | None
    status: _Status | None
    events: list[_Described] | None


@_message
class _ScopeSpans(TypedDict, total=False):
    spans: list[_Span] | None


@_message
class _ResourceSpans(TypedDict, total=False):
    resource: _Described | None
    scope_spans: list[_ScopeSpans] | None


@_message
class _Export(TypedDict, total=False):
    resource_spans: list[_ResourceSpans] | None


_export = TypeAdapter(_Export)


def spans_read(body: bytes) -> list[Span]:
    try:
        export = _export.validate_python(json_read(body))
    except BadField as error:
        raise _refusal(error.loc, str(error)) from None
    except ValidationError as error:
        first = error.errors()[0]
        raise _refusal(("body", *first["loc"]), first["msg"]) from None
    spans = []
    for group in export.get("resource_spans") or ():
        resource = _attributes((group.get("resource") or {}).get("attributes"))
        for scope in group.get("scope_spans") or ():
            spans += [_span(span, resource) for span in scope.get("spans") or ()]
    return spans


def _refusal(place: tuple[str | int, ...], problem: str) -> Refusal:
    return Refusal(f"{'.'.join(map(str, place))[:300]}: {problem}")


def _span(span: _Span, resource: Attributes) -> Span:
    status = span.get("status") or {}
    return Span(
        trace_id=_id(span.get("trace_id"), 16),
        id=_id(span.get("span_id"), 8),
        has_parent=bool((span.get("parent_span_id") or "").strip("0")),
        flags=span.get("flags") or 0,
        name=span.get("name") or "",
        start=span.get("start_time_unix_nano") or 0,
        end=span.get("end_time_unix_nano") or 0,
        has_error_status=status.get("code") in (2, "2", "STATUS_CODE_ERROR"),
        status_message=status.get("message") or "",
        attributes=_attributes(span.get("attributes")),
        resource=resource,
        events=[
            Event(event.get("name") or "", _attributes(event.get("attributes")))
            for event in span.get("events") or ()
        ],
    )


def _id(text: str | None, size: int) -> str:
    """Hex, as OTLP says, or the base64 that protobuf's JSON writer gives. Their lengths differ."""
    text = text or ""
    try:
        raw = bytes.fromhex(text) if len(text) == 2 * size else base64.b64decode(text)
    except ValueError:
        return ""
    return hex_id(raw, size)


def _attributes(pairs: list[_Pair] | None) -> Attributes:
    return {pair.get("key") or "": _value(pair.get("value") or {}) for pair in pairs or ()}


def _value(value: _Value) -> Any:
    if (array := value.get("array_value")) is not None:
        return [_value(item) for item in array.get("values") or ()]
    if (pairs := value.get("kvlist_value")) is not None:
        return _attributes(pairs.get("values"))
    scalar = next((each for each in value.values() if each is not None), None)
    return None if isinstance(scalar, float) and not math.isfinite(scalar) else scalar


def reply(report: Report) -> bytes:
    partial = {"rejectedSpans": str(report.rejected), "errorMessage": report.message}
    return to_json(
        {"partialSuccess": partial if report.message else {}, "episode_ids": report.episode_ids}
    )


def failure(message: str) -> bytes:
    """A `google.rpc.Status`, with the `detail` that every other route gives."""
    return to_json({"message": message, "detail": message})
