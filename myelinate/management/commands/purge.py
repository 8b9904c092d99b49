from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.db import DatabaseError
from django.utils import timezone

from accounts.retention import purge


class Command(BaseCommand):
    help = "Delete what is older than its retention, in every tenant. Exits 1 if it could not."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--dry-run", action="store_true", help="count, and delete nothing")

    def handle(self, *args: Any, dry_run: bool, **options: Any) -> None:
        try:
            counts = purge(now=timezone.now(), dry_run=dry_run)
        except DatabaseError as error:
            # It does not migrate: from cron, an empty database means that the settings are wrong.
            raise CommandError(f"is this the server's database? {error}") from None
        listed = " ".join(f"{name}={count}" for name, count in counts.items())
        self.stdout.write(f"{'would delete' if dry_run else 'deleted'}: {listed}")
