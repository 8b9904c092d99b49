import pytest

from tests.learning.model_support import DESCRIPTION, RULE, SKILL, outcome, rules, teaching
from tests.support.api import run_jobs
from tests.support.model import Raw


def chat(caller, text, **fields):
    episode_id = caller.run(text, messages=[{"role": "user", "content": text}], **fields)
    caller.post("/v1/agents/default/reflect")
    run_jobs()
    return episode_id


def noting(text, kind="fact", personal=True, run="run-1"):
    return {"memories": [{"run": run, "kind": kind, "text": text, "personal": personal}]}


def memories(caller, **query):
    return [(m["user_id"], m["content"]) for m in caller.get("/v1/memories", **query)]


def test_a_confident_verdict_is_credit_until_a_stronger_signal_comes(reviewer, any_model):
    reviewer.author(SKILL, DESCRIPTION, RULE)
    any_model.answers["Judgement"] = {"outcome": "failure", "confidence": 0.9}
    episode_id = chat(reviewer, "Refund my order")
    assert [(e["reward"], e["reward_strength"]) for e in reviewer.export()] == [(0, "judged")]
    assert reviewer.get(f"/v1/skills/{SKILL}")["success_rate"] == 0.333

    reviewer.post("/v1/feedback", {"episode_id": episode_id, "score": 1})
    run_jobs()

    assert reviewer.get(f"/v1/skills/{SKILL}")["success_rate"] == 0.667
    assert [call.data["runs"][0]["reward"] for call in any_model.calls_to("Reflections")] == [0, 1]
    assert len(any_model.calls_to("Judgement")) == 1


@pytest.mark.parametrize(
    ("said", "confidence"), [("failure", 0.69), ("unknown", 1), ("failure", 90)]
)
def test_an_unsure_verdict_teaches_memories_and_no_skill(reviewer, model, said, confidence):
    model.answers |= {
        "Judgement": {"outcome": said, "confidence": confidence},
        "Reflections": teaching(),
        "Notes": noting("Pays by card."),
    }

    episode_id = chat(reviewer, "Refund my order", user_id="ann")

    assert (outcome(reviewer, episode_id), rules(reviewer)) == ("no_signal", [])
    assert model.calls_to("Reflections") == []
    assert reviewer.get("/v1/memories")[0]["sources"] == [episode_id]


def test_the_judge_can_be_switched_off(reviewer, model, configure):
    configure(self_judge_unknown_outcomes=False)

    chat(reviewer, "Refund my order")

    assert [call.role for call in model.calls] == ["Notes"]


@pytest.mark.parametrize("role", ["Judgement", "Notes"])
@pytest.mark.parametrize("answer", [Raw("{", stop="cut"), Raw(stop="refusal"), Raw(status=429)])
def test_a_failing_role_leaves_a_visible_job(reviewer, admin, model, role, answer):
    model.answers |= {"Judgement": {"outcome": "unknown", "confidence": 0}, role: answer}

    chat(reviewer, "Refund my order", user_id="ann")

    assert [job["attempts"] for job in admin.get("/v1/admin/jobs", status="failed")] == [3]
    assert (memories(reviewer), reviewer.export()[0]["reward"]) == ([], None)


@pytest.mark.parametrize(
    ("share", "user_id", "note", "expected"),
    [
        (False, "ann", noting("Refunds take 3 days.", personal=False), ["ann"]),
        (True, "ann", noting("Refunds take 3 days.", personal=False), [None]),
        (True, "ann", noting("Has two children."), ["ann"]),
        (True, "ann", noting("Likes it brief.", "preference", personal=False), ["ann"]),
        (False, None, noting("Refunds take 3 days.", personal=False), [None]),
        (False, None, noting("Has two children."), []),
        (False, "ann", noting("Has two children.", run="run-9"), []),
    ],
)
def test_whom_a_learned_memory_belongs_to(
    reviewer, model, configure, share, user_id, note, expected
):
    configure(share_learned_facts=share)
    model.answers["Notes"] = note

    chat(reviewer, "Refund my order", user_id=user_id, outcome="success")

    assert [owner for owner, _ in memories(reviewer, status="")] == expected


def test_the_model_reads_one_user_at_a_time(reviewer, model):
    for user_id in ("ann", "bob", "ann"):
        reviewer.record(user_id=user_id, task=f"I am {user_id}", outcome="failure")

    run_jobs()

    tasks = [[run["task"] for run in call.data["runs"]] for call in model.calls_to("Notes")]
    assert tasks == [["I am ann", "I am ann"], ["I am bob"]]


@pytest.mark.parametrize(
    ("occurred_at", "current"), [("2020-01-01T00:00:00Z", "Berlin"), (None, "Oslo")]
)
def test_an_old_run_does_not_override_a_newer_fact(reviewer, model, occurred_at, current):
    reviewer.remember("Lives in Berlin", user_id="ann")
    model.answers["Notes"] = noting("Lives in Oslo")
    model.answers["Verdict"] = {"action": "supersede", "targets": ["m1"]}

    chat(reviewer, "I live in Oslo", user_id="ann", outcome="success", occurred_at=occurred_at)

    assert memories(reviewer) == [("ann", f"Lives in {current}")]
    assert len(memories(reviewer, status="pending")) == (current == "Berlin")


@pytest.mark.parametrize(
    ("said", "kept"),
    [
        ("Thanks. Please remember that my office is in Leeds.", ["my office is in Leeds."]),
        ("From now on, answer in Dutch!", ["From now on, answer in Dutch!"]),
        ("I prefer window seats. Book it.", ["I prefer window seats."]),
        ("I prefer to pay by card. Do you remember that hotel?", []),
    ],
)
def test_with_no_model_what_a_user_states_outright_is_remembered(reviewer, said, kept):
    chat(reviewer, said, user_id="ann")
    chat(reviewer, said)

    assert memories(reviewer, status="") == [("ann", text) for text in kept]


def test_ask_answers_from_evidence_and_names_only_what_it_was_shown(reviewer, agent, any_model):
    reviewer.author(SKILL, DESCRIPTION, RULE)
    memory_id = agent.remember("Refunds go to the gift card.", user_id="ann")
    agent.remember("Refunds go to the bank.", user_id="bob")
    any_model.answers["Reply"] = {
        "answer": "The gift card.",
        "evidence": [memory_id, "mem_made_up"],
    }
    question = {"scope": {"user_id": "ann"}, "question": "Refund my order? token=hunter2secret9"}

    assert agent.post("/v1/ask", question) == {"answer": "The gift card.", "evidence": [memory_id]}
    (call,) = any_model.calls
    assert RULE in call.text
    assert "bank" not in call.text and "hunter2secret9" not in call.text


def test_ask_with_no_evidence_calls_no_model(agent, model):
    assert agent.post("/v1/ask", {"question": "Where do refunds go?"})["evidence"] == []
    assert model.calls == []


@pytest.mark.parametrize(
    ("changes", "status", "wait"),
    [
        ({"llm_provider": "builtin"}, 503, "30"),
        ({}, 503, "30"),
        ({"daily_token_budget": 1}, 429, "3600"),
    ],
)
def test_ask_says_when_it_cannot_answer(agent, model, configure, changes, status, wait):
    configure(**changes)
    agent.remember("Refunds go to the gift card.")

    response = agent.request("POST", "/v1/ask", {"question": "Where do refunds go?"})

    assert (response.status_code, response["Retry-After"]) == (status, wait)
