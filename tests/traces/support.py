"""Spans written briefly, and sent in either encoding."""

import base64
import json
import secrets

from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

TRACE = "5b8efff798038103d269b633813fc60c"
PROTOBUF = "application/x-protobuf"
START = 1_790_000_000 * 10**9


def _value(value):
    if isinstance(value, list):
        return AnyValue(array_value={"values": map(_value, value)})
    if isinstance(value, dict):
        return AnyValue(kvlist_value={"values": _pairs(value)})
    kind = {str: "string", bool: "bool", int: "int", float: "double"}[type(value)]
    return AnyValue(**{f"{kind}_value": value})


def _pairs(attributes):
    return [KeyValue(key=key, value=_value(value)) for key, value in attributes.items()]


def span(attributes=(), *, at=(0, 100), child=False, error=None, events=(), trace=TRACE, name="x"):
    """`at` is its start and end in milliseconds."""
    return Span(
        trace_id=bytes.fromhex(trace),
        span_id=secrets.token_bytes(8),
        parent_span_id=b"parent-1" if child else b"",
        name=name,
        start_time_unix_nano=START + at[0] * 10**6,
        end_time_unix_nano=START + at[1] * 10**6,
        attributes=_pairs(dict(attributes)),
        events=[Span.Event(name=kind, attributes=_pairs(fields)) for kind, fields in events],
        status=error and Status(code=Status.STATUS_CODE_ERROR, message=error),
    )


def entered(attributes=(), **options):
    """A span whose parent is in another process."""
    made = span(attributes, child=True, **options)
    made.flags = 0x300
    return made


def said(*turns):
    """GenAI messages, from (role, text) pairs."""
    return json.dumps([{"role": r, "parts": [{"type": "text", "content": t}]} for r, t in turns])


def _talking(operation, question, answer):
    attributes = {"gen_ai.operation.name": operation}
    if question:
        attributes["gen_ai.input.messages"] = said(("user", question))
    if answer:
        attributes["gen_ai.output.messages"] = said(("assistant", answer))
    return attributes


def agent_span(question="Refund order 17", answer="Done.", more=(), **options):
    return span(_talking("invoke_agent", question, answer) | dict(more), **options)


def model_span(question="A prompt", answer="A step.", more=(), *, at=(10, 20), **options):
    attributes = _talking("chat", question, answer) | dict(more)
    return span(attributes, at=at, **{"child": True} | options)


def tool_span(name="refund", arguments='{"order": 17}', result="ok", more=(), **options):
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": name,
        "gen_ai.tool.call.arguments": arguments,
        "gen_ai.tool.call.result": result,
    }
    return span(attributes | dict(more), **{"at": (30, 40), "child": True} | options)


def export_of(spans, resource=()):
    group = {"resource": {"attributes": _pairs(dict(resource))}, "scope_spans": [{"spans": spans}]}
    return ExportTraceServiceRequest(resource_spans=[group])


def as_json(export, spell=str.lower):
    data = MessageToDict(export, use_integers_for_enums=True)
    for each in data["resourceSpans"][0]["scopeSpans"][0].get("spans", ()):
        for name in {"traceId", "spanId", "parentSpanId"} & each.keys():
            each[name] = spell(base64.b64decode(each[name]).hex())
    return json.dumps(data)


def post(caller, body, content_type="application/json", path="/v1/traces", **headers):
    from tests.support.api import _thread  # The benchmarks use this module without Django.

    headers = {"Authorization": f"Bearer {caller.key}", **headers}
    return _thread.client.generic("POST", path, body, CONTENT_TYPE=content_type, headers=headers)


def send(caller, *spans, resource=(), expect=200, **headers):
    response = post(caller, as_json(export_of(spans, resource)), **headers)
    assert response.status_code == expect, response.content
    return response.json()


def recorded(reviewer, *spans, **options):
    """The one episode that the spans make."""
    [episode_id] = send(reviewer, *spans, **options)["episode_ids"]
    return reviewer.get(f"/v1/episodes/{episode_id}")


def new_trace():
    return secrets.token_hex(16)
