"""Django's PostgreSQL backend, with a health check that costs no round trip."""

import select

from django.db.backends.postgresql import base


class DatabaseWrapper(base.DatabaseWrapper):
    def is_usable(self) -> bool:
        """A server that closes an idle connection makes its socket readable, and so does TCP
        keep-alive when the server has vanished. Only then is there anything to ask."""
        if self.connection is None or self.connection.closed:
            return False
        socket = select.poll()
        socket.register(self.connection.fileno(), select.POLLIN)
        is_in_doubt = self.errors_occurred or socket.poll(0)
        return super().is_usable() if is_in_doubt else True
