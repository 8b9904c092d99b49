"""Rollback, pin, lock and disable."""

import pytest

from tests.governance.support import DESCRIPTION, NAME, NEW, OLD, TASK, add, op
from tests.support.api import Caller


def test_a_rollback_is_a_new_version_and_keeps_the_counters(desk):
    desk.write()
    desk.traffic(2, "success")
    before = desk.skill()
    undone = desk.author(NAME, "Deploying a service", NEW)["changeset_id"]
    assert desk.control("rollback", version=1, reason="broke staging") == {"version": 3}
    newest, second, first = desk.versions()
    assert (newest["source"], newest["changeset_id"]) == ("rollback:v1", None)
    assert (newest["bullets"], newest["description"]) == (first["bullets"], DESCRIPTION)
    assert second["bullets"][0]["content"] == NEW
    after = desk.skill()
    assert all(after[name] == before[name] for name in ("bullets", "uses", "success_rate"))
    assert OLD in desk.recall(TASK)["instructions"]
    assert "broke staging" in desk.changeset(undone)["undone"]["reason"]
    details = desk.audit("skill.rollback")[0]["details"]
    assert (details["to_version"], details["new_version"]) == (1, 3)


def test_rolling_forward_puts_a_change_back_in_effect(desk):
    desk.write()
    id = desk.write(NEW)["changeset_id"]
    desk.control("rollback", version=1)
    desk.control("rollback", version=2)
    assert (desk.rules(), desk.changeset(id)["undone"]) == ([NEW], None)
    desk.control("rollback", version=3)
    assert desk.rules() == [OLD] and desk.changeset(id)["undone"]


@pytest.mark.parametrize(("version", "status"), [(1, 409), (9, 404), (0, 422), (2**63, 422)])
def test_a_repeated_or_impossible_rollback_is_refused(desk, version, status):
    desk.write()
    desk.write(NEW)
    desk.control("rollback", version=1)
    desk.control("rollback", version=version, expect=status)
    assert desk.skill()["version"] == 3


def test_a_pin_does_not_freeze_content(desk):
    desk.write()
    assert desk.control("pin") == {"pinned": True}
    assert desk.status(desk.propose(add(NEW))) == "applied"
    assert desk.skill()["pinned"]


def test_a_lock_stops_learning_but_not_people(desk):
    desk.write()
    waiting = desk.propose_edit()
    assert desk.control("lock") == {"locked": True}
    assert desk.approve(waiting) == "failed"
    assert "locked" in desk.act(waiting, "repropose", expect=409)["detail"]
    assert desk.status(desk.propose(add(NEW))) == "failed"
    assert desk.write(OLD, "Tell the team about it")["status"] == "applied"
    desk.control("lock", locked=False)
    assert desk.approve(desk.act(waiting, "repropose")["changeset_id"]) == "applied"


def test_a_lock_ends_learned_work_and_lets_a_persons_through(desk):
    on_trial = desk.canary()
    learned = desk.propose(add("Watch the error rate for an hour"))
    authored = desk.write(OLD, "Tell the team about it")["changeset_id"]
    desk.control("lock")
    statuses = [desk.status(id) for id in (on_trial, learned, authored)]
    assert statuses == ["rejected", "failed", "applied"]
    assert desk.skill()["locked"] and desk.rules() == [OLD, "Tell the team about it"]


def test_the_holdout_never_withholds_a_locked_skill(desk):
    desk.policy(holdout_rate=1)
    desk.write()
    assert desk.recall(TASK)["skills"] == []
    desk.control("lock")
    recall = desk.recall(TASK)
    assert recall["holdout"] and OLD in recall["instructions"]


def test_a_learned_skill_cannot_quietly_shadow_a_shared_one(desk):
    desk.write(agent_id="*")
    id = desk.propose(op("create_skill", description=DESCRIPTION), add(NEW))
    assert (desk.changeset(id)["risk"], desk.status(id)) == ("high", "pending")
    assert desk.approve(id) == "applied"
    assert desk.rules() == [NEW]
    desk.control("lock", agent_id="*")
    assert NEW not in desk.recall(TASK)["instructions"]
    assert desk.status(desk.propose(add("Watch the error rate"))) == "pending"


def test_a_disabled_skill_is_not_served_until_it_is_enabled(desk):
    desk.write()
    assert desk.control("disable") == {"status": "deprecated"}
    assert desk.recall(TASK)["instructions"] == ""
    desk.get(f"/v1/skills/{NAME}/SKILL.md", expect=404)
    assert desk.status(desk.propose(add(NEW))) == "failed"
    assert desk.control("disable", disabled=False) == {"status": "active"}
    assert OLD in desk.recall(TASK)["instructions"]
    assert [entry["details"]["disabled"] for entry in desk.audit("skill.disable")] == [False, True]


@pytest.mark.parametrize("action", ["rollback", "pin", "lock", "disable"])
def test_only_reviewers_of_that_agent_control_a_skill(desk, agent, outsider, action):
    desk.write()
    desk.write(agent_id="*")
    own, shared = desk.skill(), desk.skill(agent_id="*")
    bound = Caller("review", agent_ids=["other"])
    for caller, skill, status in [
        (agent, own, 403),
        (outsider, own, 404),
        (bound, own, 404),
        (bound, shared, 403),
    ]:
        caller.post(f"/v1/skills/{skill['id']}/{action}", {"version": 1}, expect=status)
    assert (desk.skill(), desk.skill(agent_id="*")) == (own, shared)
