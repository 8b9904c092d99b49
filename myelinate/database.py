"""Brings the database up to date, safely when several processes start together."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.core.management import call_command
from django.db import connection

from accounts.installation import installation_register

_ADVISORY_LOCK = 0x6D79656C  # "myel"


def database_prepare() -> None:
    with _alone():
        call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
        installation_register()


@contextmanager
def _alone() -> Iterator[None]:
    if connection.vendor == "sqlite":
        with Path(f"{connection.settings_dict['NAME']}.lock").open("w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [_ADVISORY_LOCK])
        try:
            yield
        finally:
            cursor.execute("SELECT pg_advisory_unlock(%s)", [_ADVISORY_LOCK])
