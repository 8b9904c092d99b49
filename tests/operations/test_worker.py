"""The threads that run jobs and the schedule."""

import threading
import time
from datetime import timedelta

import pytest
from django.utils import timezone

from accounts import worker
from accounts.jobs import job_enqueue
from accounts.models import Job, Timer
from accounts.schedule import RETRY, Periodic, schedule_tick
from tests.support.api import at_once
from tests.support.server import wait_until

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.usefixtures("tenant", "entries")]


@pytest.fixture
def start(configure):
    """Starts a worker with the given settings."""
    before, started = set(threading.enumerate()), []

    def one(**settings):
        configure(**settings)
        started.append(worker.Worker())
        started[-1].start()
        return started[-1]

    yield one
    for each in started:
        each.stop()
    for thread in set(threading.enumerate()) - before:
        thread.join(10)


def count(status):
    return Job.objects.filter(status=status).count()


def test_a_commit_wakes_the_worker_which_keeps_to_its_concurrency(kind, start):
    gate = threading.Event()
    kind("work", lambda job: gate.wait(10))
    start(worker_poll_seconds=600, worker_concurrency=2)
    for lane in "abcde":
        job_enqueue("work", lane=lane)
    wait_until(lambda: count("running") >= 2)
    time.sleep(0.2)
    assert count("running") == 2
    gate.set()
    wait_until(lambda: count("done") == 5)


def test_a_long_job_keeps_its_lease_while_the_schedule_is_slow(kind, start, entries):
    kind("work", lambda job: time.sleep(3))
    entries["slow"] = Periodic(timedelta(hours=1), lambda: time.sleep(3))
    job_enqueue("work", lane="a")
    start(job_lease_seconds=2)
    start(job_lease_seconds=2)
    wait_until(lambda: count("done"))
    assert Job.objects.get().attempts == 1


def test_stopping_hands_back_a_job_that_takes_too_long(kind, start, monkeypatch):
    monkeypatch.setattr(worker, "STOP_WAIT_SECONDS", 0.3)
    gate = threading.Event()
    kind("work", lambda job: gate.wait(10))
    job_enqueue("work", lane="a")
    running = start()
    wait_until(lambda: count("running"))
    running.stop()
    gate.set()
    assert list(Job.objects.values_list("status", "attempts")) == [("queued", 0)]


def test_an_entry_runs_once_a_period_however_many_tick(entries):
    calls = []
    entries["count"] = Periodic(timedelta(hours=1), lambda: calls.append(1))
    at_once(*[schedule_tick] * 6)
    schedule_tick()
    assert len(calls) == 1
    assert Timer.objects.get().due_at > timezone.now() + timedelta(minutes=59)
    Timer.objects.update(due_at=timezone.now())
    at_once(*[schedule_tick] * 6)
    assert len(calls) == 2


def test_a_failed_entry_is_tried_again_soon_and_stops_no_other(entries):
    calls = []
    entries["broken"] = Periodic(timedelta(days=1), lambda: 1 / 0)
    entries["sound"] = Periodic(timedelta(days=1), lambda: calls.append(1))
    schedule_tick()
    assert calls == [1]
    assert Timer.objects.get(name="broken").due_at <= timezone.now() + RETRY
