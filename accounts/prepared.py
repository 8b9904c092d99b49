"""Queries of the busy paths: written with the ORM, but compiled only once."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from contextvars import copy_context
from datetime import UTC, datetime
from functools import lru_cache, wraps
from itertools import count, cycle, islice
from typing import Any, ParamSpec, TypeVar

from django.core.exceptions import EmptyResultSet
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import QuerySet

from accounts.statements import adapted, execute
from accounts.tenancy import scope_now, tenant_scope

Arguments = ParamSpec("Arguments")
Found = TypeVar("Found")
_Run = Callable[[Sequence[Any]], list[Any]]

# PostgreSQL binds at most 65,535 values, and the ORM's own cursor binds none.
_LONGEST_LIST = 2048
# Values that no query holds as a constant, so that each shows where its argument goes.
_STAND_INS: dict[type, Callable[[int], Any]] = {
    str: lambda number: f"\ufffd{number}",
    int: lambda number: 2_000_000_000 + number,
    datetime: lambda number: datetime(9999, 1, 1, microsecond=number, tzinfo=UTC),
}


def prepared(build: Callable[Arguments, QuerySet[Any, Found]]) -> Callable[Arguments, list[Found]]:
    """`build` runs once, on stand-ins, so it may only pass its arguments on to exact or range
    lookups. They are positional: text, integers, times or collections of text. It gives model
    rows or plain `values_list` tuples, and the manager scopes it as it does any other query."""

    @lru_cache(maxsize=128)
    def compiled(shape: tuple[type | int | None, ...]) -> _Run:
        return copy_context().run(_compile, build, shape)

    @wraps(build)
    def run(*arguments: Any) -> list[Found]:
        shape: list[type | int | None] = []
        values: list[Any] = []
        for given in (*(scope_now() or (None, None)), *arguments):
            if given is None:
                shape.append(None)
            elif isinstance(given, str) or type(given) in _STAND_INS:
                shape.append(str if isinstance(given, str) else type(given))
                values.append(adapted(given))
            elif len(given) > _LONGEST_LIST:
                return list(build(*arguments))  # type: ignore[call-arg]
            else:
                # Lengthened with repeats to a power of two, so that there are few shapes.
                shape.append(length := len(given) and 1 << (len(given) - 1).bit_length())
                values += islice(cycle(given), length)
        return compiled(tuple(shape))(values)

    return run  # type: ignore[return-value]


def _compile(build: Callable[..., QuerySet[Any, Any]], shape: Sequence[type | int | None]) -> _Run:
    numbers, positions = count(), {}

    def stand_in(kind: type | int | None) -> Any:
        if not isinstance(kind, type):
            return kind if kind is None else [stand_in(str) for _ in range(kind)]
        value = _STAND_INS[kind](number := next(numbers))
        positions[adapted(value)] = number
        return value

    tenant, agent_ids, *arguments = map(stand_in, shape)
    with tenant_scope(tenant, agent_ids) if tenant else nullcontext():
        rows = build(*arguments)
    compiler = rows.query.get_compiler(DEFAULT_DB_ALIAS)
    try:
        sql, constants = compiler.as_sql()
    except EmptyResultSet:
        return lambda values: []
    slots = [(positions.get(constant), constant) for constant in constants]
    unplaced = set(positions.values()) - {at for at, _ in slots}
    assert unplaced <= {positions.get(each) for each in (tenant, *(agent_ids or ()))}, sql
    columns = [column for column, *_ in compiler.select]
    converters = [
        (at, convert, column)
        for at, (own, column) in compiler.get_converters(columns).items()
        for convert in own
    ]
    names = [] if rows.query.selected else [column.target.attname for column in columns]
    from_db = rows.model.from_db

    def run(values: Sequence[Any]) -> list[Any]:
        found: Any = execute(sql, [value if at is None else values[at] for at, value in slots])
        if converters:
            found = _converted(found, converters)
        return [from_db(DEFAULT_DB_ALIAS, names, row) for row in found] if names else list(found)

    return run


def _converted(rows: list[tuple[Any, ...]], converters: list[Any]) -> Iterator[tuple[Any, ...]]:
    connection = connections[DEFAULT_DB_ALIAS]
    for row in map(list, rows):
        for at, convert, column in converters:
            row[at] = convert(row[at], column, connection)
        yield tuple(row)
