"""Brings the database up to date, safely when several processes start together."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path

from django.core.management import call_command
from django.db import connection, transaction

from accounts.installation import installation_register

_ADVISORY_LOCK = 0x6D79656C  # "myel"

_ASSUMED_ROWS = 2**20
# Columns with few values, and how many each is taken to have. Any other narrows to ten rows.
_BROAD = {"tenant_id": 8, "agent_id": 4, "status": 2, "learning": 2}
_INDEXED_COLUMNS = """
    SELECT t.name, i.name, i."unique", c.name
    FROM sqlite_master t, pragma_index_list(t.name) i, pragma_index_info(i.name) c
    WHERE t.type = 'table' ORDER BY t.name, i.name, c.seqno
"""


def database_prepare() -> None:
    with _alone():
        call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
        installation_register()
        if connection.vendor == "sqlite":
            planner_brief()


@transaction.atomic
def planner_brief() -> None:
    """Left alone, SQLite assumes that a tenant has ten rows, and so reads all of them in place of
    looking up a list of ids. These statistics are fixed: `ANALYZE` would make the plans depend on
    when it last ran, and open connections would not see it."""
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE sqlite_master")  # Creates the table, and analyses nothing.
        cursor.execute("DELETE FROM sqlite_stat1")
        columns = cursor.execute(_INDEXED_COLUMNS).fetchall()
        for (table, index, is_unique), rows in groupby(columns, lambda row: row[:3]):
            matches = [_ASSUMED_ROWS]
            for *_, column in rows:
                left, values = matches[-1], _BROAD.get(column)
                matches.append(max(left // values, 1) if values else min(left, 10))
            if matches[1] > 10:
                stat = " ".join(map(str, [*matches[:-1], 1 if is_unique else matches[-1]]))
                cursor.execute("INSERT INTO sqlite_stat1 VALUES (%s, %s, %s)", [table, index, stat])
        cursor.execute("ANALYZE sqlite_master")  # Loads them.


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
