"""Clears deleted rows out of SQLite's files. `secure_delete` zeroes them in the pages that it
writes, but the write-ahead log and the main file keep older copies until a checkpoint."""

import sqlite3
from contextlib import closing, suppress
from datetime import timedelta

from django.db import connection, transaction
from django.utils import timezone

from accounts.jobs import Postponed, job_enqueue
from accounts.models import Job
from myelinate.core.ids import new_id

# Writers wait while a checkpoint waits for readers, and a backup may read for minutes.
_PATIENCE_SECONDS = 0.5
_RETRY = timedelta(seconds=5)


def remnants_clear() -> None:
    """Once the caller's transaction commits; or in a job, if a long read is in the way."""

    def clear() -> None:
        if not _checkpoint():
            job_enqueue("checkpoint", lane=new_id("log"))

    if connection.vendor == "sqlite":
        transaction.on_commit(clear)


def checkpoint_job(job: Job) -> None:
    if connection.vendor == "sqlite" and not _checkpoint():
        raise Postponed("a long read keeps the log in use", until=timezone.now() + _RETRY)


def _checkpoint() -> bool:
    path = connection.settings_dict["NAME"]
    with (
        closing(sqlite3.connect(path, _PATIENCE_SECONDS)) as own,
        suppress(sqlite3.OperationalError),
    ):
        is_busy, *_ = own.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        return not is_busy
    return False
