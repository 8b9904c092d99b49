"""Runs that are read twice, and batches that a model or a budget cannot take whole."""

from datetime import timedelta

import pytest
from django.utils import timezone

from accounts.jobs import job_claim, job_run
from accounts.models import Job, Usage
from tests.learning.model_support import (
    DESCRIPTION,
    NO_LESSONS,
    SKILL,
    fail,
    jobs,
    outcome,
    teaching,
)
from tests.support.api import run_jobs
from tests.support.model import Raw


def say(caller, text, user_id="ann"):
    episode_id = caller.record(user_id=user_id, task=text, outcome="failure")
    run_jobs()
    return episode_id


def test_replay_does_not_bring_a_superseded_memory_back_for_review(reviewer):
    say(reviewer, "From now on, answer in Dutch.")
    say(reviewer, "From now on, answer in French.")
    (held,) = reviewer.get("/v1/memories", status="pending")
    reviewer.post(f"/v1/memories/{held['id']}/approve")

    reviewer.post("/v1/agents/default/replay")
    run_jobs()

    assert [memory["id"] for memory in reviewer.get("/v1/memories", status="")] == [held["id"]]


def test_a_refusal_over_one_user_costs_the_others_no_memory(reviewer, admin, model):
    note = {"memories": [{"run": "run-1", "kind": "fact", "text": "Has a dog."}]}
    model.answers["Notes"] = lambda call: Raw(stop="refusal") if "odd" in call.text else note
    reviewer.record(user_id="ann", task="Something odd", outcome="failure")

    say(reviewer, "I have a dog", user_id="bob")

    assert [memory["user_id"] for memory in reviewer.get("/v1/memories")] == ["bob"]
    assert [job["status"] for job in jobs(admin, "remember")] == ["failed"]
    assert len(model.calls_to("Notes")) == 1 + 3


@pytest.mark.parametrize("position", [0, 3, 7])
def test_a_run_that_the_model_refuses_takes_no_other_with_it(reviewer, model, position):
    model.answers["Reflections"] = lambda call: (
        Raw(stop="refusal") if f"number {position}" in call.text else NO_LESSONS
    )
    ids = [fail(reviewer, number) for number in range(8)]

    run_jobs()

    assert [id for id in ids if outcome(reviewer, id) != "nothing_new"] == [ids[position]]


def test_a_model_with_a_small_context_gets_fewer_runs(reviewer, model):
    model.answers["Reflections"] = lambda call: (
        Raw(status=400) if len(call.data["runs"]) > 2 else NO_LESSONS
    )
    ids = [fail(reviewer, number) for number in range(8)]

    run_jobs()

    assert {outcome(reviewer, id) for id in ids} == {"nothing_new"}


def test_a_budget_below_one_full_batch_still_learns(reviewer, model, configure):
    configure(daily_token_budget=30_000, reflect_debounce_seconds=0)
    long = [{"role": "user", "content": "Where is my refund? " * 70}] * 9
    ids = [fail(reviewer, number, messages=long) for number in range(8)]

    job_run(job_claim())

    assert outcome(reviewer, ids[0]) == "nothing_new"


def test_an_evolution_that_no_days_budget_covers_gives_up(
    reviewer, admin, model, configure, tenant, monkeypatch
):
    configure(reflect_on_failure=False, reflect_every_n_episodes=0, daily_token_budget=3500)
    reviewer.author(SKILL, DESCRIPTION, "Apologise first.")
    for number in range(6):
        fail(reviewer, number)
    model.answers["Mutation"] = {"edits": []}
    model.answers["Scores"] = lambda call: {
        "scores": [{"run": run["id"], "chance": 0.5} for run in call.data["runs"]]
    }
    reviewer.post(f"/v1/skills/{reviewer.get(f'/v1/skills/{SKILL}')['id']}/evolve")
    job_run(job_claim())
    assert Job.objects.get(kind="evolve").status == "queued"

    tomorrow = timezone.now() + timedelta(days=1)
    monkeypatch.setattr(timezone, "now", lambda: tomorrow)
    job_run(job_claim())

    assert Usage.objects.values("day").distinct().count() == 2
    assert jobs(admin, "evolve")[0]["result"]["result"] == "over_budget"


def test_what_a_model_says_of_a_users_run_goes_with_the_user(reviewer, admin, model):
    model.answers["Reflections"] = teaching(problem="She is divorcing, and changed her card.")
    fail(reviewer, 1, user_id="ann")
    fail(reviewer, 2, user_id="bob")
    run_jobs()
    assert "divorcing" in str(reviewer.get("/v1/changesets", status=""))

    admin.delete("/v1/admin/users/ann")

    kept = [reviewer.get("/v1/changesets", status=""), reviewer.get(f"/v1/skills/{SKILL}")]
    assert "divorcing" not in str(kept)


def test_a_chats_history_is_not_remembered_again_on_each_turn(reviewer):
    messages = []

    def turn(text):
        messages.extend([{"role": "user", "content": text}, {"role": "assistant", "content": "OK"}])
        reviewer.record(user_id="ann", session_id="chat", messages=messages, outcome="failure")
        run_jobs()

    turn("Remember that my office is in Leeds.")
    reviewer.delete(f"/v1/memories/{reviewer.get('/v1/memories')[0]['id']}")
    turn("I prefer window seats.")

    assert [m["content"] for m in reviewer.get("/v1/memories")] == ["I prefer window seats."]


@pytest.mark.parametrize("again", ["replay", "feedback"])
def test_a_deleted_memory_is_not_learned_again_from_the_same_run(reviewer, again):
    episode_id = say(reviewer, "Remember that my office is in Leeds.")
    reviewer.delete(f"/v1/memories/{reviewer.get('/v1/memories')[0]['id']}")

    if again == "replay":
        reviewer.post("/v1/agents/default/replay")
    else:
        reviewer.post("/v1/feedback", {"episode_id": episode_id, "score": 1})
    run_jobs()

    assert reviewer.get("/v1/memories", status="") == []
    say(reviewer, "Remember that my office is in Leeds.")
    assert len(reviewer.get("/v1/memories")) == 1
