"""The conventions: which attribute or event gives what."""

import json

import pytest

from tests.traces.support import (
    TRACE,
    agent_span,
    model_span,
    new_trace,
    recorded,
    said,
    send,
    span,
    tool_span,
)

CHAT = [("user", "Hello"), ("assistant", "How can I help?"), ("user", "Where is order 17?")]
ANSWER = "On its way."
TRANSCRIPT = [{"role": r, "content": t} for r, t in [*CHAT, ("assistant", ANSWER)]]
PROMPT = [("system", "Be brief."), *CHAT]
PLAIN = [{"role": role, "content": text} for role, text in PROMPT]
COMPLETION = json.dumps({"id": "c1", "choices": [{"message": TRANSCRIPT[-1]}], "usage": {}})
LISTED = {
    "gen_ai.input.messages": said(*PROMPT),
    "gen_ai.output.messages": said(("assistant", ANSWER)),
}
FLAT = {
    f"llm.input_messages.{position * 4}.message.{name}": value
    for position, message in enumerate(PLAIN)
    for name, value in message.items()
}
OUT = "llm.output_messages.0.message"

SHAPES = {
    "json attributes": (LISTED, []),
    "structured attributes": ({name: json.loads(text) for name, text in LISTED.items()}, []),
    "role and content": (
        {"gen_ai.input.messages": json.dumps(PLAIN), "gen_ai.output.messages": TRANSCRIPT[-1:]},
        [],
    ),
    "details event": ({}, [("gen_ai.client.inference.operation.details", LISTED)]),
    "an event a message": (
        {},
        [(f"gen_ai.{role}.message", {"content": text}) for role, text in PROMPT]
        + [("gen_ai.choice", {"message": json.dumps({"content": ANSWER})})],
    ),
    "events with blocks": (
        {},
        [(f"gen_ai.{role}.message", {"content": json.dumps([{"text": t}])}) for role, t in PROMPT]
        + [("gen_ai.choice", {"message": json.dumps([{"text": ANSWER}])})],
    ),
    "events with a body": (
        {},
        [(f"gen_ai.{m['role']}.message", {"gen_ai.event.content": json.dumps(m)}) for m in PLAIN]
        + [("gen_ai.choice", {"gen_ai.event.content": json.dumps({"message": TRANSCRIPT[-1]})})],
    ),
    "early events": (
        {},
        [
            ("gen_ai.content.prompt", {"gen_ai.prompt": json.dumps(PLAIN)}),
            ("gen_ai.content.completion", {"gen_ai.completion": json.dumps(TRANSCRIPT[-1:])}),
        ],
    ),
    "flattened": (
        FLAT | {f"{OUT}.role": "assistant", f"{OUT}.content": ANSWER, "output.value": '{"a": 1}'},
        [],
    ),
    "flattened parts": (
        FLAT
        | {
            f"{OUT}.contents.0.message_content.type": "reasoning",
            f"{OUT}.contents.0.message_content.text": "Let me think.",
            f"{OUT}.contents.1.message_content.text": ANSWER,
        },
        [],
    ),
    "flattened with gaps": (
        dict(list(FLAT.items())[:4])
        | {"input.value": json.dumps({"messages": PLAIN}), "output.value": COMPLETION},
        [],
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_same_transcript_and_this_turns_task(reviewer, shape):
    attributes, events = SHAPES[shape]
    episode = recorded(
        reviewer, span({"openinference.span.kind": "LLM"} | attributes, events=events)
    )
    assert (episode["messages"], episode["task"]) == (TRANSCRIPT, "Where is order 17?")


@pytest.mark.parametrize("raw", ['{"candidates": [], "usage": {}}', COMPLETION[:40]])
def test_a_completion_that_cannot_be_read_is_not_the_answer(reviewer, raw):
    episode = recorded(reviewer, model_span("Hi", None, {"output.value": raw}))
    assert episode["messages"] == [{"role": "user", "content": "Hi"}]


def test_messages_cut_by_an_attribute_limit_are_reported(agent):
    reply = send(agent, model_span(more={"gen_ai.input.messages": said(*CHAT)[:60]}))
    assert "gen_ai.input.messages was ignored" in reply["partialSuccess"]["errorMessage"]
    assert reply["episode_ids"]


def test_the_root_says_more_than_its_model_spans(reviewer):
    root = {"openinference.span.kind": "AGENT", "input.value": "Why?", "output.value": "Because."}
    episode = recorded(reviewer, model_span("Context: ... Question: Why?"), span(root))
    assert [message["content"] for message in episode["messages"]] == ["Why?", "Because."]
    assert (episode["duration_ms"], episode["framework"]) == (100, "otel")
    assert episode["metadata"] == {"trace_id": TRACE}


def test_a_silent_root_takes_the_first_question_and_the_last_answer(reviewer):
    spans = [model_span("Second", "Last", at=(50, 60)), model_span("First"), agent_span(None, None)]
    helper = agent_span("A sub-task", "A part", child=True, at=(30, 40))
    episode = recorded(reviewer, helper, *spans)
    assert [message["content"] for message in episode["messages"]] == ["First", "Last"]


def test_an_agents_json_is_kept_when_nothing_else_says_more(reviewer):
    root = {"openinference.span.kind": "AGENT", "input.value": '{"order": 17}'}
    assert recorded(reviewer, span(root))["task"] == '{"order": 17}'


def test_a_plain_wrappers_attributes_are_read(reviewer):
    recall_id = reviewer.recall("anything", agent_id="shop/bot")["recall_id"]
    wrapper = {
        "myelinate.agent_id": "shop/bot",
        "myelinate.user_id": 17,
        "myelinate.recall_id": recall_id,
        "myelinate.outcome": "success",
        "myelinate.verification.passed": False,
        "myelinate.verification.details": "No link.",
    }
    inner = {"gen_ai.agent.name": "inner", "user.id": "other", "gen_ai.conversation.id": "chat-1"}
    episode = recorded(reviewer, agent_span(more=inner, child=True), span(wrapper, at=(-1, 101)))
    assert episode["scope"] == {"agent_id": "shop/bot", "user_id": "17"}
    assert (episode["recall_id"], episode["session_id"]) == (recall_id, "chat-1")
    assert episode["verification"] == {"passed": False, "details": "No link.", "source": "otel"}
    assert (episode["outcome"], episode["reward"]) == ("success", 0)


def agent_of(reviewer, attributes, **options):
    spoken = agent_span(more=attributes, trace=new_trace())
    return recorded(reviewer, spoken, **options)["scope"]["agent_id"]


def test_the_order_of_an_agents_names(reviewer):
    name, header = {"gen_ai.agent.name": "Named"}, {"X-Agent-Id": "header"}
    shared = {"resource": {"myelinate.agent_id": "resource"}}
    assert agent_of(reviewer, {}) == "default"
    assert agent_of(reviewer, name) == "Named"
    assert agent_of(reviewer, name, **header) == "header"
    assert agent_of(reviewer, name, **header, **shared) == "resource"
    assert agent_of(reviewer, {"myelinate.agent_id": "span"}, **header, **shared) == "span"


def test_any_name_gets_an_id_of_its_own(reviewer):
    names = [
        "Support Agent",
        "サポート",
        "営業",
        "*",
        "Büro",
        "Bäro",
        "a b" * 200,
        "Senior\nAnalyst\n",
    ]
    ids = [agent_of(reviewer, {"gen_ai.agent.name": name}) for name in names]
    assert ids[0] == "support-agent"
    assert len({*ids, "default", "*"}) == len(names) + 2


def test_tool_spans_and_their_failures(reviewer):
    shell = span({"process.exit.code": 2}, name="tool.execution ls", at=(4, 5), child=True)
    raised = [("exception", {"exception.message": "no such order"})]
    episode = recorded(
        reviewer,
        agent_span(),
        shell,
        tool_span("third", more={"error.type": "Timeout"}, at=(3, 4)),
        tool_span("second", more={"error.type": "KeyError"}, events=raised, at=(2, 3)),
        tool_span("first", {"order": 17}, more={"process.exit.code": 0}, at=(1, 2)),
    )
    assert [(call["name"], call["error"]) for call in episode["tool_calls"]] == [
        ("first", None),
        ("second", "no such order"),
        ("third", "Timeout"),
        ("tool.execution ls", "exit code 2"),
    ]
    assert (episode["tool_calls"][0]["arguments"], episode["outcome"]) == (
        '{"order": 17}',
        "unknown",
    )


def test_without_tool_spans_this_turns_calls_come_from_the_messages(reviewer):
    def turn(question, tool):
        call = {"type": "tool_call", "id": tool, "name": tool, "arguments": {"n": 1}}
        result = {"type": "tool_call_response", "id": tool, "response": "found"}
        asked = json.loads(said(("user", question)))
        return [*asked, {"role": "assistant", "parts": [call]}, {"role": "user", "parts": [result]}]

    history = {"gen_ai.input.messages": json.dumps(turn("Old", "earlier") + turn("New", "lookup"))}
    episode = recorded(reviewer, model_span(more=history))
    assert episode["task"] == "New"
    assert episode["tool_calls"] == [
        {"name": "lookup", "arguments": '{"n": 1}', "result": "found", "error": None}
    ]


@pytest.mark.parametrize(
    ("spans", "outcome", "error"),
    [
        ([agent_span(error="Out of turns")], "failure", "Out of turns"),
        ([agent_span(), model_span(error="Overloaded")], "unknown", None),
        ([model_span(error="Overloaded"), model_span(at=(30, 40))], "unknown", None),
        ([model_span(error="Overloaded")], "failure", "Overloaded"),
        (
            [span({"openinference.span.kind": "CHAIN"}, error="Loop"), agent_span(at=(1, 2))],
            "failure",
            "Loop",
        ),
    ],
)
def test_only_the_whole_runs_error_is_a_failure(reviewer, spans, outcome, error):
    episode = recorded(reviewer, *spans)
    assert (episode["outcome"], episode["error"]) == (outcome, error)
