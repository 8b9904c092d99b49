import sys
from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand

from accounts.worker import Worker
from myelinate.background import background_prepare, run_until_stopped
from myelinate.celery import app
from myelinate.core.config import config
from myelinate.monitoring import metrics_serve


class Command(BaseCommand):
    help = "Run jobs: under Celery when there is a Redis, else by polling, with the schedule."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", help="for metrics; default: 0.0.0.0, or loopback in dev")

    def handle(self, *args: Any, host: str | None, **options: Any) -> None:
        background_prepare()
        if port := config().worker_metrics_port:
            metrics_serve(host or ("127.0.0.1" if config().is_open else "0.0.0.0"), port)
        self.stdout.write(f"Worker   {'Celery' if config().redis_url else 'polling'}")
        self.stdout.flush()
        if config().redis_url:
            # Workers have nothing to tell each other: the table settles who does what.
            worker = app.Worker(
                quiet=True, without_gossip=True, without_mingle=True, without_heartbeat=True
            )
            worker.start()
            sys.exit(worker.exitcode)
        run_until_stopped(Worker())
