"""The budget, time-outs, and the schemas that providers are sent."""

from datetime import timedelta

import anthropic
import pytest
from django.utils import timezone

from accounts.jobs import Postponed, job_claim, job_run
from accounts.models import Job, Reservation
from accounts.tenancy import tenant_scope
from accounts.usage import model_ask
from learning import ask, judge
from learning.model import curation, evolution, memories, reflection, restatements
from memories import profiles, reconcile
from myelinate.core.llm import ModelFailed
from tests.learning.model_support import RULE, fail, outcome, rules, teaching
from tests.support.api import TENANT, at_once, run_jobs
from tests.support.model import INPUT_TOKENS, OUTPUT_TOKENS, Raw

SCHEMAS = [
    ask.Reply,
    judge.Judgement,
    curation.Merges,
    evolution.Scores,
    evolution.Mutation,
    memories.Notes,
    reflection.Reflections,
    restatements.Repeats,
    profiles.Card,
    reconcile.Verdict,
]


def call(schema=profiles.Card, agent_id="default", **options):
    with tenant_scope(TENANT):
        return model_ask(
            purpose="profile", agent_id=agent_id, system="s", prompt="p", schema=schema, **options
        )


def nodes(schema):
    yield schema
    for child in (*schema.get("properties", {}).values(), *schema.get("$defs", {}).values()):
        yield from nodes(child)
    if "items" in schema:
        yield from nodes(schema["items"])


@pytest.mark.parametrize("schema", SCHEMAS)
def test_every_schema_keeps_to_what_structured_output_takes(db, any_model, schema):
    any_model.answers[schema.__name__] = Raw(stop="refusal")
    with pytest.raises(ModelFailed):
        call(schema)

    (sent,) = any_model.calls
    allowed = {"type", "title", "properties", "required", "additionalProperties", "items", "enum"}
    for node in nodes(sent.schema):
        assert node.keys() <= allowed | {"$defs", "$ref", "description"}
        if node.get("type") == "object":
            assert node["additionalProperties"] is False
            assert set(node["required"]) == set(node["properties"])
    # The SDK moves what the API would refuse into descriptions, where it has no effect.
    assert not any("description" in node for node in nodes(anthropic.transform_schema(schema)))


def test_a_time_out_fails_the_call_and_frees_its_reservation(tenant, any_model):
    any_model.answers["Card"] = Raw('{"lines": []}', delay=1)

    with pytest.raises(ModelFailed, match="timed out"):
        call(seconds=0.1)

    assert not Reservation.objects.exists()


def test_extra_body_and_json_mode_reach_the_server(db, model, configure):
    configure(
        llm_provider="openai_compatible",
        llm_base_url=f"{model.url}/v1",
        llm_json_mode="json_object",
        llm_extra_body='{"top_k": 3}',
    )
    model.answers["Card"] = {"lines": ["a"]}

    assert call().lines == ["a"]
    assert model.calls[0].body["top_k"] == 3
    assert model.calls[0].body["response_format"] == {"type": "json_object"}


@pytest.mark.django_db(transaction=True)
def test_the_budget_holds_under_concurrent_calls(admin, model, configure):
    configure(daily_token_budget=2500, llm_max_tokens=OUTPUT_TOKENS)
    model.answers["Card"] = Raw('{"lines": []}', delay=0.3)

    def attempt():
        try:
            return bool(call())
        except Postponed:
            return False

    made = sum(at_once(*[attempt] * 8)) + sum(attempt() for _ in range(3))

    (usage,) = admin.get("/v1/admin/usage")
    assert made == usage["calls"] == len(model.calls) >= 2
    assert made * (INPUT_TOKENS + OUTPUT_TOKENS) <= 2500


def test_an_agents_own_budget_does_not_stop_the_others(admin, model):
    admin.call("PUT", "/v1/admin/policy", {"overrides": {"daily_token_budget": 1}}, agent_id="a")
    model.answers["Card"] = {"lines": []}

    with pytest.raises(Postponed):
        call(agent_id="a")
    assert call(agent_id="b").lines == []


def test_over_budget_a_job_waits_for_the_next_day(reviewer, model, configure, tenant):
    configure(daily_token_budget=1, reflect_debounce_seconds=0)
    model.answers["Reflections"] = teaching()
    episode_id, _ = fail(reviewer, 1), fail(reviewer, 2)

    job_run(job_claim())

    job = Job.objects.get()
    assert (job.status, job.attempts, model.calls) == ("queued", 0, [])
    assert job.run_at.date() == timezone.now().date() + timedelta(1)
    assert outcome(reviewer, episode_id) == "over_budget"
    configure(daily_token_budget=0)
    run_jobs()
    assert rules(reviewer) == [RULE]


def test_with_no_provider_a_run_says_that_learning_is_off(reviewer, configure):
    configure(llm_provider="none")

    assert outcome(reviewer, fail(reviewer, 1)) == "learning_off"


@pytest.mark.parametrize(
    "quirk",
    [
        {"finish_reason": "eos"},
        {"finish_reason": None},
        {"usage": {"prompt_tokens": None, "completion_tokens": None}},
        {"usage": {"prompt_tokens": 0, "completion_tokens": 0}},
    ],
)
def test_an_openai_compatible_servers_quirks_cost_no_answer_and_escape_no_budget(
    admin, model, configure, monkeypatch, quirk
):
    configure(llm_provider="openai_compatible", llm_base_url=f"{model.url}/v1")
    choice = {"message": {"content": '{"lines": ["a"]}'}, "finish_reason": "stop"} | quirk
    monkeypatch.setattr("tests.support.model._completion", lambda _: {"choices": [choice]} | quirk)
    model.answers["Card"] = {}

    assert call().lines == ["a"]
    assert admin.get("/v1/admin/usage")[0]["input_tokens"] > 0


@pytest.mark.parametrize("opening", ["<think>", ""])
def test_a_draft_in_the_models_thinking_is_not_its_answer(db, model, opening):
    """Some chat templates write the opening tag themselves."""
    model.answers["Card"] = Raw(opening + 'Maybe {"lines": ["a"]}?</think>\n{"lines": ["b"]}')

    assert call().lines == ["b"]


@pytest.mark.parametrize(
    "reply",
    [
        "Welcome to the gateway",
        {"error": {"message": "upstream failed"}},
        {"choices": [{"finish_reason": "error"}], "content": None, "usage": None},
        {"choices": [{"message": {"content": 7}}], "content": [{"type": "text"}], "usage": {}},
    ],
)
def test_a_200_that_is_no_reply_is_a_failed_call(reviewer, any_model, monkeypatch, reply):
    for protocol in ("_completion", "_message"):
        monkeypatch.setattr(f"tests.support.model.{protocol}", lambda _: reply)
    any_model.answers["Verdict"] = {}
    reviewer.remember("Wants invoices on paper", user_id="ann")

    reviewer.remember("Wants invoices by PDF", user_id="ann")

    assert len(any_model.calls) == len(reviewer.get("/v1/memories", status="pending")) == 1
