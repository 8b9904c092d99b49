"""Writes rows with SQL that is built once for each table, since building it is most of the ORM's
cost. The callers in `accounts.tenancy` check the tenant."""

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import cache
from operator import attrgetter
from typing import Any

from django.db import DEFAULT_DB_ALIAS, DatabaseError, connections, models, transaction
from pydantic_core import to_json


def execute(sql: str, values: Sequence[Any]) -> list[tuple[Any, ...]]:
    """Run a statement that recurs and returns rows."""
    with _connection().repeating_cursor() as cursor:
        cursor.execute(sql, values)
        rows: list[tuple[Any, ...]] = cursor.fetchall()
    return rows


def adapted(value: Any) -> Any:
    return _connection().ops.adapt_datetimefield_value(value) if type(value) is datetime else value


def listed(*columns: str) -> str:
    return ", ".join(f'"{name}"' for name in columns)


def rows_insert(rows: Sequence[models.Model], *, if_absent: bool = False) -> None:
    """Rows of one model. Of those that the database numbers, only a lone one learns its number."""
    if not rows:
        return
    if rows[0]._meta.auto_field and any(row.pk is not None for row in rows):
        raise ValueError("a row that is built with its number is rewritten, not inserted")
    sql, values_of = _insert(type(rows[0]))
    with transaction.mark_for_rollback_on_error(), _connection().repeating_cursor() as cursor:
        if len(rows) > 1 or if_absent:
            cursor.executemany(sql + " ON CONFLICT DO NOTHING" * if_absent, map(values_of, rows))
        elif rows[0]._meta.auto_field:
            cursor.execute(f"{sql} RETURNING id", values_of(rows[0]))
            ((rows[0].pk,),) = cursor.fetchall()
        else:
            cursor.execute(sql, values_of(rows[0]))
    for row in rows:
        row._state.adding, row._state.db = False, DEFAULT_DB_ALIAS


def rows_update(rows: Sequence[models.Model], names: Sequence[str] | None = None) -> None:
    """Write these fields, or all that were loaded. Raises DatabaseError if a row is gone."""
    if not rows or (names is not None and not names):
        return
    model, loaded = type(rows[0]), vars(rows[0])
    if names is None:
        names = [f.attname for f in model._meta.fields if f.attname in loaded and not f.primary_key]
    sql, values_of = _update(model, tuple(names))
    with transaction.mark_for_rollback_on_error(), _connection().repeating_cursor() as cursor:
        if len(rows) > 1:
            cursor.executemany(sql, map(values_of, rows))
        else:
            cursor.execute(sql, values_of(rows[0]))
        if cursor.rowcount != len(rows):
            raise DatabaseError(f"a {model.__name__} was deleted before it was saved")


def _connection() -> Any:
    return connections[DEFAULT_DB_ALIAS]


_Values = Callable[[models.Model], list[Any]]


@cache
def _insert(model: type[models.Model]) -> tuple[str, _Values]:
    fields = [field for field in model._meta.fields if field is not model._meta.auto_field]
    columns, marks = listed(*(f.attname for f in fields)), ", ".join(["%s"] * len(fields))
    return f'INSERT INTO "{model._meta.db_table}" ({columns}) VALUES ({marks})', _reader(fields)


@cache
def _update(model: type[models.Model], names: tuple[str, ...]) -> tuple[str, _Values]:
    table, key = model._meta.db_table, model._meta.pk.attname
    fields: list[Any] = [model._meta.get_field(name) for name in (*names, key, "tenant_id")]
    changes = ", ".join(f'"{field.attname}" = %s' for field in fields[:-2])
    return f'UPDATE "{table}" SET {changes} WHERE "{key}" = %s AND tenant_id = %s', _reader(fields)


def _reader(fields: Sequence[models.Field]) -> _Values:
    read = attrgetter(*(field.attname for field in fields))
    special = [(at, adapt) for at, field in enumerate(fields) if (adapt := _adapter(field))]

    def values_of(row: models.Model) -> list[Any]:
        values = list(read(row))
        for at, adapt in special:
            if values[at] is not None:
                values[at] = adapt(values[at])
        return values

    return values_of


def _adapter(field: models.Field) -> Callable[[Any], Any] | None:
    if isinstance(field, models.JSONField):
        return lambda value: to_json(value).decode()
    if isinstance(field, models.DateTimeField):
        return _connection().ops.adapt_datetimefield_value  # type: ignore[no-any-return]
    if field.choices or isinstance(field, models.DateField):
        return str
    return float if isinstance(field, models.FloatField) else None
