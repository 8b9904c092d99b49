from datetime import timedelta

import pytest
from django.utils import timezone

from governance.canary import EXPIRED, canaries_expire
from governance.canary_report import canary_series
from governance.models import Assignment, Experiment
from skills.models import Skill
from tests.governance.support import NEW, OLD, TASK, Desk, add, arm_of
from tests.support.api import run_jobs

# A small cap makes for a weak prior, so that three rounds decide.
QUICK = {"canary_max_samples": 6}


def counts(desk):
    experiment = desk.experiment()
    return experiment["incumbent_n"], experiment["candidate_n"]


@pytest.mark.parametrize(
    ("uses", "policy", "review", "status"),
    [
        (3, {}, {}, "canary"),
        (2, {}, {}, "applied"),
        (3, {"canary_enabled": False}, {}, "applied"),
        (3, {}, {"skip_canary": True}, "applied"),
    ],
)
def test_when_a_canary_starts(desk, uses, policy, review, status):
    desk.policy(canary_min_samples=3, **policy)
    desk.write()
    desk.traffic(uses, "success")
    assert desk.approve(desk.propose_edit(), **review) == status
    assert desk.rules() == [OLD if status == "canary" else NEW]


def test_additions_and_authored_changes_skip_the_canary(desk):
    desk.policy(canary_min_samples=1, auto_approve_medium_risk=True)
    desk.write()
    desk.traffic(1, "success")
    assert desk.status(desk.propose(add(NEW))) == "applied"
    assert desk.write(OLD)["status"] == "applied"
    assert desk.status(desk.propose_edit()) == "canary"


def test_each_arm_gets_its_own_text(desk):
    desk.canary()
    for arm, text, other in [("incumbent", OLD, NEW), ("candidate", NEW, OLD)]:
        recall, _ = desk.recall_on(arm)
        assert text in recall["instructions"] and other not in recall["instructions"]
        assert recall["skills"][0]["bullets"][0]["content"] == text


@pytest.mark.parametrize("unit", ["session_id", "user_id"])
def test_an_arm_is_kept_when_the_odds_change(desk, unit):
    desk.canary(canary_threshold=0.999999999, canary_max_samples=9)

    def arms():
        return [arm_of(desk.recall(TASK, **{unit: f"u{n}"})) for n in range(25)]

    first = arms()
    desk.duel(5, winner="candidate")
    assert arms() == first
    assert set(first) == {"incumbent", "candidate"}


def test_a_session_counts_once_with_its_mean(desk):
    desk.canary()
    _, session_id = desk.recall_on("candidate")
    for outcome in ("success", "success", "success", "failure", "unknown"):
        desk.run(TASK, session_id=session_id, outcome=outcome)
    assert counts(desk) == (0, 1)
    assert Experiment.objects.get().candidate_total == pytest.approx(0.75)


def test_a_recall_is_credited_once_and_only_to_its_agent(desk):
    desk.canary()
    recall_id = desk.recall_on("candidate")[0]["recall_id"]
    desk.record(agent_id="other", recall_id=recall_id, outcome="success")
    assert counts(desk) == (0, 0)
    episode_id = desk.record(recall_id=recall_id, outcome="success")
    desk.record(recall_id=recall_id, outcome="success")
    desk.post("/v1/feedback", {"episode_id": episode_id, "score": 0.25})
    assert Experiment.objects.get().candidate == (1, 0.25)


def test_a_better_candidate_is_promoted(desk):
    id = desk.canary(**QUICK)
    desk.duel(2, winner="candidate")
    assert desk.status(id) == "canary"
    desk.duel(1, winner="candidate")
    assert (desk.status(id), desk.experiment()["status"]) == ("applied", "promoted")
    assert (desk.rules(), desk.versions()[0]["changeset_id"]) == ([NEW], id)
    [entry] = desk.audit("canary.promoted")
    assert (entry["actor"], entry["details"]["result"]) == ("system:canary", "applied")
    assert entry["details"]["p_better"] >= 0.95
    assert arm_of(desk.recall(TASK)) is None
    assert not Assignment.objects.exists()


def test_a_worse_candidate_is_rejected_early(desk):
    id = desk.canary()
    late = desk.recall_on("candidate")[0]["recall_id"]
    desk.duel(3, winner="incumbent")
    assert "did worse" in desk.changeset(id)["rejection_reason"]
    desk.record(recall_id=late, outcome="success")
    assert (desk.status(id), desk.rules(), counts(desk)) == ("rejected", [OLD], (3, 3))


def test_an_undecided_candidate_is_rejected_at_the_cap(desk):
    id = desk.canary(canary_max_samples=4)
    desk.duel(4, winner=None)
    assert "inconclusive" in desk.changeset(id)["rejection_reason"]


def test_the_queue_goes_on_in_order_after_a_rejection(desk):
    running = desk.canary()
    edit = desk.propose_edit("Run the smoke tests twice over")
    assert desk.approve(edit) == "approved"
    addition = desk.propose(add("Watch the error rate for an hour"))
    assert desk.audit("changeset.queued")[0]["details"] == {"behind": desk.experiment()["id"]}
    assert desk.act(running, "stop", comment="wrong idea") == {"status": "rejected"}
    assert "wrong idea" in desk.changeset(running)["rejection_reason"]
    assert (desk.status(edit), desk.status(addition)) == ("canary", "approved")
    desk.act(edit, "stop")
    assert desk.status(addition) == "applied"


def test_the_queue_is_stale_after_a_promotion(desk):
    desk.canary(**QUICK)
    queued = desk.write(OLD, "Watch the error rate for an hour")
    assert queued["status"] == "approved"
    desk.duel(3, winner="candidate")
    assert desk.status(queued["changeset_id"]) == "failed"
    assert desk.act(queued["changeset_id"], "repropose")["status"] == "applied"
    assert desk.rules() == [NEW, "Watch the error rate for an hour"]


def test_a_queued_change_can_be_stopped_and_a_canary_cannot_be_reviewed(desk):
    running = desk.canary()
    assert desk.act(desk.propose(add("Watch the error rate")), "stop") == {"status": "rejected"}
    assert desk.act(running, "review", approve=False, expect=409)["detail"] == "changeset is canary"


def test_a_rollback_ends_the_canary_and_fails_the_queue(desk):
    running = desk.canary()
    queued = desk.propose(add("Watch the error rate"))
    assert desk.control("rollback", version=1) == {"version": 2}
    assert desk.changeset(running)["rejection_reason"] == f"rolled back by {desk.actor.name}"
    assert (desk.status(queued), desk.experiment()["status"]) == ("failed", "rejected")


def test_a_canary_expires_on_the_schedule(desk):
    running = desk.canary()
    queued = desk.propose(add("Watch the error rate"))
    canaries_expire(timezone.now() + timedelta(days=13))
    assert desk.status(running) == "canary"
    canaries_expire(timezone.now() + timedelta(days=14))
    assert desk.changeset(running)["rejection_reason"] == EXPIRED
    assert (desk.experiment()["status"], desk.status(queued)) == ("expired", "applied")
    assert len(desk.audit("canary.expired")) == 1


def test_curating_any_agent_expires_the_tenants_canaries(desk):
    running = desk.canary(canary_max_days=0)
    desk.post("/v1/agents/another/curate")
    run_jobs()
    assert desk.changeset(running)["rejection_reason"] == EXPIRED


@pytest.mark.parametrize("status", ["deprecated", "archived"])
def test_a_canary_expires_with_its_skill(desk, status):
    running = desk.canary()
    if status == "deprecated":
        desk.control("disable")
    else:
        Skill.objects.update(status=status)
        canaries_expire()
    assert desk.changeset(running)["rejection_reason"] == EXPIRED


def test_agents_decide_a_shared_skills_canary_together(desk):
    desk.policy(canary_min_samples=3, **QUICK)
    desk.write(agent_id="*")
    desk.traffic(3, "success")
    id = desk.propose_edit(agent_id="*")
    assert desk.approve(id) == "canary"
    for agent_id in ("a", "b", "c"):
        Desk("learn", agent_ids=[agent_id]).duel(1, winner="candidate", agent_id=agent_id)
    assert desk.rules(agent_id="z") == [NEW]


def test_the_status_is_in_plain_words(desk):
    desk.canary()
    assert desk.experiment()["p_candidate_better"] is None
    desk.duel(2, winner="candidate")
    assert desk.experiment()["summary"].startswith("needs about ")
    now = timezone.now()
    Experiment.objects.update(started_at=now - timedelta(days=13))
    assert desk.experiment()["summary"].endswith("at this pace it expires first")
    Experiment.objects.update(credited_at=now - timedelta(days=3))
    assert desk.experiment()["summary"] == "no traffic for 3 days"
    [day] = canary_series(Experiment.objects.get())
    assert (day["candidate_n"], day["candidate_success"]) == (2, 0.75)
