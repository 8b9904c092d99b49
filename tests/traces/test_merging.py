"""Spans of one trace in many exports: in any order, repeated, and at once."""

import json
from datetime import timedelta
from functools import partial
from itertools import permutations

import pytest
from django.utils import timezone

from accounts.holdings import Cutoffs, holdings
from episodes.inputs import NewEpisode
from episodes.models import Episode, Feedback
from episodes.record import episode_draft
from episodes.traces import closing
from episodes.traces.models import Trace
from episodes.traces.revision import FROM_SPANS
from episodes.traces.summary import MAX_TOOL_SPANS
from myelinate.core import masking
from tests.access.routes import RUN
from tests.support.api import Caller, at_once, run_jobs
from tests.traces.support import (
    PROTOBUF,
    TRACE,
    agent_span,
    entered,
    export_of,
    model_span,
    new_trace,
    post,
    recorded,
    send,
    span,
    tool_span,
)

PASSWORD = "DB_PASSWORD=hunter2-hunter2"


def skill_of(reviewer, agent_id="support", name="refunds"):
    skill = reviewer.get(f"/v1/skills/{name}", agent_id=agent_id)
    return skill["uses"], skill["success_rate"]


def author(reviewer, agent_id="support", name="refunds", description="How to refund an order"):
    reviewer.author(name, description, "Check the total first.", agent_id=agent_id)


def recall_id(reviewer, **who):
    return reviewer.recall("refund an order", agent_id="support", **who)["recall_id"]


def whole_trace(reviewer):
    trace = new_trace()
    verdict = {"myelinate.recall_id": recall_id(reviewer), "myelinate.outcome": "success"}
    return [
        model_span(error="Overloaded", trace=trace),
        tool_span(trace=trace),
        agent_span(
            more={"gen_ai.agent.name": "support", "user.id": "ada"}, child=True, trace=trace
        ),
        span(verdict, at=(-1, 101), trace=trace),
    ]


def content(episode):
    own = ("episode_id", "created_at", "recall_id", "metadata")
    return json.dumps({name: value for name, value in episode.items() if name not in own})


def test_every_order_and_repetition_gives_the_same_episode_credited_once(reviewer):
    author(reviewer)
    send(reviewer, *whole_trace(reviewer))
    for order in permutations(range(4)):
        spans = whole_trace(reviewer)
        replies = [send(reviewer, spans[position]) for position in (*order, order[0])]
        assert len({id for reply in replies for id in reply["episode_ids"]}) == 1
    episodes = reviewer.export("support")
    assert (len(episodes), len(set(map(content, episodes)))) == (25, 1)
    assert (episodes[0]["task"], episodes[0]["reward"]) == ("Refund order 17", 1)
    assert reviewer.export("default") == []
    assert skill_of(reviewer) == (25, round(26 / 27, 3))
    assert reviewer.get("/v1/agents/support/insights")["learning_lift"]["treated_n"] == 25


@pytest.mark.django_db(transaction=True)
def test_exports_at_once_make_one_episode():
    reviewer = Caller("learn", "review")
    author(reviewer)
    traces = [whole_trace(reviewer) for _ in range(4)]
    exports = [[spans[position] for spans in traces] for position in range(4)]
    at_once(*(partial(send, reviewer, *e) for e in [*exports, *(e[::-1] for e in exports)]))
    episodes = reviewer.export("support")
    assert (len(episodes), len(set(map(content, episodes)))) == (4, 1)
    assert (Episode.all_tenants.count(), len(episodes[0]["tool_calls"])) == (4, 1)
    assert skill_of(reviewer) == (4, round(5 / 6, 3))


def test_a_later_verdict_replaces_the_credit(reviewer):
    author(reviewer)
    labels = {"myelinate.agent_id": "support", "myelinate.outcome": "success"}
    recall = {"myelinate.recall_id": recall_id(reviewer, user_id="ada")}
    send(reviewer, agent_span(more=labels | recall))
    run_jobs()
    check = span({"myelinate.verification.passed": "no"}, child=True, at=(200, 300))
    episode = recorded(reviewer, check)
    assert (episode["reward"], episode["scope"]["user_id"]) == (0, "ada")
    assert episode["learning"]["status"] == "waiting"
    assert skill_of(reviewer) == (1, 0.333)


def test_a_run_that_moves_takes_its_credit_and_feedback_along(reviewer, tenant):
    author(reviewer, "helper")
    author(reviewer, "support")
    helper = {"gen_ai.agent.name": "helper", "gen_ai.skill.name": "refunds"}
    early = recorded(reviewer, model_span(more=helper))
    reviewer.post("/v1/feedback", {"episode_id": early["episode_id"], "score": 1})
    assert skill_of(reviewer, "helper") == (1, 0.667)
    late = recorded(reviewer, agent_span(more={"gen_ai.agent.name": "support"}))
    assert (late["episode_id"], late["reward"]) == (early["episode_id"], 1)
    assert (skill_of(reviewer, "helper"), skill_of(reviewer)) == ((0, None), (1, 0.667))
    assert Feedback.objects.get().agent_id == "support"


def test_later_spans_do_not_revive_a_retracted_run(reviewer):
    episode_id = recorded(reviewer, agent_span())["episode_id"]
    reviewer.post("/v1/retractions", {"episode_id": episode_id})
    episode = recorded(reviewer, span({"myelinate.outcome": "success"}, child=True))
    assert (episode["episode_id"], episode["retracted"], episode["reward"]) == (
        episode_id,
        True,
        None,
    )


def test_a_run_recorded_under_the_traces_key_is_the_same_run(reviewer):
    episode_id = reviewer.record(task="By hand", idempotency_key=f"otel:{TRACE}")
    assert send(reviewer, agent_span())["episode_ids"] == [episode_id]
    trace = new_trace()
    traced = send(reviewer, agent_span(trace=trace))["episode_ids"]
    assert [reviewer.record(idempotency_key=f"otel:{trace}")] == traced
    assert len(reviewer.export()) == 2


def test_nothing_is_learned_from_a_trace_until_it_is_whole_or_quiet(reviewer, tenant):
    def states():
        closing.closings_request()
        run_jobs()
        return list(Episode.objects.order_by("created_at").values_list("learning", flat=True))

    for trace in (TRACE, new_trace()):
        send(reviewer, model_span(error="The total is wrong", trace=trace))
    reviewer.post("/v1/agents/default/reflect")
    assert states() == ["open", "open"]
    send(reviewer, span())
    first, second = states()
    assert (first in ("open", "waiting"), second) == (False, "open")
    Trace.objects.update(open_until=timezone.now())
    assert not {"open", "waiting"} & set(states())
    send(reviewer, tool_span(trace=trace))
    assert not {"open", "waiting"} & set(states())


def test_a_run_behind_a_remote_parent_waits_briefly(agent, tenant):
    def wait():
        trace = Trace.objects.get()
        return trace.open_until - trace.updated_at

    send(agent, agent_span(child=True), entered(at=(30, 40)))  # A service that the agent called.
    assert wait() == closing.QUIET_FOR
    post(agent, export_of([entered(at=(-1, 101))]).SerializeToString(), PROTOBUF)
    assert wait() == closing.QUIET_AFTER_LEAVING
    send(agent, agent_span(child=True, at=(-50, 500)))  # Its caller was an agent too.
    assert wait() == closing.QUIET_FOR
    send(agent, entered(at=(-60, 600)))
    assert wait() == closing.QUIET_AFTER_LEAVING


def test_later_spans_replace_all_that_a_draft_holds_and_nothing_else(agent, tenant):
    draft, blank = episode_draft(NewEpisode(**RUN), agent.actor), Episode()
    names = [field.attname for field in Episode._meta.fields]
    filled = {name for name in names if getattr(draft, name) != getattr(blank, name)}
    assert filled - {"id", "created_at", "recorded_by"} == set(FROM_SPANS)


def test_traces_with_no_agent_in_them_are_not_kept(agent, tenant):
    request = entered({"http.route": "/healthz"})
    reply = send(agent, request, resource={"telemetry.sdk.name": "x"}, **{"X-Agent-Id": "support"})
    assert (reply["episode_ids"], Trace.objects.count()) == ([], 0)


def test_held_spans_are_redacted(agent, tenant):
    failed = {"myelinate.verification.passed": False, "myelinate.verification.details": PASSWORD}
    send(agent, tool_span("run", '{"password": "hunter2"}', PASSWORD, failed, error=PASSWORD))
    assert "hunter2" not in json.dumps(Trace.objects.get().summary)
    send(agent, agent_span(PASSWORD, PASSWORD, error=PASSWORD), model_span(PASSWORD, PASSWORD))
    stored = json.dumps([*Trace.objects.values(), *Episode.objects.values()], default=str)
    assert "hunter2" not in stored and "REDACTED" in stored


def test_an_export_does_not_redact_the_earlier_ones_again(agent, monkeypatch):
    send(agent, model_span(answer="Earlier"), tool_span(result="Earlier"))
    redacted = []
    monkeypatch.setattr(masking, "redact_json", lambda value: redacted.append(value) or value)
    send(agent, tool_span(result="Later"))
    assert (str(redacted).count("Earlier"), str(redacted).count("Later")) == (0, 1)


def test_capture_mode_outcomes_holds_no_transcript(reviewer, tenant, configure):
    configure(capture_mode="outcomes")
    send(reviewer, tool_span("refund", "private", "private", error="private"))
    episode = recorded(
        reviewer, agent_span("q" * 300 + "private", "private"), model_span(None, "private")
    )
    assert "private" not in json.dumps([*Trace.objects.values(), episode], default=str)
    assert (episode["task"], episode["messages"]) == ("q" * 300, [])
    assert [(call["name"], call["error"]) for call in episode["tool_calls"]] == [
        ("refund", "error")
    ]


def test_held_spans_are_bounded(reviewer, configure):
    tools = [tool_span(at=(n, n)) for n in range(MAX_TOOL_SPANS + 2)]
    assert send(reviewer, *tools)["partialSuccess"]["rejectedSpans"] == "2"
    assert len(recorded(reviewer, agent_span())["tool_calls"]) == MAX_TOOL_SPANS
    configure(max_request_bytes=10_000)
    trace = new_trace()
    replies = [send(reviewer, tool_span(result="x " * 3000, trace=trace)) for _ in range(2)]
    assert [reply["partialSuccess"].get("rejectedSpans") for reply in replies] == [None, "1"]


def test_a_long_run_keeps_two_of_its_model_spans(agent, tenant):
    for step in range(20):
        send(agent, model_span(f"prompt {step}.", f"answer {step}.", at=(step, step + 1)))
    kept = json.dumps(Trace.objects.get().summary)
    assert (kept.count("prompt"), kept.count("answer")) == (1, 1)
    assert "prompt 0." in kept and "answer 19." in kept


def test_erasure_and_access_requests_cover_traces(agent, admin, tenant):
    for user_id in ("ada", "bob"):
        send(agent, tool_span(result=f"of {user_id}", more={"user.id": user_id}, trace=new_trace()))
        send(agent, agent_span(more={"user.id": user_id}, trace=new_trace()))
    [held] = holdings["traces"].export("ada")["otel_pending"]
    assert "of ada" in json.dumps(held)
    admin.delete("/v1/admin/users/ada")
    assert list(Trace.objects.values_list("user_id", flat=True)) == ["bob", "bob"]


def test_purge_takes_spans_held_for_a_day(agent, tenant):
    send(agent, tool_span(), agent_span(trace=new_trace()))

    def expired(hours):
        now = timezone.now() + timedelta(hours=hours)
        cutoffs = Cutoffs(now, now - timedelta(days=90), now - timedelta(days=365))
        return [row.trace_id for row in holdings["traces"].expired(cutoffs)["otel_pending"]]

    assert (expired(23), expired(25)) == ([], [TRACE])
