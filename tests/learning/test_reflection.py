import json

import pytest

from tests.learning.model_support import (
    DESCRIPTION,
    NO_LESSONS,
    RULE,
    SKILL,
    fail,
    jobs,
    outcome,
    rules,
    teaching,
)
from tests.support.api import at_once, run_jobs
from tests.support.model import INPUT_TOKENS, OUTPUT_TOKENS, Raw


def test_the_loop_learns_serves_and_rolls_back(reviewer, admin, any_model):
    reviewer.author(SKILL, DESCRIPTION, "Apologise for the trouble first.")
    any_model.answers["Reflections"] = teaching()
    first = fail(reviewer, 1)
    run_jobs()
    assert (outcome(reviewer, first), len(rules(reviewer))) == ("needs_another_run", 1)

    second = fail(reviewer, 2)
    run_jobs()

    assert RULE in reviewer.recall("refund my order")["instructions"]
    skill = reviewer.get(f"/v1/skills/{SKILL}")
    assert skill["bullets"][1]["sources"] == [first, second]
    assert outcome(reviewer, first) == outcome(reviewer, second) == "proposed"
    (usage,) = [row for row in admin.get("/v1/admin/usage") if row["purpose"] == "reflect"]
    assert (usage["input_tokens"], usage["output_tokens"]) == (2 * INPUT_TOKENS, 2 * OUTPUT_TOKENS)
    assert {row["agent_id"] for row in admin.get("/v1/admin/usage", by_agent=True)} == {"default"}

    reviewer.post(f"/v1/skills/{skill['id']}/rollback", {"version": 1, "reason": "too slow"})
    third = fail(reviewer, 3)
    run_jobs()

    assert RULE not in reviewer.recall("refund my order")["instructions"]
    assert outcome(reviewer, third) == "rejected_before"
    assert "too slow" in any_model.calls_to("Reflections")[-1].data["refused"][0]["reason"]


@pytest.mark.parametrize(
    "wrap", ["Here it is:\n```json\n{}\n```\nDone {{ok}}.", '<think>{{"a": 1}}</think>{}']
)
def test_json_in_prose_or_a_fence_is_read_like_bare_json(reviewer, any_model, wrap):
    any_model.answers["Reflections"] = lambda call: Raw(wrap.format(json.dumps(teaching()(call))))
    fail(reviewer, 1), fail(reviewer, 2)

    run_jobs()

    assert rules(reviewer) == [RULE]


@pytest.mark.parametrize(
    ("answer", "metered"),
    [
        (Raw('{"tags": [], "lessons": []}', stop="cut"), 3),
        (Raw(stop="refusal"), 3),
        (Raw("I could not decide."), 3),
        (Raw(status=429), 0),
    ],
)
def test_a_bad_reply_ends_in_a_failed_job_that_can_be_retried(
    reviewer, admin, any_model, answer, metered
):
    any_model.answers["Reflections"] = answer
    episode_id, _ = fail(reviewer, 1), fail(reviewer, 2)
    run_jobs()
    job, _ = admin.get("/v1/admin/jobs", status="failed")  # Each sets one run aside.
    assert (outcome(reviewer, episode_id), rules(reviewer)) == ("model_failed", [])
    assert sum(row["calls"] for row in admin.get("/v1/admin/usage")) == 2 * metered

    any_model.answers["Reflections"] = teaching()
    admin.post(f"/v1/admin/jobs/{job['id']}/retry")
    run_jobs()

    assert rules(reviewer) == [RULE]


def test_ids_that_were_not_shown_are_dropped_and_recorded(reviewer, admin, model):
    reviewer.author(SKILL, DESCRIPTION, RULE)
    fail(reviewer, 1)

    def answer(call):
        wrong = [
            {"action": "update", "rule_id": "b-00000000"},
            {"runs": ["ep_x"]},
            {"skill": "A B"},
        ]
        return {
            "tags": [{"run": "run-1", "rule_id": "b-00000000", "effect": "harmful"}],
            "lessons": [teaching("Something new to do.", **w)(call)["lessons"][0] for w in wrong],
        }

    model.answers["Reflections"] = answer
    run_jobs()

    assert reviewer.get("/v1/changesets") == []
    assert len(jobs(admin, "reflect")[0]["result"]["dropped"]) == 4


def test_broken_text_in_a_reply_is_cleaned_and_kept(reviewer, model):
    model.answers["Reflections"] = teaching("When refunding, check\0 the \ud83d card first.")
    fail(reviewer, 1), fail(reviewer, 2)

    run_jobs()

    assert rules(reviewer) == ["When refunding, check\ufffd the \ufffd card first."]


def test_served_rules_are_tagged_once_however_often_a_run_is_read(reviewer, model):
    reviewer.author(SKILL, DESCRIPTION, RULE)
    effects = iter(["Harmful", "helpful"])
    model.answers["Reflections"] = lambda call: (
        NO_LESSONS
        | {
            "tags": [
                {
                    "run": "run-1",
                    "rule_id": call.data["runs"][0]["served"][SKILL][0],
                    "effect": next(effects),
                }
            ]
        }
    )
    fail(reviewer, 1)
    run_jobs()
    assert reviewer.get("/v1/agents/default/insights")["problem_rules"][0]["harmful"] == 1

    assert reviewer.post("/v1/agents/default/replay", expect=202)["episodes"] == 1
    run_jobs()

    (rule,) = reviewer.get(f"/v1/skills/{SKILL}")["bullets"]
    assert (rule["helpful"], rule["harmful"], rule["used"]) == (1, 0, 1)


def test_a_reflection_proposes_no_more_than_the_cap(reviewer, model):
    topics = ["cards", "taxes", "coupons", "parcels", "wallets", "vouchers", "cheques", "loans"]
    model.answers["Reflections"] = lambda call: {
        "tags": [],
        "lessons": [teaching(f"Mind {t} {t}x {t}y now.")(call)["lessons"][0] for t in topics],
    }
    fail(reviewer, 1), fail(reviewer, 2)

    run_jobs()

    assert len(rules(reviewer)) == 6
    assert max(len(c["ops"]) for c in reviewer.get("/v1/changesets", status="")) <= 6


def test_our_own_instructions_and_secrets_never_reach_the_model(reviewer, model):
    reviewer.remember("The refund desk closes at noon.")
    text = reviewer.recall("refund desk")["instructions"]
    messages = [
        {"role": "system", "content": f"Be brief.\n\n{text}"},
        {"role": "user", "content": "Refund it. DB_PASSWORD=hunter2secret"},
    ]
    calls = [{"name": "mcp__myelinate__skill_view", "result": "closes at noon"}]
    fail(reviewer, 1, messages=messages, tool_calls=calls)

    run_jobs()

    assert [call.role for call in model.calls] == ["Reflections", "Notes"]
    for call in model.calls:
        assert "Be brief." in call.text
        assert "noon" not in call.text and "hunter2secret" not in call.text


def test_an_outage_costs_no_reflection(reviewer, model):
    episode_id = fail(reviewer, 1, error="503 Service Unavailable")

    run_jobs()

    assert (outcome(reviewer, episode_id), model.calls_to("Reflections")) == ("transient", [])


def test_a_failed_run_is_shown_beside_a_passed_run_of_the_same_task(reviewer, model):
    fail(reviewer, 1, outcome="success"), fail(reviewer, 2, outcome="success")
    reviewer.post("/v1/agents/default/reflect")
    run_jobs()
    fail(reviewer, 1)

    run_jobs()

    first, second = model.calls_to("Reflections")
    assert [(run["reward"], run["task"][-1]) for run in second.data["runs"]] == [(1, "1"), (0, "1")]
    assert first.body["system"] == second.body["system"]
    assert second.body["system"][0]["cache_control"] == {"type": "ephemeral"}


def test_a_long_transcript_is_fitted_without_losing_the_failure(reviewer, model):
    calls = [{"name": "read", "result": f"{n} " + "text " * 400} for n in range(400)]
    calls[217] = {"name": "refund", "error": "card_mismatch"}
    fail(reviewer, 1, tool_calls=calls)

    run_jobs()

    (call,) = model.calls_to("Reflections")
    assert len(call.text) < 15_000
    assert "card_mismatch" in call.text and "399 text" in call.text


def test_cited_rules_are_passed_on(reviewer, model, configure):
    configure(ask_for_citations=True)
    reviewer.author(SKILL, DESCRIPTION, RULE, "Apologise for the trouble first.")
    answer = reviewer.recall("refund my order")
    rule_id = answer["skills"][0]["bullets"][0]["id"]
    assert f"[{rule_id}] {RULE}" in answer["instructions"]
    fail(reviewer, 1, messages=[{"role": "assistant", "content": f"Done [{rule_id}] [b-00000000]"}])

    run_jobs()

    assert model.calls_to("Reflections")[0].data["runs"][0]["cited"] == [rule_id]


def test_a_rewording_supports_the_waiting_rule(reviewer, model):
    model.answers["Repeats"] = {"same": [1]}
    for number, text in enumerate([RULE, "Look up the order's payment method before any refund."]):
        model.answers["Reflections"] = teaching(text)
        fail(reviewer, number)
        run_jobs()

    assert (rules(reviewer), reviewer.get("/v1/changesets")) == ([RULE], [])


def test_two_hundred_rewordings_do_not_grow_the_skill_or_the_prompt_for_ever(
    reviewer, model, configure
):
    """Even when the model never notices that it repeats itself."""
    configure(max_bullets_per_skill_injected=10, curate_every_n_episodes=0)
    model.answers["Reflections"] = lambda call: teaching(f"{RULE} Way {len(model.calls)}.")(call)
    for number in range(0, 200, 4):
        batch = [{"task": f"Refund order {number + n}", "outcome": "failure"} for n in range(4)]
        reviewer.post("/v1/episodes:batch", batch)
        run_jobs()

    assert (len(rules(reviewer)), len(reviewer.get("/v1/changesets"))) == (10, 25)
    assert max(len(call.text) for call in model.calls) < 10_000


@pytest.mark.parametrize(
    "text",
    [
        "When Ottoline asks for a refund, check the card.",
        "When refunding, ask Quimby about the card.",
        "When refunding, post the cheque to 12 Larkspur Road.",
    ],
)
def test_a_rule_that_names_a_user_is_masked_and_held(reviewer, model, text):
    model.answers["Reflections"] = teaching(text, problem=text)
    said = [{"role": "user", "content": "Hello, my name is Ottoline."}]
    fail(reviewer, 1, user_id="o.quimby@example.com", messages=said), fail(reviewer, 2)

    run_jobs()

    (changeset,) = reviewer.get("/v1/changesets")
    assert changeset["safety_findings"][0].startswith("personal:")
    assert not any(word in json.dumps(changeset) for word in ("Ottoline", "Quimby", "Larkspur"))
    assert rules(reviewer) == []


def test_one_users_words_do_not_make_a_rule_for_everyone(reviewer, model):
    model.answers["Reflections"] = teaching(shown_by="user")
    fail(reviewer, 1, user_id="ann"), fail(reviewer, 2, user_id="ann")
    run_jobs()
    assert rules(reviewer) == []

    fail(reviewer, 3, user_id="bob")
    run_jobs()

    assert rules(reviewer) == [RULE]


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("role", ["Reflections", "Notes"])
def test_a_job_writes_nothing_about_a_user_erased_while_it_ran(reviewer, admin, model, role):
    note = {"memories": [{"run": "run-1", "kind": "fact", "text": "Pays by card."}]}

    def erase_first(call):
        at_once(lambda: admin.delete("/v1/admin/users/ann"))
        return teaching()(call) if role == "Reflections" else note

    model.answers[role] = erase_first
    fail(reviewer, 1, user_id="ann")

    run_jobs()

    assert len(model.calls_to(role)) == 1
    assert (
        reviewer.get("/v1/changesets", status="") == reviewer.get("/v1/memories", status="") == []
    )
    assert admin.get("/v1/admin/jobs", status="failed") == []
