from typing import Any

from django.core.management.base import BaseCommand, CommandError

from accounts.schedule import entries
from myelinate.background import background_prepare
from myelinate.celery import app
from myelinate.core.config import config


class Command(BaseCommand):
    help = "Run the schedule for Celery workers, and wake them for jobs whose message was lost."
    requires_system_checks: list[str] = []

    def handle(self, *args: Any, **options: Any) -> None:
        if not config().redis_url:
            raise CommandError(
                "beat needs MYELINATE_REDIS_URL; with no Redis, serve and worker run the schedule"
            )
        background_prepare()
        self.stdout.write(f"Beat     {', '.join(entries)}")
        self.stdout.flush()
        app.Beat(quiet=True).run()
