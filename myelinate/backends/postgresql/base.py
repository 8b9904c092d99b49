"""Django's PostgreSQL backend, with prepared statements, and a health check with no round trip."""

import select
from datetime import UTC, datetime
from typing import Any

from django.db.backends.postgresql import base, operations
from psycopg import Cursor
from psycopg.adapt import Buffer, Loader

# A plan made while a table was tiny would scan it whole until PostgreSQL next analyses it.
_USES_PER_PLAN = 1000


class _TimeLoader(Loader):
    """Django's is pure Python, and was a tenth of the time of a list."""

    timezone = UTC

    def load(self, data: Buffer) -> datetime:
        return datetime.fromisoformat(str(data, "ascii"))


class _Operations(operations.DatabaseOperations):
    def last_executed_query(self, cursor: Any, sql: Any, params: Any) -> Any:
        return super().last_executed_query(cursor, sql, params) or sql  # None once it is prepared.


class DatabaseWrapper(base.DatabaseWrapper):
    ops_class = _Operations
    _uses = 0

    def get_new_connection(self, conn_params: Any) -> Any:
        connection = super().get_new_connection(conn_params)
        connection.adapters.register_loader("timestamptz", _TimeLoader)
        return connection

    def repeating_cursor(self) -> Any:
        """Binds values on the server, so that psycopg prepares a statement that recurs. Not all
        of the ORM's SQL can be bound that way, so its own cursors stay as they are."""
        self.close_if_health_check_failed()
        self.ensure_connection()
        self._uses += 1
        with self.wrap_database_errors:
            if self._uses % _USES_PER_PLAN == 0:
                self.connection.execute("DISCARD PLANS")
            return self._prepare_cursor(Cursor(self.connection))  # type: ignore[attr-defined]

    def is_usable(self) -> bool:
        """A server that closes an idle connection makes its socket readable, and so does TCP
        keep-alive when the server has vanished. Only then is there anything to ask."""
        if self.connection is None or self.connection.closed:
            return False
        socket = select.poll()
        socket.register(self.connection.fileno(), select.POLLIN)
        is_in_doubt = self.errors_occurred or socket.poll(0)
        return super().is_usable() if is_in_doubt else True
