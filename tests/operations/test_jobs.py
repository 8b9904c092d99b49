"""The job table: merging, exclusion, fairness, leases and attempts."""

from datetime import timedelta

import pytest
from django.db import OperationalError, transaction
from django.utils import timezone

from accounts import jobs
from accounts.jobs import Postponed, job_claim, job_enqueue, job_finishing, job_run
from accounts.models import Agent, Job
from accounts.tenancy import tenant_scope
from tests.support.api import TENANT, at_once, run_jobs

pytestmark = pytest.mark.usefixtures("tenant")


@pytest.fixture
def clock(monkeypatch):
    """Call it to let seconds pass. It returns the time."""
    now = [timezone.now()]
    monkeypatch.setattr(timezone, "now", lambda: now[0])

    def advance(seconds=0):
        now[0] += timedelta(seconds=seconds)
        return now[0]

    return advance


def leave_a_mark(job):
    with job_finishing(job):
        Agent.objects.create(agent_id=f"attempt-{job.attempts}")


def marks():
    return list(Agent.objects.values_list("agent_id", flat=True))


def fail(job):
    raise ValueError("no luck with password=hunter2hunter2")


def test_a_job_is_lost_with_the_transaction_that_asked_for_it():
    with transaction.atomic():
        job_enqueue("work", lane="a")
        transaction.set_rollback(True)
    assert job_claim() is None


def test_a_burst_makes_one_job_that_waits_for_quiet(clock):
    for _ in range(3):
        job_enqueue("work", lane="a", debounce=20)
        clock(15)
        assert job_claim() is None
    clock(5)
    assert job_claim().lane == "a"
    assert Job.objects.count() == 1


def test_steady_requests_delay_a_job_five_times_over_at_most(clock):
    for _ in range(10):
        job_enqueue("work", lane="a", debounce=20)
        assert job_claim() is None
        clock(10)
    job_enqueue("work", lane="a", debounce=20)
    clock(1)
    assert job_claim()


def test_an_urgent_request_ends_the_wait_for_good():
    job_enqueue("work", lane="a", debounce=20)
    job_enqueue("work", lane="a")
    job_enqueue("work", lane="a", debounce=20)
    assert job_claim()
    assert Job.objects.count() == 1


def test_a_request_during_a_job_runs_after_it_and_holds_up_no_other_lane(kind):
    kind("work")
    job_enqueue("work", lane="a")
    first = job_claim()
    job_enqueue("work", lane="a")
    job_enqueue("work", lane="b")
    job_enqueue("other", lane="a")
    assert {(j.kind, j.lane) for j in iter(job_claim, None)} == {("work", "b"), ("other", "a")}
    job_run(first)
    assert job_claim().lane == "a"


def test_a_group_runs_one_job_per_first_word_of_the_lane(kind):
    kind("think", group="mind")
    kind("dream", group="mind")
    job_enqueue("think", lane="team/bot")
    job_enqueue("dream", lane="team/bot skl_1")
    job_enqueue("dream", lane="team/bot:2 skl_1")
    with tenant_scope("rival"):
        job_enqueue("dream", lane="team/bot")
    running = {(job.tenant_id, job.lane): job for job in iter(job_claim, None)}
    assert set(running) == {
        (TENANT, "team/bot"),
        (TENANT, "team/bot:2 skl_1"),
        ("rival", "team/bot"),
    }
    job_run(running[TENANT, "team/bot"])
    assert job_claim().lane == "team/bot skl_1"


def test_tenants_take_turns_however_long_one_queue_is():
    for name, count in [("busy", 30), ("calm", 2), ("also-calm", 2)]:
        with tenant_scope(name):
            for number in range(count):
                job_enqueue("work", lane=str(number))
    order = [(job.tenant_id, job.lane) for job in iter(job_claim, None)]
    assert sorted(name for name, _ in order[:6]) == sorted(["busy", "calm", "also-calm"] * 2)
    assert [lane for name, lane in order if name == "busy"] == [str(n) for n in range(30)]


@pytest.mark.django_db(transaction=True)
def test_rival_workers_claim_each_job_once_and_one_of_a_group(kind):
    kind("think", group="mind")
    for number in range(20):
        job_enqueue("work", lane=str(number))
        job_enqueue("think", lane=f"bot {number}")
    claims = at_once(*[lambda: list(iter(job_claim, None))] * 6)
    assert sorted(job.kind for own in claims for job in own) == ["think"] + ["work"] * 20


def test_a_silent_workers_job_goes_to_another_and_takes_effect_once(kind, clock):
    kind("work", leave_a_mark)
    job_enqueue("work", lane="a")
    stalled = job_claim()
    clock(59)
    jobs.leases_expire()
    assert job_claim() is None
    clock(2)
    jobs.leases_expire()
    successor = job_claim()
    job_run(stalled)
    assert marks() == []
    job_run(successor)
    assert marks() == ["attempt-2"]
    assert Job.objects.get().status == "done"


def test_a_renewed_lease_does_not_expire(clock):
    job_enqueue("work", lane="a")
    job = job_claim()
    clock(50)
    jobs.lease_renew(job)
    clock(50)
    jobs.leases_expire()
    assert Job.objects.get().status == "running"


def test_a_job_that_kills_every_worker_ends_failed(kind, clock):
    kind("work", on_failed=lambda job: Agent.objects.create(agent_id="gave-up"))
    job_enqueue("work", lane="a")
    for _ in range(3):
        stalled = job_claim()
        clock(61)
        jobs.leases_expire()
    assert (Job.objects.get().status, marks()) == ("failed", ["gave-up"])
    kind("work", fail, on_failed=lambda job: Agent.objects.create(agent_id="gave-up-again"))
    job_run(stalled)
    assert marks() == ["gave-up"]


def test_a_job_out_of_attempts_blocks_nothing_and_can_be_retried(kind, clock, admin):
    kind("work", fail)
    job_enqueue("work", lane="a")
    for wait in (60, 120):
        job_run(job_claim())
        clock(wait - 1)
        assert job_claim() is None
        clock(1)
    job_run(job_claim())
    [failed] = admin.get("/v1/admin/jobs", status="failed")
    assert "no luck" in failed["error"]
    assert "hunter2" not in failed["error"]

    kind("work")
    job_enqueue("work", lane="a")
    job_run(job_claim())
    kind("work", leave_a_mark)
    admin.post(f"/v1/admin/jobs/{failed['id']}/retry", expect=202)
    run_jobs()
    assert marks() == ["attempt-1"]
    admin.post(f"/v1/admin/jobs/{failed['id']}/retry", expect=409)


def test_a_broken_clean_up_still_frees_the_lane(kind):
    kind("work", fail, on_failed=fail)
    job_enqueue("work", lane="a")
    run_jobs()
    assert Job.objects.get().status == "failed"


def test_a_failure_undoes_the_jobs_writes(kind):
    def half(job):
        with job_finishing(job):
            Agent.objects.create(agent_id="half")
            fail(job)

    kind("work", half)
    job_enqueue("work", lane="a")
    run_jobs()
    assert (Job.objects.get().attempts, marks()) == (3, [])


def test_a_database_error_is_retried_soon(kind, clock):
    def deadlock(job):
        raise OperationalError("deadlock detected")

    kind("work", deadlock)
    job_enqueue("work", lane="a")
    job_run(job_claim())
    clock(2)
    assert job_claim().attempts == 2


def test_postponed_jobs_use_no_attempt_and_do_not_pile_up(kind, clock):
    tomorrow = clock() + timedelta(days=1)

    def wait(job):
        raise Postponed("over budget", until=tomorrow)

    kind("work", wait)
    for _ in range(5):
        job_enqueue("work", lane="a", debounce=20)
        clock(30)
        for job in iter(job_claim, None):
            job_run(job)
    assert list(Job.objects.values_list("attempts", "run_at")) == [(0, tomorrow)]


def test_a_job_can_be_handed_back_while_another_waits_in_its_lane():
    job_enqueue("work", lane="a")
    job = job_claim()
    job_enqueue("work", lane="a")
    jobs.job_release(job, reason="stopping", until=timezone.now())
    assert Job.objects.filter(status="queued").count() == 2
