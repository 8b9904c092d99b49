"""Encodings, replies, refusals and credentials."""

import json

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from google.protobuf.json_format import MessageToJson
from google.rpc.status_pb2 import Status
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from episodes.traces.models import Trace
from tests.support.api import Caller
from tests.traces.support import (
    PROTOBUF,
    agent_span,
    as_json,
    export_of,
    model_span,
    new_trace,
    post,
    recorded,
    send,
    span,
    tool_span,
)

PATHS = ["/v1/traces", "/otlp/v1/traces"]


def test_one_trace_in_every_encoding_is_one_episode(reviewer):
    export = export_of([agent_span(more={"myelinate.outcome": "success"}), tool_span()])
    binary = post(reviewer, export.SerializeToString(), PROTOBUF, "/otlp/v1/traces")
    assert (binary.status_code, binary["Content-Type"], binary.content) == (200, PROTOBUF, b"")
    [episode] = reviewer.export()
    snake_case = MessageToJson(export, preserving_proto_field_name=True)
    for body in (
        as_json(export),
        as_json(export, str.upper),
        "\ufeff" + as_json(export),
        snake_case,
    ):
        reply = post(reviewer, body, "Application/JSON; charset=utf-8").json()
        assert reply == {"partialSuccess": {}, "episode_ids": [episode["episode_id"]]}
    assert reviewer.export() == [episode]
    assert (episode["reward"], len(episode["tool_calls"])) == (1, 1)


def test_an_empty_export_succeeds(agent):
    assert post(agent, b"", PROTOBUF).status_code == 200
    assert post(agent, "{}").json() == {"partialSuccess": {}, "episode_ids": []}


def test_bad_spans_are_a_partial_success(reviewer):
    spans = [
        agent_span(),
        agent_span(trace="00" * 16),
        agent_span(more={"user.id": "a" * 600}, trace=new_trace()),
    ]
    body = post(reviewer, export_of(spans).SerializeToString(), PROTOBUF).content
    partial = ExportTraceServiceResponse.FromString(body).partial_success
    assert partial.rejected_spans == 2
    assert "trace id" in partial.error_message and "user.id" in partial.error_message
    assert send(reviewer, *spans)["partialSuccess"]["rejectedSpans"] == "2"
    assert len(reviewer.export()) == 1


def test_an_unknown_verdict_is_a_warning_that_names_the_values(reviewer):
    wrong = {"myelinate.outcome": "failed", "myelinate.verification.passed": "maybe"}
    partial = send(reviewer, agent_span(more=wrong))["partialSuccess"]
    assert partial["rejectedSpans"] == "0"
    assert "success, failure, partial" in partial["errorMessage"]
    assert "true or false" in partial["errorMessage"]
    assert reviewer.export()[0]["reward"] is None


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ("{", "Invalid JSON"),
        ("[]", "body"),
        ("[" * 50_000, "nested"),
        ('{"resourceSpans": [{"scopeSpans": [{"spans": [{"name": 3}]}]}]}', "spans.0.name"),
        ('{"resourceSpans": [{"scopeSpans": [{"spans": [{"endTimeUnixNano": -1}]}]}]}', "endTime"),
    ],
    ids=range(5),
)
def test_bad_json_is_a_400_that_names_the_place(agent, body, named):
    response = post(agent, body)
    assert response.status_code == 400
    assert named in response.json()["message"] == response.json()["detail"]


def test_other_refusals(agent):
    corrupt = post(agent, b"\xff\xff\xff", PROTOBUF)
    assert (corrupt.status_code, corrupt["Content-Type"]) == (400, PROTOBUF)
    assert "protobuf" in Status.FromString(corrupt.content).message
    assert post(agent, "{}", "text/plain").status_code == 415
    assert "X-Agent-Id" in send(agent, agent_span(), expect=400, **{"X-Agent-Id": "*"})["detail"]
    wrong_method = Client().get("/v1/traces")
    assert (wrong_method.status_code, wrong_method["Allow"]) == (405, "POST")


def test_unstorable_text_is_cleaned_and_kept(reviewer):
    spans = [agent_span("ab\0cd", "HALF"), tool_span(result="x\0", arguments={"n": float("nan")})]
    post(reviewer, as_json(export_of(spans)).replace("HALF", "\\ud83d"))
    for each in spans:
        each.trace_id = b"another-trace-id"
    post(reviewer, export_of(spans).SerializeToString(), PROTOBUF)
    from_json, from_binary = reviewer.export()
    assert from_json["messages"][1]["content"] == "\ufffd"
    for episode in (from_json, from_binary):
        assert (episode["task"], episode["tool_calls"][0]["result"]) == ("ab\ufffdcd", "x\ufffd")


_KEYS = ["role", "content", "parts", "type", "text", "id", "name", "tool_calls", "function"]
_KEYS += ["messages", "choices", "message", "data", "output", "response"]
_WORDS = st.sampled_from(
    ["user", "tool", "text", "tool_call", "tool_call_response", "tool_use", ""]
)
_DATA = st.recursive(
    _WORDS | st.integers(-1, 2**62) | st.booleans() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(_KEYS), inner),
    max_leaves=12,
)
_NAMES = ["gen_ai.input.messages", "gen_ai.output.messages", "input.value", "output.value"]
_NAMES += ["gen_ai.agent.name", "myelinate.outcome", "gen_ai.event.content", "message", "content"]
_NAMES += ["gen_ai.tool.name", "user.id", "myelinate.verification.passed", "exception.message"]
_NAMES += [f"llm.input_messages.0.message.{end}" for end in ("role", "content", "contents.0.type")]
_ATTRIBUTES = st.dictionaries(st.sampled_from(_NAMES), _DATA | _DATA.map(json.dumps), max_size=4)


@settings(max_examples=50, suppress_health_check=list(HealthCheck))
@given(_ATTRIBUTES, _ATTRIBUTES)
def test_no_shape_of_attribute_breaks_an_export(agent, attributes, fields):
    events = [(name, fields) for name in ("gen_ai.user.message", "gen_ai.choice", "exception")]
    trace = new_trace()
    spans = [
        span(attributes | {"gen_ai.operation.name": kind}, events=events * many, trace=trace)
        for kind, many in (("invoke_agent", 0), ("chat", 0), ("chat", 1), ("execute_tool", 1))
    ]
    reply = send(agent, *spans, resource=fields)
    assert reply["episode_ids"] or "An id cannot" in json.dumps(reply) or "256" in json.dumps(reply)


@pytest.mark.parametrize("path", PATHS)
def test_credentials_and_scopes(db, path):
    body = as_json(export_of([agent_span()]))
    nobody = Client().post(path, body, content_type="application/json")
    assert (nobody.status_code, nobody["WWW-Authenticate"]) == (401, "Bearer")
    for scope in ("review", "admin"):
        assert post(Caller(scope), body, path=path).status_code == 403
    assert post(Caller("learn", agent_ids=["billing"]), body, path=path).status_code == 403
    assert not Trace.all_tenants.exists()
    assert post(Caller("learn", agent_ids=["default"]), body, path=path).json()["episode_ids"]


def test_another_tenant_has_its_own_trace_of_that_id(reviewer, outsider):
    ours = recorded(reviewer, agent_span("Ours"))
    theirs = recorded(outsider, agent_span("Theirs", at=(-5, 200)), tool_span())
    assert (theirs["task"], theirs["episode_id"] != ours["episode_id"]) == ("Theirs", True)
    assert reviewer.get(f"/v1/episodes/{ours['episode_id']}") == ours


def test_a_bound_key_cannot_change_or_take_another_agents_trace(reviewer):
    ours = recorded(reviewer, agent_span(more={"gen_ai.agent.name": "support"}))
    billing = Caller("learn", agent_ids=["billing"])
    send(billing, tool_span(), expect=403)
    send(billing, agent_span(more={"myelinate.agent_id": "billing"}), expect=403)
    own = agent_span(more={"gen_ai.agent.name": "billing"}, trace=new_trace())
    mixed = send(billing, tool_span(), own)
    assert (mixed["partialSuccess"]["rejectedSpans"], len(mixed["episode_ids"])) == ("1", 1)
    assert reviewer.get(f"/v1/episodes/{ours['episode_id']}") == ours


def test_spans_held_from_a_bound_key_never_reach_another_agent(reviewer):
    send(Caller("learn", agent_ids=["billing"]), tool_span())
    send(reviewer, agent_span(more={"gen_ai.agent.name": "support"}), expect=403)
    assert reviewer.export("support") == []


def test_a_bound_keys_children_wait_for_the_root_that_names_its_agent(reviewer):
    support = Caller("learn", agent_ids=["support"])
    assert send(support, model_span("Refund it")) == {"partialSuccess": {}, "episode_ids": []}
    send(support, agent_span(None, None, {"gen_ai.agent.name": "support"}))
    assert [episode["task"] for episode in reviewer.export("support")] == ["Refund it"]


def test_queries_do_not_grow_with_the_traces(reviewer, configure):
    configure(curate_every_n_episodes=0, reflect_every_n_episodes=0)
    reviewer.author("refunds", "How to refund an order", "Check the order's total first.")

    def queries(count):
        traces = [(new_trace(), reviewer.recall("refund an order")) for _ in range(count)]
        verdicts = [
            {"myelinate.recall_id": recall["recall_id"], "myelinate.outcome": "partial"}
            for _, recall in traces
        ]
        children = [model_span(trace=trace) for trace, _ in traces]
        roots = [agent_span(more=v, trace=t) for (t, _), v in zip(traces, verdicts, strict=True)]
        with CaptureQueriesContext(connection) as captured:
            send(reviewer, *children)
            send(reviewer, *roots)
        return len(captured)

    assert queries(5) == queries(25)
