"""Backup and restore. A backup of either database is a SQLite file, which restores into either."""

import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from django.apps import apps
from django.core.management import CommandError, call_command
from django.core.management.color import no_style
from django.db import DEFAULT_DB_ALIAS, DataError, connection, connections, models, transaction
from django.db.migrations.loader import MigrationLoader
from django.db.utils import ConnectionHandler

from accounts.tenancy import TenantModel
from myelinate.database import database_prepare
from myelinate.environment import sqlite_database

_FILE = "snapshot"
# A run may hold 4 MB, so this bounds memory at a few hundred.
_ROWS_AT_ONCE = 50


def backup_write(target: Path) -> None:
    """A consistent copy, made while the server runs. The file appears whole or not at all."""
    if target.exists():
        raise CommandError(f"{target} exists; a backup never overwrites")
    if connection.vendor == "sqlite" and not Path(connection.settings_dict["NAME"]).exists():
        raise CommandError(f"there is no database at {connection.settings_dict['NAME']}")
    loader = MigrationLoader(connection)
    if not loader.applied_migrations:
        raise CommandError("this database is empty")
    with _draft(beside=target) as draft:
        if connection.vendor == "sqlite":
            _sqlite_copy(Path(connection.settings_dict["NAME"]), draft)
        elif loader.applied_migrations.keys() != loader.disk_migrations.keys():
            raise CommandError("back up with the version that last migrated this database")
        else:
            with _opened(draft), transaction.atomic(), connection.cursor() as cursor:
                cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
                _rows_copy(DEFAULT_DB_ALIAS, _FILE)
            # With a write-ahead log, it could not be read on a read-only disk.
            with closing(sqlite3.connect(draft)) as file:
                file.execute("PRAGMA journal_mode=DELETE")
        draft.rename(target)


def backup_restore(source: Path) -> int:
    """Fill an empty database from a backup, or from a server's own SQLite file. Returns the rows.

    The source is only read: a copy of it is brought up to this version.
    """
    if not source.is_file():
        raise CommandError(f"{source} is not a file")
    with _draft(beside=None) as draft:
        _sqlite_copy(source, draft)
        with _opened(draft, is_backup=True):
            database_prepare()
            for model in _models():
                if issubclass(model, TenantModel) and _rows(model, DEFAULT_DB_ALIAS).exists():
                    raise CommandError("this database holds data; restore into an empty one")
            return _rows_copy(_FILE, DEFAULT_DB_ALIAS)


@contextmanager
def _draft(*, beside: Path | None) -> Iterator[Path]:
    try:
        with tempfile.TemporaryDirectory(dir=beside and beside.parent) as folder:
            draft = Path(folder, "draft.sqlite3")
            draft.touch(mode=0o600)
            yield draft
    except OSError as error:
        raise CommandError(f"{beside or tempfile.gettempdir()}: {error.strerror}") from None


def _sqlite_copy(source: Path, target: Path) -> None:
    """Unlike copying the file, this includes what is still in the write-ahead log, and leaves out
    the fragments of deleted rows."""
    try:
        with closing(sqlite3.connect(source)) as old:
            old.execute("VACUUM INTO ?", [str(target)])
    except sqlite3.DatabaseError as error:
        raise CommandError(f"{source} cannot be copied: {error}") from None


@contextmanager
def _opened(path: Path, *, is_backup: bool = False) -> Iterator[None]:
    """The file as a second database, migrated to this version."""
    settings = ConnectionHandler({DEFAULT_DB_ALIAS: sqlite_database(path)}).settings
    connections.settings[_FILE] = settings[DEFAULT_DB_ALIAS]
    try:
        loader = MigrationLoader(connections[_FILE])
        if is_backup and ("accounts", "0001_initial") not in loader.applied_migrations:
            raise CommandError("this file is not a backup made by `myelinate backup`")
        if loader.applied_migrations.keys() - loader.disk_migrations.keys():
            raise CommandError("this backup was made by a newer version")
        call_command("migrate", database=_FILE, verbosity=0, skip_checks=True)
        yield
    finally:
        connections[_FILE].close()
        del connections[_FILE], connections.settings[_FILE]


def _models() -> list[type[models.Model]]:
    found = apps.get_models(include_auto_created=True)
    return [model for model in found if model._meta.managed and not model._meta.proxy]


def _rows(model: type[models.Model], alias: str) -> models.QuerySet[Any]:
    return models.QuerySet(model, using=alias).order_by()  # Every tenant's.


def _rows_copy(source: str, target: str) -> int:
    """Replace all that `target` holds. Foreign keys are checked at commit, so any order does."""
    into = connections[target]
    with transaction.atomic(target), into.cursor() as cursor:
        for model in _models():
            cursor.execute(f"DELETE FROM {into.ops.quote_name(model._meta.db_table)}")
        copied = sum(_table_copy(model, source, target) for model in _models())
        for statement in into.ops.sequence_reset_sql(no_style(), _models()):
            cursor.execute(statement)
    return copied


def _table_copy(model: type[models.Model], source: str, target: str) -> int:
    """In plain SQL, since saving a model would check its tenant and set `auto_now` fields."""
    into, table = connections[target], model._meta.db_table
    fields = model._meta.local_concrete_fields
    columns = ", ".join(into.ops.quote_name(str(field.column)) for field in fields)
    marks = ", ".join(["%s"] * len(fields))
    insert = f"INSERT INTO {into.ops.quote_name(table)} ({columns}) VALUES ({marks})"
    rows = _rows(model, source).values_list(*(f.attname for f in fields)).iterator(_ROWS_AT_ONCE)
    copied = 0
    with into.cursor() as cursor:
        while batch := list(islice(rows, _ROWS_AT_ONCE)):
            values = [
                [field.get_db_prep_save(v, into) for field, v in zip(fields, row, strict=True)]
                for row in batch
            ]
            try:
                cursor.executemany(insert, values)
            except DataError as error:
                raise CommandError(f"nothing was copied: {table}: {error}") from None
            copied += len(batch)
    return copied
