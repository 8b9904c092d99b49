"""Rivals on threads and connections of their own. Each race has one winner."""

from functools import partial

import pytest

from tests.governance.support import DESCRIPTION, NAME, NEW, OLD, TASK, add
from tests.support.api import at_once

pytestmark = pytest.mark.django_db(transaction=True)


def race(desk, *requests):
    return at_once(*(partial(desk.request, "POST", *request) for request in requests))


def codes(responses):
    return sorted(response.status_code for response in responses)


def review(id, approve=True):
    return f"/v1/changesets/{id}/review", {"approve": approve}


def rollback(desk, version):
    return f"/v1/skills/{desk.skill()['id']}/rollback", {"version": version}


def run(desk, arm, outcome):
    return "/v1/episodes", {"recall_id": desk.recall_on(arm)[0]["recall_id"], "outcome": outcome}


def history(desk):
    versions = desk.versions()[::-1]
    assert [each["version"] for each in versions] == list(range(1, desk.skill()["version"] + 1))
    return [each["source"] for each in versions]


def one_run_from_promotion(desk):
    id = desk.canary(canary_max_samples=9)
    desk.duel(2, winner="candidate")
    for _ in range(2):
        desk.run_on("incumbent", "failure")
    return id


def test_approving_against_rejecting(desk):
    desk.write()
    id = desk.propose_edit()
    responses = race(desk, *(review(id, approve) for approve in [True, False] * 3))
    assert codes(responses) == [200] + [409] * 5
    [won] = (response.json()["status"] for response in responses if response.status_code == 200)
    assert (desk.status(id), desk.rules()) == (won, [NEW if won == "applied" else OLD])


def test_six_approvals(desk):
    desk.write()
    assert codes(race(desk, *[review(desk.propose_edit())] * 6)) == [200] + [409] * 5
    assert history(desk) == ["api", "curation"]


@pytest.mark.parametrize(
    ("uses", "statuses"),
    [(0, ["applied", "failed", "failed"]), (1, ["approved", "approved", "canary"])],
)
def test_rival_changesets(desk, uses, statuses):
    desk.policy(canary_min_samples=1)
    desk.write()
    desk.traffic(uses, "success")
    responses = race(desk, *(review(desk.propose_edit(f"{NEW} {n}")) for n in range(3)))
    assert sorted(response.json()["status"] for response in responses) == statuses
    assert len(history(desk)) == 2 - uses and desk.changesets("pending") == []


@pytest.mark.parametrize("texts", [1, 6])
def test_rival_imports_for_an_agent_that_is_new(desk, texts):
    head = f"---\nname: {NAME}\ndescription: {DESCRIPTION}\n---\n"
    files = [{"markdown": f"{head}- {OLD} {n % texts}\n"} for n in range(6)]
    responses = race(desk, *(("/v1/skills/import", file) for file in files))
    statuses = sorted(response.json()["status"] for response in responses)
    assert statuses == ["applied"] * texts + ["unchanged"] * (6 - texts)
    assert history(desk) == ["import"] * texts and len(desk.rules()) == 1


def test_rival_rollbacks(desk):
    desk.write()
    desk.write(NEW)
    assert codes(race(desk, *[rollback(desk, 1)] * 6)) == [200] + [409] * 5
    assert history(desk) == ["api", "api", "rollback:v1"]


def test_rival_reproposals(desk):
    desk.write()
    id = desk.propose_edit()
    desk.propose(add("Watch the error rate"))
    assert codes(race(desk, *[(f"/v1/changesets/{id}/repropose",)] * 4)) == [200] + [409] * 3
    assert len(desk.changesets("pending")) == 1


@pytest.mark.parametrize("order", [1, -1])
def test_a_verdict_against_a_rollback(desk, order):
    id = one_run_from_promotion(desk)
    rivals = [run(desk, "candidate", "success"), rollback(desk, 1)][::order]
    assert codes(race(desk, *rivals)) == [200, 200]
    assert (desk.status(id), desk.experiment()["status"], history(desk)) in [
        ("applied", "promoted", ["api", "curation", "rollback:v1"]),
        ("rejected", "rejected", ["api", "rollback:v1"]),
    ]
    assert OLD in desk.recall(TASK)["instructions"]


def test_six_verdicts_at_once(desk):
    id = one_run_from_promotion(desk)
    assert codes(race(desk, *(run(desk, "candidate", "success") for _ in range(6)))) == [200] * 6
    assert (desk.status(id), history(desk)) == ("applied", ["api", "curation"])
    assert (len(desk.audit("canary.promoted")), desk.skill()["uses"]) == (1, 15)


def test_verdicts_from_several_agents_on_a_shared_skill(desk):
    desk.policy(canary_min_samples=3, canary_max_samples=9)
    desk.write(agent_id="*")
    desk.traffic(3, "success")
    desk.approve(desk.propose_edit(agent_id="*"))
    for _ in range(4):
        desk.run_on("incumbent", "failure")
    runs = [
        {
            "scope": {"agent_id": agent_id},
            "recall_id": desk.recall_on("candidate", agent_id=agent_id)[0]["recall_id"],
            "outcome": "success",
        }
        for agent_id in "abcdef"
    ]
    assert codes(race(desk, *(("/v1/episodes", each) for each in runs))) == [200] * 6
    assert (desk.rules(), len(history(desk)), desk.skill()["uses"]) == ([NEW], 2, 13)


def test_the_guard_acts_once(desk):
    desk.policy(canary_min_samples=3)
    desk.write()
    desk.traffic(10, "success")
    desk.propose(add(NEW))
    assert codes(race(desk, *(run(desk, None, "failure") for _ in range(6)))) == [200] * 6
    assert history(desk) == ["api", "curation", "rollback:v1"]


def test_rival_retractions_withdraw_credit_once(desk):
    desk.write()
    desk.traffic(5, "success")
    assert codes(race(desk, *[("/v1/retractions", {"key_id": desk.key_id})] * 4)) == [200] * 4
    assert desk.skill()["uses"] == 0
