"""The guard over what policy applied with no canary."""

import pytest

from learning.library import library_of
from skills.models import Skill
from tests.governance.support import DESCRIPTION, NEW, OLD, TASK, add, op

OTHER = "Watch the error rate for an hour"
SMALL = {"canary_min_samples": 6, "canary_max_samples": 20}


@pytest.fixture
def proven(desk):
    desk.policy(**SMALL)
    desk.write()
    desk.traffic(10, "success")


def is_watched():
    return Skill.objects.get().guarded_since is not None


def test_a_harmful_rule_is_rolled_back_and_everyone_is_told(desk, proven):
    id = desk.propose(add(NEW))
    desk.traffic(5, "failure")
    assert desk.rules() == [OLD, NEW]
    desk.run(TASK, outcome="failure")
    assert (desk.rules(), desk.versions()[0]["source"]) == ([OLD], "rollback:v1")
    undone = desk.changeset(id)["undone"]
    assert undone["by"] == desk.audit("skill.rollback")[0]["actor"] == "system:guard"
    assert "100% of 10 sessions" in undone["reason"] and "0% of 6 sessions" in undone["reason"]
    assert [each.reason for each in library_of("default").refused] == [undone["reason"]]
    desk.traffic(10, "failure")
    assert desk.skill()["version"] == 3


def test_a_batch_larger_than_the_watch_is_still_judged(desk, proven):
    desk.propose(add(NEW))
    desk.traffic(25, "failure")
    assert desk.rules() == [OLD]


def test_a_harmless_rule_is_released_and_not_blamed_for_later_trouble(desk, proven):
    desk.propose(add(NEW))
    desk.traffic(20, "success")
    desk.traffic(1, "failure")
    assert not is_watched()
    desk.traffic(30, "failure")
    assert desk.rules() == [OLD, NEW]


def test_one_long_bad_session_undoes_nothing(desk, proven):
    desk.propose(add(NEW))
    for _ in range(8):
        desk.run(TASK, session_id="unlucky", outcome="failure")
    assert desk.rules() == [OLD, NEW]


def test_harm_is_found_across_versions_that_follow_quickly(desk, proven):
    for rule in (NEW, OTHER):
        desk.propose(add(rule))
        desk.traffic(3, "failure")
    assert desk.rules() == [OLD]


def test_only_the_harmful_version_is_undone_and_the_one_before_stays_watched(desk, proven):
    first = desk.propose(add(OTHER))
    desk.traffic(7, "success")
    desk.propose(add(NEW))
    desk.traffic(6, "failure")
    assert (desk.rules(), desk.changeset(first)["undone"]) == ([OLD, OTHER], None)
    desk.traffic(13, "failure")
    assert desk.rules() == [OLD]
    assert not is_watched()


def test_a_restored_version_brings_its_evidence_as_the_baseline(desk, proven):
    desk.write(OTHER)
    desk.control("rollback", version=1)
    desk.propose(add(NEW))
    desk.traffic(6, "failure")
    assert desk.rules() == [OLD]


@pytest.mark.parametrize("how", ["reviewed", "built on", "locked", "switched off"])
def test_what_a_person_decided_is_left_alone(desk, proven, how):
    desk.policy(
        **SMALL, auto_approve_low_risk=how != "reviewed", guard_enabled=how != "switched off"
    )
    id = desk.propose(add(NEW))
    if how == "reviewed":
        desk.approve(id)
    elif how == "built on":
        desk.write(OLD, NEW, OTHER)
    elif how == "locked":
        desk.control("lock")
    desk.traffic(10, "failure")
    assert NEW in desk.rules()


def test_a_new_skill_that_does_worse_than_its_holdout_is_disabled(desk):
    desk.policy(**SMALL, holdout_rate=0.5)
    id = desk.propose(op("create_skill", description=DESCRIPTION), add(NEW))
    desk.traffic(50, lambda recall: "success" if recall["holdout"] else "failure")
    assert desk.skill()["status"] == "deprecated"
    assert "without it succeeded in 100%" in desk.changeset(id)["undone"]["reason"]
    assert desk.audit("skill.disable")[0]["actor"] == "system:guard"
    desk.control("disable", disabled=False)
    desk.traffic(10, lambda recall: "success" if recall["holdout"] else "failure")
    assert (desk.skill()["status"], desk.changeset(id)["undone"]) == ("active", None)


def test_a_new_skill_with_no_holdout_has_nothing_to_be_compared_with(desk):
    desk.policy(**SMALL)
    desk.propose(op("create_skill", description=DESCRIPTION), add(NEW))
    desk.traffic(20, "failure")
    assert desk.skill()["status"] == "active" and not is_watched()
