"""Whatever people, learning and traffic do in whatever order, the invariants hold."""

from collections import defaultdict
from datetime import timedelta
from itertools import count
from random import Random
from statistics import fmean

import pytest
from django.db import transaction
from django.utils import timezone
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from episodes.models import Episode
from governance.canary import canaries_expire
from governance.models import Changeset, Experiment, Tally
from skills.models import Skill, SkillUse, SkillVersion
from tests.governance.support import INJECTION, OLD, TASK, Desk, add

picks = st.integers(0, 50)
outcomes = st.sampled_from(["success", "failure", "partial", "unknown"])


def having(*statuses):
    rows = Changeset.objects.filter(status__in=statuses, superseded_by="")
    return list(rows.order_by("-created_at").values_list("id", flat=True))


def picked(items, pick):
    return items[pick % len(items)]


class Governance(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.savepoint = transaction.savepoint()
        self.desk, self.numbers = Desk(), count()
        self.desk.policy(
            canary_min_samples=1,
            canary_max_samples=4,
            canary_threshold=0.75,
            guard_threshold=0.8,
            holdout_rate=0.1,
        )
        self.desk.write()
        self.runs = [self.desk.record(skills_loaded=[self.desk.skill()["name"]])]
        # The test's own account of what a person or policy has approved.
        self.approved, self.versions = {OLD}, {}
        self.texts = {}

    def teardown(self):
        transaction.savepoint_rollback(self.savepoint)

    @initialize()
    def start_with_a_canary(self):
        self.propose_and_approve_an_edit(overtaken=False)

    @precondition(lambda _: having("canary"))
    @rule(winner=st.sampled_from(["candidate", "incumbent"]))
    def credit_both_arms(self, winner):
        recalls = {arm: self.desk.recall_on(arm)[0] for arm in ("candidate", "incumbent")}
        for recall in recalls.values():
            self.check_served(recall["skills"][0])
        for arm, recall in recalls.items():
            outcome = "success" if arm == winner else "failure"
            self.runs.append(self.desk.record(recall_id=recall["recall_id"], outcome=outcome))

    @rule(kind=st.sampled_from(["edit", "add", "flagged"]))
    def propose(self, kind):
        text = f"{INJECTION if kind == 'flagged' else OLD} {next(self.numbers)}"
        id = self.desk.propose_edit(text) if kind == "edit" else self.desk.propose(add(text))
        self.texts[id] = text
        if kind == "add":
            self.approved.add(text)

    @rule(overtaken=st.booleans())
    def propose_and_approve_an_edit(self, overtaken):
        self.propose("edit")
        if overtaken:
            self.propose("add")
        self.review(0, approve=True, skip_canary=False)

    @precondition(lambda _: having("pending"))
    @rule(pick=picks, approve=st.booleans(), skip_canary=st.booleans())
    def review(self, pick, approve, skip_canary):
        id = picked(having("pending"), pick)
        self.desk.act(id, "review", approve=approve, skip_canary=skip_canary)
        if approve:
            self.approved.add(self.texts[id])

    @rule(sessions=st.lists(st.sampled_from([None, None, "a", "b"]), min_size=1, max_size=5),
          good=st.sampled_from(["candidate", "incumbent", None]), otherwise=outcomes)  # fmt: skip
    def credit(self, sessions, good, otherwise):
        for session_id in sessions:
            recall = self.desk.recall(TASK, session_id=session_id)
            arms = [skill["arm"] for skill in recall["skills"]]
            for skill in recall["skills"]:
                self.check_served(skill)
            outcome = "success" if arms == [good] else otherwise
            self.runs.append(self.desk.record(recall_id=recall["recall_id"], outcome=outcome))

    def check_served(self, skill):
        served = [bullet["content"] for bullet in skill["bullets"]]
        assert set(served) <= self.approved
        if skill["arm"] == "candidate":
            [on_trial] = having("canary")
            assert self.texts[on_trial] in served
        else:
            assert served == [each["content"] for each in self.versions_now()[-1]["rules"]]

    @rule(pick=picks, score=st.sampled_from([0, 0.25, 1]))
    def give_feedback(self, pick, score):
        self.desk.post("/v1/feedback", {"episode_id": picked(self.runs, pick), "score": score})

    @rule(pick=picks)
    def retract(self, pick):
        self.desk.post("/v1/retractions", {"episode_id": picked(self.runs, pick)})

    @precondition(lambda _: having("canary", "approved"))
    @rule(pick=picks)
    def stop(self, pick):
        assert self.desk.act(picked(having("canary", "approved"), pick), "stop") == {
            "status": "rejected"
        }

    @precondition(lambda _: having("canary"))
    @rule()
    def expire(self):
        [id] = having("canary")
        canaries_expire(timezone.now() + timedelta(days=15))
        assert self.desk.status(id) == "rejected"

    @precondition(lambda _: having("failed", "pending"))
    @rule(pick=picks)
    def repropose(self, pick):
        id = picked(having("failed", "pending"), pick)
        response = self.desk.request("POST", f"/v1/changesets/{id}/repropose")
        assert response.status_code in (200, 409)
        if response.status_code == 200:
            self.texts[response.json()["changeset_id"]] = self.texts[id]

    @rule(pick=picks)
    def roll_back(self, pick):
        skill = Skill.objects.get()
        version = 1 + pick % skill.version
        response = self.desk.request(
            "POST", f"/v1/skills/{skill.id}/rollback", {"version": version}
        )
        assert response.status_code in (200, 409)
        versions = self.versions_now()
        assert versions[-1] == versions[version - 1] and not having("canary", "approved")

    def versions_now(self):
        return list(SkillVersion.objects.order_by("version").values_list("content", flat=True))

    @invariant()
    def versions_are_gapless_immutable_and_approved(self):
        rows = {row["version"]: row for row in SkillVersion.objects.values()}
        assert sorted(rows) == list(range(1, Skill.objects.get().version + 1))
        assert {version: rows[version] for version in self.versions} == self.versions
        self.versions = rows
        assert {r["content"] for v in rows.values() for r in v["content"]["rules"]} <= self.approved
        made_by = [row["changeset_id"] for row in rows.values() if row["changeset_id"]]
        assert sorted(made_by) == sorted(having("applied"))

    @invariant()
    def there_is_at_most_one_canary_and_no_queue_without_it(self):
        running = list(Experiment.objects.filter(status="running"))
        assert len(running) <= 1
        assert having("canary") == [experiment.changeset_id for experiment in running]
        assert Skill.objects.get().experiment_id == (running[0].id if running else "")
        assert running or not having("approved")

    @invariant()
    def counters_equal_a_recount(self):
        runs = [run for run in Episode.objects.all() if not run.is_retracted]
        used = [run for run in runs if not run.holdout]
        rewards = [run.reward for run in used if run.reward is not None]
        counters = SkillUse.objects.values_list("uses", "rewarded", "reward_total").get()
        assert counters == pytest.approx((len(used), len(rewards), sum(rewards)))
        recount, tallies = recounted(runs), defaultdict(lambda: (0, 0))
        for row in Tally.objects.all():
            n, total = tallies[row.subject, row.arm]
            tallies[row.subject, row.arm] = n + row.n, total + row.total
        for place in {*recount, *tallies}:
            assert tallies[place] == pytest.approx(recount[place], abs=1e-9), place
        for running in Experiment.objects.filter(status="running"):
            for arm in ("incumbent", "candidate"):
                assert getattr(running, arm) == pytest.approx(recount[running.id, arm], abs=1e-9)


def recounted(runs):
    """By subject and arm: the sessions, and the sum of their mean rewards."""
    units = defaultdict(lambda: defaultdict(list))
    for run in runs:
        if run.reward is None or not run.recall_id:
            continue
        [served], group = run.served, "holdout" if run.holdout else "treated"
        places = [("", group), (served["skill_id"], group)]
        if served["exp"]:
            places.append((served["exp"], served["arm"]))
        if served["arm"] in (None, "incumbent"):
            places.append((served["skill_id"], f"v{served['version']}"))
        for place in places:
            units[place][run.session_id or run.id].append(run.reward)
    sums = {place: (len(of), sum(map(fmean, of.values()))) for place, of in units.items()}
    return defaultdict(lambda: (0, 0), sums)


def test_the_invariants_hold(tenant, monkeypatch):
    # Arms are drawn from random ids, and an example must take the same course when replayed.
    chance = Random()

    def machine():
        chance.seed(0)
        return Governance()

    for module in ("governance.canary", "episodes.recall"):
        monkeypatch.setattr(f"{module}.uniform", lambda *_: chance.random())
    run_state_machine_as_test(
        machine,
        settings=settings(
            max_examples=10, stateful_step_count=25, suppress_health_check=list(HealthCheck)
        ),
    )
