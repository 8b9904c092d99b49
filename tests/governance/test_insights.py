"""The holdout, and what insights make of it."""

from datetime import timedelta

import pytest
from django.utils import timezone

from governance.models import Tally
from skills.evidence import effects_add
from tests.governance.support import NAME, OLD, TASK, Desk


def only_with_skills(recall):
    return "failure" if recall["holdout"] else "success"


def tally(arm, n, successes, *, rate=0.05, day="2027-01-01"):
    Tally.objects.create(
        agent_id="default", arm=arm, rate=rate, day=day, n=n, total=successes, squares=successes
    )


def test_an_unknown_agent_has_empty_insights(desk):
    insights = desk.insights("nobody")
    assert (insights["learning_lift"], insights["pending_changesets"]) == (None, 0)
    assert insights["skills"] == insights["experiments"] == insights["problem_rules"] == []
    assert insights["tenant_learning_cost_30d"]["by_purpose"] == {}


def test_the_holdout_withholds_skills_but_not_memories(desk):
    desk.policy(holdout_rate=1)
    desk.write()
    desk.remember("The billing service deploys to production on Mondays")
    recall = desk.recall(TASK)
    assert (recall["holdout"], recall["skills"], recall["skill_index"]) == (True, [], [])
    assert "Mondays" in recall["instructions"] and OLD not in recall["instructions"]
    desk.record(recall_id=recall["recall_id"], outcome="success")
    assert desk.export()[0]["served"][0]["arm"] == "holdout"
    assert desk.skill()["uses"] == 0


def test_a_session_stays_in_or_out_of_the_holdout(desk):
    desk.policy(holdout_rate=0.5)
    draws = [[desk.recall(TASK, session_id=f"s{n}")["holdout"] for n in range(20)] for _ in "ab"]
    assert draws[0] == draws[1] and 0 < sum(draws[0]) < 20


def test_lift_is_measured_for_the_agent_and_for_each_skill(desk):
    desk.policy(holdout_rate=0.5)
    desk.write()
    desk.traffic(40, only_with_skills)
    insights = desk.insights()
    lift, [skill], [day] = insights["learning_lift"], insights["skills"], insights["lift_by_day"]
    assert lift["treated_n"] + lift["holdout_n"] == 40 and lift["significant"]
    assert 0 < lift["lift_90ci"][0] < lift["lift"] < lift["lift_90ci"][1]
    assert skill["lift"] == day["to_date"] == lift
    assert (skill["name"], skill["uses"]) == (NAME, lift["treated_n"])
    assert (day["treated_success"], day["holdout_success"]) == (1, 0)


def test_only_rewarded_recalls_that_a_skill_fitted_count_and_a_session_once(desk):
    desk.write()
    desk.run("bake a lemon cake", outcome="success")
    desk.run(TASK, outcome="unknown")
    desk.record(task=TASK, outcome="success", skills_loaded=[NAME])
    for outcome in ("success", "failure"):
        desk.run(TASK, session_id="one", outcome=outcome)
    lift = desk.insights()["learning_lift"]
    assert (lift["treated_n"], lift["treated_success"], lift["significant"]) == (1, 0.5, False)


def test_insights_are_limited_to_the_agent(desk, outsider):
    desk.canary()
    desk.propose_edit("Something else altogether here")
    skill = desk.skill()
    effects_add({(skill["id"], skill["bullets"][0]["id"], "harmful"): 2})
    own, other = desk.insights(), desk.insights("other")
    assert (own["pending_changesets"], own["problem_rules"][0]["harmful"]) == (1, 2)
    assert other == desk.insights("nobody") | {"agent_id": "other"}
    assert other["experiments"] == other["problem_rules"] == []
    assert outsider.get("/v1/agents/default/insights")["skills"] == []
    Desk("learn", agent_ids=["other"]).get("/v1/agents/default/insights", expect=403)


def test_a_change_of_rate_while_the_agent_improves_is_not_lift(desk):
    desk.record()
    tally("treated", 9500, 4750)
    tally("holdout", 500, 250)
    tally("treated", 2000, 1800, rate=0.5, day="2027-01-02")
    tally("holdout", 2000, 1800, rate=0.5, day="2027-01-02")
    tally("treated", 5000, 0, rate=0, day="2027-01-03")
    insights = desk.insights()
    lift = insights["learning_lift"]
    assert lift["lift"] == pytest.approx(0, abs=0.002) and not lift["significant"]
    assert (lift["treated_n"], lift["holdout_n"]) == (11_500, 2500)
    assert not insights["sample_ratio"]["mismatch"]


@pytest.mark.parametrize(("held_out", "mismatch"), [(50, False), (38, False), (15, True)])
def test_a_holdout_that_loses_its_runs_is_flagged(desk, held_out, mismatch):
    tally("treated", 950, 700)
    tally("holdout", held_out, 10)
    ratio = desk.insights()["sample_ratio"]
    assert (ratio["expected_share"], ratio["mismatch"]) == (0.05, mismatch)


def test_the_series_shows_the_last_days_and_sums_them_all(desk):
    for age in range(100):
        tally("treated", 2, 1, day=str(timezone.now().date() - timedelta(age)))
    series = desk.insights()["lift_by_day"]
    assert [day["to_date"]["treated_n"] for day in series] == list(range(22, 202, 2))


@pytest.mark.parametrize("size", [1, 12])
def test_insights_read_no_runs(desk, size, django_assert_num_queries):
    desk.canary()
    for number in range(size):
        desk.author(f"skill-{number}", "Baking a cake", OLD)
    desk.traffic(size, "success")
    with django_assert_num_queries(10) as queries:
        desk.insights()
    assert not any("episodes_" in query["sql"].partition(" FROM ")[2] for query in queries)
