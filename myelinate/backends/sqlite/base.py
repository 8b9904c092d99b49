"""Django's SQLite backend, with writers that wait in line.

Left to SQLite, a writer polls ever more slowly, so under load newcomers overtake it until it
fails with "database is locked". SQLite's own lock still guards the data; this only sets the order.
"""

import fcntl
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from django.db import OperationalError
from django.db.backends.sqlite3 import base

_WRITES = ("BEGIN", "INSERT", "UPDATE", "DELETE")

_lines: dict[str, threading.Lock] = {}


class DatabaseWrapper(base.DatabaseWrapper):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._transaction = ExitStack()
        self.execute_wrappers.append(self._execute_in_turn)

    def repeating_cursor(self) -> Any:
        return self.cursor()  # sqlite3 keeps every cursor's statements prepared.

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """First among this process's threads, then among the processes."""
        name, patience = self.settings_dict["NAME"], self.settings_dict["OPTIONS"]["timeout"]
        line = _lines.setdefault(name, threading.Lock())
        if not line.acquire(timeout=patience):
            raise OperationalError(f"another write has held the database for {patience} s")
        try:
            with Path(f"{name}-turn").open("ab", buffering=0) as file:
                fcntl.flock(file, fcntl.LOCK_EX)
                yield
        finally:
            line.release()

    def _execute_in_turn(self, execute: Callable[..., Any], sql: str, *rest: Any) -> Any:
        if self.connection.in_transaction or not sql.startswith(_WRITES):
            return execute(sql, *rest)
        with ExitStack() as turn:
            turn.enter_context(self._turn())
            result = execute(sql, *rest)
            if self.connection.in_transaction:
                self._transaction = turn.pop_all()
            return result

    def commit(self) -> None:
        with self._transaction:
            super().commit()

    def rollback(self) -> None:
        with self._transaction:
            super().rollback()

    def close(self) -> None:
        with self._transaction:
            super().close()
