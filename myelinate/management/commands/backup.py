from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand

from myelinate.snapshots import backup_write


class Command(BaseCommand):
    help = "Copy the database, SQLite or PostgreSQL, to one file. The server may keep running."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        backup_write(file)
        self.stdout.write(f"Wrote {file} ({file.stat().st_size:,} bytes).")
