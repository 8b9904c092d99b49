"""Adds to counter rows in one statement, which the ORM's upsert (it only replaces) cannot do."""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import islice
from typing import Any

from accounts.statements import adapted, execute, listed
from accounts.tenancy import TenantModel, current_tenant

_ROWS_PER_STATEMENT = 500


def counters_add(
    model: type[TenantModel],
    *,
    keys: tuple[str, ...],
    add: tuple[str, ...],
    replace: tuple[str, ...] = (),
    rows: Mapping[tuple[Any, ...], Sequence[Any]],
) -> list[tuple[Any, ...]]:
    """`rows` maps key values to the values of `add`, then `replace`; missing rows are created.

    The table needs a unique constraint on the tenant and `keys`. Returns each row's keys and sums.
    """
    head, row_marks, tail = _statement(model._meta.db_table, keys, add, replace)
    tenant = current_tenant()
    totals: list[tuple[Any, ...]] = []
    remaining = iter(rows.items())
    while chunk := list(islice(remaining, _ROWS_PER_STATEMENT)):
        totals += execute(
            head + ", ".join([row_marks] * len(chunk)) + tail,
            [adapted(value) for key, values in chunk for value in (tenant, *key, *values)],
        )
    return totals


@cache
def _statement(
    table: str, keys: tuple[str, ...], add: tuple[str, ...], replace: tuple[str, ...]
) -> tuple[str, str, str]:
    columns = ("tenant_id", *keys, *add, *replace)
    changes = [f'"{name}" = {table}."{name}" + excluded."{name}"' for name in add]
    changes += [f'"{name}" = excluded."{name}"' for name in replace]
    return (
        f"INSERT INTO {table} ({listed(*columns)}) VALUES ",
        f"({', '.join(['%s'] * len(columns))})",
        f" ON CONFLICT ({listed('tenant_id', *keys)}) DO UPDATE SET {', '.join(changes)}"
        f" RETURNING {listed(*keys, *add)}",
    )
