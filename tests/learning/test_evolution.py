import pytest
from hypothesis import given
from hypothesis import strategies as st

from learning.pareto import front_weights
from tests.learning.model_support import DESCRIPTION, RULE, SKILL, fail, jobs, rules
from tests.support.api import run_jobs
from tests.support.model import Raw

START = "Apologise for the trouble first."


def scoring(chance):
    """`chance` gets a run's task and the texts of the skill's rules."""

    def answer(call):
        texts = [rule["text"] for rule in call.data["skill"]["rules"]]
        runs = call.data["runs"]
        return {"scores": [{"run": r["id"], "chance": chance(r["task"], texts)} for r in runs]}

    return answer


def tasks_shown(model, role):
    return {run["task"] for call in model.calls_to(role) for run in call.data["runs"]}


@pytest.fixture
def evolve(reviewer, admin, model, configure):
    configure(reflect_on_failure=False, reflect_every_n_episodes=0)
    reviewer.author(SKILL, DESCRIPTION, START)
    for number in range(12):
        fail(reviewer, number, outcome="failure" if number % 3 else "success")
    model.answers["Mutation"] = {
        "edits": [{"action": "add", "text": RULE, "problem": "Wrong card."}]
    }
    model.answers["Scores"] = scoring(lambda task, texts: 0.9 if RULE in texts else 0.4)

    def run():
        reviewer.post(f"/v1/skills/{reviewer.get(f'/v1/skills/{SKILL}')['id']}/evolve", expect=202)
        run_jobs()
        return jobs(admin, "evolve")[0]

    return run


def test_a_gain_on_held_out_runs_becomes_one_net_changeset(reviewer, any_model, evolve):
    assert evolve()["result"]["result"] == "proposed"

    changeset = reviewer.get("/v1/changesets", status="")[0]
    assert (changeset["source"], changeset["status"]) == ("evolution", "applied")
    assert (changeset["baseline_score"], changeset["eval_score"]) == (0.4, 0.9)
    assert rules(reviewer) == [START, RULE]
    held_out = {run["task"] for run in any_model.calls_to("Scores")[-1].data["runs"]}
    assert len(held_out) == 6 and held_out.isdisjoint(tasks_shown(any_model, "Mutation"))


def test_a_gain_only_on_the_runs_that_it_saw_is_not_proposed(reviewer, model, evolve):
    model.answers["Scores"] = scoring(
        lambda task, texts: 0.9 if RULE in texts and task in tasks_shown(model, "Mutation") else 0.4
    )

    assert "held-out" in evolve()["result"]["detail"]
    assert len(reviewer.get("/v1/changesets", status="")) == 1


def test_the_minibatch_gate_discards_cheaply_and_tells_the_next_mutation(model, evolve):
    model.answers["Scores"] = scoring(lambda task, texts: 0.4)

    assert evolve()["result"]["result"] == "no_gain"
    assert [len(call.data["runs"]) for call in model.calls_to("Scores")] == [6, 3, 3, 3, 3]
    assert [len(call.data["refused"]) for call in model.calls_to("Mutation")] == [0, 1, 2, 3]


def test_a_low_score_waits_for_review_and_once_rejected_is_not_proposed_again(
    reviewer, model, evolve
):
    model.answers["Scores"] = scoring(lambda task, texts: 0.6 if RULE in texts else 0.4)
    evolve()
    (changeset,) = reviewer.get("/v1/changesets")
    reviewer.post(f"/v1/changesets/{changeset['id']}/review", {"approve": False, "comment": "no"})

    assert evolve()["result"]["result"] == "no_gain"
    assert model.calls_to("Mutation")[-1].data["refused"][0]["reason"] == "no"


def test_the_net_diff_is_at_most_three_times_the_cap(reviewer, model, evolve, configure):
    configure(max_ops_per_changeset=2, evolve_iterations=6, auto_approve_low_risk=False)
    model.answers["Scores"] = scoring(lambda task, texts: len(texts) / 20)
    model.answers["Mutation"] = lambda call: {
        "edits": [{"action": "add", "text": f"Rule {len(model.calls)} part {n}."} for n in range(5)]
    }

    evolve()

    assert len(reviewer.get("/v1/changesets")[0]["ops"]) == 6


def test_an_edit_of_an_unknown_rule_is_dropped(reviewer, model, evolve):
    model.answers["Mutation"]["edits"].append({"action": "remove", "rule_id": "b-00000000"})

    evolve()

    assert rules(reviewer) == [START, RULE]


@pytest.mark.parametrize("role", ["Scores", "Mutation"])
@pytest.mark.parametrize(
    "answer", [Raw("{", stop="cut"), Raw(stop="refusal"), Raw(status=429), {"scores": []}]
)
def test_a_failing_model_changes_nothing(reviewer, model, evolve, role, answer):
    model.answers[role] = answer

    assert (evolve()["status"], rules(reviewer)) == ("failed", [START])


def test_curation_nominates_a_weak_skill_once(reviewer, admin, model, evolve):
    model.answers["Scores"] = scoring(lambda task, texts: 0.4)
    for _ in range(2):
        reviewer.post("/v1/agents/default/curate")
        run_jobs()

    assert len(jobs(admin, "evolve")) == 1


def test_it_says_why_it_cannot_run(reviewer, evolve, configure):
    configure(llm_provider="builtin")
    assert evolve()["result"]["detail"] == "evolution needs a model provider"

    skill_id = reviewer.get(f"/v1/skills/{SKILL}")["id"]
    reviewer.post(f"/v1/skills/{skill_id}/lock")
    reviewer.post(f"/v1/skills/{skill_id}/evolve", expect=409)


def test_a_specialist_stays_on_the_front_and_a_dominated_candidate_does_not():
    assert front_weights([[1, 0, 0], [0.5, 1, 1], [0.5, 1, 0]]) == [1, 2, 0]


@given(st.lists(st.lists(st.sampled_from([0, 0.5, 1]), min_size=3, max_size=3), min_size=1))
def test_some_parent_can_always_be_picked(table):
    assert sum(front_weights(table)) >= 3
