"""The threads that run jobs: in a server, in a worker with no Redis, and under Celery."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context

from django.db import Error, close_old_connections, connections
from django.utils import timezone

from accounts import jobs
from accounts.models import Job
from accounts.schedule import schedule_tick
from myelinate.core.config import config
from myelinate.core.log_context import logged_job

log = logging.getLogger("myelinate.jobs")

STOP_WAIT_SECONDS = 3


def survive(step: Callable[[], object]) -> None:
    """Do one round of endless work. Whatever goes wrong is logged, and left to the next round."""
    try:
        close_old_connections()
        Context().run(step)  # One round's tenant must not show in the next one's log lines.
    except Error as error:
        log.warning("jobs wait for the database: %s", error)
    except Exception:
        log.exception("background work failed, and goes on")


class Loop(threading.Thread):
    """Repeats a step every so many seconds, and at once when `alarm` is set."""

    def __init__(
        self, step: Callable[[], object], *, every: float, alarm: threading.Event | None = None
    ) -> None:
        super().__init__(daemon=True)
        self._step, self._every, self._alarm = step, every, alarm or threading.Event()
        self._is_stopping = False

    def run(self) -> None:
        while not self._is_stopping:
            survive(self._step)
            self._alarm.wait(self._every)
            self._alarm.clear()
        connections.close_all()

    def stop(self) -> None:
        self._is_stopping = True
        self._alarm.set()
        self.join(STOP_WAIT_SECONDS)


class Crew:
    """Runs jobs, each on a thread that can be abandoned at exit, and keeps their leases."""

    def __init__(self) -> None:
        self._hands: dict[threading.Event, Job] = {}
        self._is_stopping = False
        # A thread of its own, so that nothing slow can cost a healthy job its lease.
        self._keeper = Loop(self._keep_leases, every=min(config().job_lease_seconds / 4, 5))

    def start(self) -> None:
        self._keeper.start()

    def add_hand(self) -> threading.Event | None:
        """Start a thread that runs jobs until none is due. Returns the event of its end, or None
        if there is no job or no room."""
        if self._is_stopping or len(self._hands) >= config().worker_concurrency:
            return None
        if (job := jobs.job_claim()) is None:
            return None
        ended = threading.Event()
        self._hands[ended] = job
        threading.Thread(target=self._work, args=[ended, job], daemon=True).start()
        return ended

    def stop(self) -> None:
        """Let short jobs finish, and hand the others back so that they need not time out."""
        self._is_stopping = True
        deadline = time.monotonic() + STOP_WAIT_SECONDS
        for ended in list(self._hands):
            ended.wait(max(deadline - time.monotonic(), 0))
        for ended, job in self._hands.copy().items():
            with suppress(Error):  # With the database down, the lease does it.
                jobs.job_release(job, reason="its worker was stopped", until=timezone.now())
            ended.set()
        self._keeper.stop()

    def _work(self, ended: threading.Event, job: Job | None) -> None:
        try:
            while job:
                self._hands[ended] = job
                logged_job.set(job.id)
                jobs.job_run(job)
                job = None if self._is_stopping else jobs.job_claim()
        except Error as error:
            log.warning("a job is left to its lease: %s", error)
        finally:
            connections.close_all()
            del self._hands[ended]
            ended.set()

    def _keep_leases(self) -> None:
        for job in self._hands.copy().values():
            jobs.lease_renew(job)
        jobs.leases_expire()


class Worker:
    """Jobs and the schedule with no broker: it polls, and its own process's writes wake it."""

    def __init__(self) -> None:
        self._crew = Crew()
        every = config().worker_poll_seconds
        self._dispatcher = Loop(self._dispatch, every=every, alarm=jobs.wake_up)

    def start(self) -> None:
        self._crew.start()
        self._dispatcher.start()

    def stop(self) -> None:
        self._dispatcher.stop()
        self._crew.stop()

    def _dispatch(self) -> None:
        while self._crew.add_hand():
            pass
        schedule_tick()
