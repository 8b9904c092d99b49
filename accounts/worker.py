"""The threads that run jobs and the schedule inside a server process."""

import logging
import threading
import time

from django.db import DatabaseError, close_old_connections, connections
from django.utils import timezone

from accounts import jobs
from accounts.models import Job
from accounts.schedule import schedule_tick
from myelinate.core.config import config

log = logging.getLogger("myelinate.jobs")

STOP_WAIT_SECONDS = 3


class Worker:
    def __init__(self) -> None:
        self._running: dict[threading.Thread, Job] = {}
        self._stopping = False
        self._upkeep_at = 0.0
        self._dispatcher = threading.Thread(target=self._dispatch, name="jobs", daemon=True)

    def start(self) -> None:
        self._dispatcher.start()

    def stop(self) -> None:
        """Let short jobs finish, and hand the others back so that they need not time out."""
        self._stopping = True
        jobs.wake_up.set()
        deadline = time.monotonic() + STOP_WAIT_SECONDS
        self._dispatcher.join(STOP_WAIT_SECONDS)
        for thread, job in self._running.copy().items():
            thread.join(max(deadline - time.monotonic(), 0))
            if thread.is_alive():
                jobs.job_release(job, reason="its server stopped", until=timezone.now())

    def _dispatch(self) -> None:
        interval = min(config().worker_poll_seconds, config().job_lease_seconds / 4)
        while not self._stopping:
            jobs.wake_up.clear()
            try:
                close_old_connections()
                if time.monotonic() >= self._upkeep_at:
                    self._upkeep_at = time.monotonic() + interval
                    self._upkeep()
                self._fill()
            except DatabaseError as error:
                log.warning("jobs wait for the database: %s", error)
            except Exception:
                log.exception("the job dispatcher failed, and goes on")
            jobs.wake_up.wait(interval)
        connections.close_all()

    def _upkeep(self) -> None:
        for job in self._running.copy().values():
            jobs.lease_renew(job)
        jobs.leases_expire()
        schedule_tick()

    def _fill(self) -> None:
        while len(self._running) < config().worker_concurrency and (job := jobs.job_claim()):
            thread = threading.Thread(target=self._work, args=[job], name=job.id, daemon=True)
            self._running[thread] = job
            thread.start()

    def _work(self, job: Job) -> None:
        try:
            jobs.job_run(job)
        except DatabaseError as error:
            log.warning("job %s is left to its lease: %s", job.id, error)
        finally:
            connections.close_all()
            del self._running[threading.current_thread()]
            jobs.wake_up.set()
