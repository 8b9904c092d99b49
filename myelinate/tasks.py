"""Celery hands out the work. A message only says that a job is due, so losing one loses nothing."""

import logging
from typing import Any

from celery import beat, signals
from django.db import connections
from kombu.exceptions import OperationalError
from redis import RedisError

from accounts import jobs
from accounts.schedule import schedule_tick
from accounts.worker import Crew, Loop, survive
from myelinate.celery import QUEUE, app
from myelinate.core.config import config

log = logging.getLogger("myelinate.jobs")

# Each message starts a thread that goes on until no job is due, so a backlog needs few.
MOST_MESSAGES = 32

_crew = Crew()


@app.task(name="myelinate.run_jobs")  # type: ignore[untyped-decorator]
def run_jobs() -> None:
    survive(_lend_a_hand)


def _lend_a_hand() -> None:
    try:
        ended = _crew.add_hand()
    finally:
        connections.close_all()
    if ended:
        ended.wait()


def workers_wake() -> None:
    """See that a message waits for each job that could start now."""
    if not (due := jobs.jobs_claimable()[:MOST_MESSAGES].count()):
        return
    try:
        with app.connection_for_write() as broker:
            broker.ensure_connection(max_retries=0)
            waiting = broker.default_channel.queue_declare(QUEUE).message_count
            producer = app.amqp.Producer(broker, auto_declare=False)
            for _ in range(due - waiting):
                run_jobs.apply_async(producer=producer)
    except (OperationalError, RedisError) as error:
        log.warning("jobs wait for Redis: %s", error)


def relay() -> Loop:
    """Wakes the workers after each commit that asks for a job, without delaying the request."""
    return Loop(workers_wake, every=config().worker_poll_seconds, alarm=jobs.wake_up)


class TableScheduler(beat.Scheduler):
    """Its due times are rows, so a restart repeats nothing and a second beat does no harm."""

    def tick(self, *args: Any, **kwargs: Any) -> float:
        for step in (schedule_tick, jobs.leases_expire, workers_wake):
            survive(step)
        return config().worker_poll_seconds


signals.setup_logging.connect(lambda **_: None, weak=False)  # Else Celery replaces our handler.
signals.worker_init.connect(lambda **_: _crew.start(), weak=False)
signals.worker_shutting_down.connect(lambda **_: _crew.stop(), weak=False)
