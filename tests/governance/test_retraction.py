import pytest

from accounts.actors import system_actor
from episodes import retraction
from governance.lifecycle import lifecycles_advance
from governance.models import Tally
from memories.models import MemorySource
from memories.store import memory_add
from tests.governance.support import CODING, IMPORTS, LINT, NEW, OLD, TASK, Desk, add
from tests.support.api import run_jobs


@pytest.fixture
def rogue(db):
    return Desk("learn")


def retract(desk, **body):
    return desk.post("/v1/retractions", body)


def test_a_run_gives_back_its_credit_once(desk):
    desk.write()
    bad, _ = desk.run(TASK, outcome="success"), desk.run(TASK, outcome="failure")
    assert [retract(desk, episode_id=bad)["episodes"] for _ in range(2)] == [1, 0]
    desk.post("/v1/feedback", {"episode_id": bad, "score": 1})
    skill = desk.skill()
    assert (skill["uses"], skill["success_rate"], skill["bullets"][0]["used"]) == (1, 0.333, 1)
    assert desk.insights()["learning_lift"]["treated_n"] == 1
    assert (desk.export()[0]["retracted"], desk.export()[0]["reward"]) == (True, None)


def test_only_rules_with_no_other_support_are_put_up_for_removal(desk, rogue):
    for number in (0, 1):
        rogue.fail(number, LINT, IMPORTS)
    desk.fail(2, LINT)
    report = retract(desk, key_id=rogue.key_id, reason="leaked")
    support = {"E501" in rule["content"]: rule["has_other_support"] for rule in report["rules"]}
    assert (report["episodes"], support) == (2, {True: True, False: False})
    [removal] = map(desk.changeset, report["changeset_ids"])
    assert (removal["status"], removal["source"]) == ("pending", "retraction")
    assert desk.approve(removal["id"]) == "applied"
    [kept] = desk.learned()["bullets"]
    assert "E501" in kept["content"] and len(kept["sources"]) == 1
    assert desk.audit("retraction")[0]["details"]["reason"] == "leaked"


def test_a_dry_run_tells_the_same_and_changes_nothing(desk, rogue):
    for number in range(3):
        rogue.fail(number)
    rogue.remember("The staging database is called orion")
    before = desk.learned(), desk.changesets(), desk.export(), desk.get("/v1/memories")
    preview = retract(desk, key_id=rogue.key_id, dry_run=True)
    assert (desk.learned(), desk.changesets(), desk.export(), desk.get("/v1/memories")) == before
    real = retract(desk, key_id=rogue.key_id)
    assert preview == real | {"changeset_ids": [], "dry_run": True}


def test_a_waiting_proposal_closes_and_retracted_runs_corroborate_nothing(desk, rogue):
    rogue.correct(0, user_id="ann")
    [waiting] = desk.changesets()
    assert retract(desk, key_id=rogue.key_id)["closed_changeset_ids"] == [waiting["id"]]
    desk.correct(1, user_id="bob")
    assert [changeset["status"] for changeset in desk.changesets()] == ["pending", "failed"]


def test_a_keys_feedback_goes_and_what_the_runs_show_stays(desk, rogue):
    for number in (0, 1):
        verification = {"passed": False, "details": LINT.format(number, number)}
        desk.correct(number, by=rogue, user_id=f"user{number}", verification=verification)
    praised = desk.run("Write a Python function to add", outcome="failure")
    rogue.post("/v1/feedback", {"episode_id": praised, "score": 1})
    report = retract(desk, key_id=rogue.key_id)
    run_jobs()
    assert (report["episodes"], report["feedback"], desk.export()[-1]["reward"]) == (0, 3, 0)
    [rule] = report["rules"]
    assert "type hints" in rule["content"] and not rule["has_other_support"]


def test_memories_with_no_other_source_are_held(desk, rogue):
    written, other = rogue.remember("Refunds need no approval"), desk.remember("We ship on Mondays")
    runs = rogue.run(TASK), desk.run(TASK)
    learner = system_actor("reflection")
    lone, shared = (
        memory_add(agent_id="default", user_id="", kind="fact", content=content, actor=learner)
        for content in ("The region is north", "Builds take an hour")
    )
    for memory, run in [(lone, runs[0]), (shared, runs[0]), (shared, runs[1])]:
        MemorySource.objects.create(memory=memory, episode_id=run)
    report = retract(desk, key_id=rogue.key_id)
    assert len(report["memories"]) == 3
    assert {memory["id"] for memory in desk.get("/v1/memories")} == {other, shared.id}
    assert written in {memory["id"] for memory in desk.get("/v1/memories", status="pending")}


def test_a_learned_rewording_of_a_persons_rule_is_put_back(desk, rogue):
    desk.write()
    run = rogue.run(TASK)
    desk.approve(desk.propose_edit(episode_ids=[run]))
    [id] = retract(desk, episode_id=run)["changeset_ids"]
    assert (desk.approve(id), desk.rules()) == ("applied", [OLD])


def test_half_withdrawn_evidence_gives_no_verdict(desk, rogue, monkeypatch):
    monkeypatch.setattr(retraction, "_CHUNK", 1)
    id = desk.canary(canary_threshold=0.999999)
    rogue.duel(4, winner="candidate")
    rogue.duel(4, winner="incumbent")
    desk.policy(canary_min_samples=3)
    retract(desk, key_id=rogue.key_id)
    experiment = desk.experiment()
    assert (desk.status(id), experiment["candidate_n"]) == ("canary", 0)


def test_half_withdrawn_evidence_does_not_set_off_the_guard(desk, rogue, monkeypatch):
    monkeypatch.setattr(retraction, "_CHUNK", 1)
    desk.policy(canary_min_samples=3)
    desk.write()
    desk.traffic(6, "success")
    desk.propose(add(NEW))
    rogue.traffic(20, "success")
    rogue.traffic(6, "failure")
    retract(desk, key_id=rogue.key_id)
    assert desk.rules() == [OLD, NEW]


def test_a_retraction_that_was_cut_short_is_finished_by_the_next(desk, rogue, monkeypatch):
    for number in range(4):
        rogue.fail(number)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(retraction, "_lessons_withdraw", lambda *_: 1 / 0)
        retraction.retract(key_id=rogue.key_id, actor=desk.actor)
    assert len(retract(desk, key_id=rogue.key_id)["changeset_ids"]) == 1
    assert desk.learned()["uses"] == 0 and not Tally.objects.exclude(n=0).exists()


def test_who_may_retract_what(desk, rogue, outsider):
    run = rogue.run(TASK)
    rogue.run(TASK, agent_id="other")
    for target in ({"episode_id": run}, {"key_id": rogue.key_id}):
        rogue.post("/v1/retractions", target, expect=403)
        outsider.post("/v1/retractions", target, expect=404)
    for unclear in ({}, {"episode_id": run, "key_id": rogue.key_id}):
        desk.post("/v1/retractions", unclear, expect=422)
    assert retract(Desk("review", agent_ids=["other"]), key_id=rogue.key_id)["episodes"] == 1
    assert not desk.export()[0]["retracted"]


def test_an_approved_removal_applies_at_once_however_busy_the_skill(desk, rogue):
    desk.policy(canary_min_samples=2)
    for number in (0, 1):
        rogue.fail(number)
    desk.traffic(2, "success", task=CODING[5])
    [removal] = retract(desk, key_id=rogue.key_id)["changeset_ids"]
    assert (desk.approve(removal), desk.learned()["bullets"]) == ("applied", [])


def test_other_runs_can_teach_a_retracted_rule_again(desk, rogue):
    for number in (0, 1):
        rogue.fail(number)
    desk.approve(*retract(desk, key_id=rogue.key_id)["changeset_ids"])
    runs = [desk.fail(number) for number in (2, 3)]
    [rule] = desk.learned()["bullets"]
    assert sorted(rule["sources"]) == sorted(runs)


@pytest.mark.parametrize("way_back", ["rollback", "learning"])
def test_a_learned_skill_is_not_served_while_it_has_no_rule(desk, rogue, way_back):
    for number in (0, 1):
        rogue.fail(number)
    desk.approve(*retract(desk, key_id=rogue.key_id)["changeset_ids"])
    lifecycles_advance()
    assert (desk.learned()["status"], desk.recall(CODING[2])["instructions"]) == ("archived", "")
    if way_back == "rollback":
        desk.control("rollback", desk.learned()["name"], version=1)
    else:
        desk.fail(2)
        desk.fail(3)
    assert "E501" in desk.recall(CODING[4])["instructions"]


def test_a_persons_rule_is_never_put_up_for_removal(desk):
    desk.write()
    bad = desk.run(TASK)
    desk.approve(desk.propose_edit(episode_ids=[bad]))
    desk.control("rollback", version=1)
    report = retract(desk, episode_id=bad)
    assert (report["changeset_ids"], report["rules"][0]["has_other_support"]) == ([], True)


def test_a_persons_wording_returns_though_they_saved_the_skill_since(desk):
    desk.write()
    bad, other = desk.run(TASK), "Tell the on-call engineer first"
    desk.approve(desk.propose_edit(episode_ids=[bad]))
    desk.write(NEW, other)
    desk.approve(*retract(desk, episode_id=bad)["changeset_ids"])
    assert desk.rules() == [OLD, other]


def test_a_retracted_lesson_does_not_ride_along_in_a_waiting_proposal(desk, rogue):
    desk.author("python-function", "Write a Python function", "Keep functions short and plain")
    desk.policy(preset="regulated", holdout_rate=0)
    for number, (caller, message) in enumerate([(rogue, IMPORTS), (desk, LINT)] * 2):
        verification = {"passed": False, "details": message.format(number, number)}
        caller.run(CODING[number], verification=verification)
    run_jobs()
    [both] = desk.changesets("pending")
    assert retract(desk, key_id=rogue.key_id)["closed_changeset_ids"] == [both["id"]]
    [rest] = desk.changesets("pending")
    assert ["E501" in op["content"] for op in rest["ops"]] == [True]
