from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand

from accounts.installation import SECRET_KEY_MISMATCH, secret_key_matches
from myelinate.snapshots import backup_restore


class Command(BaseCommand):
    help = "Fill an empty database, SQLite or PostgreSQL, from a backup or a server's SQLite file."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        self.stdout.write(f"Restored {backup_restore(file):,} rows.")
        if not secret_key_matches():
            self.stderr.write(SECRET_KEY_MISMATCH)
