"""What the processes that serve no API have in common."""

import logging
import signal
import threading
import time

from django.core.exceptions import ImproperlyConfigured
from django.db import InterfaceError, OperationalError, connection

from accounts.worker import Loop, Worker
from myelinate.core.config import config
from myelinate.database import database_prepare
from myelinate.environment import variables_check

log = logging.getLogger("myelinate.jobs")

HEARTBEAT_SECONDS = 5


def background_prepare() -> None:
    """Wait for the database: a process that starts during an outage must outlast it too."""
    logging.captureWarnings(True)
    variables_check(config())
    while True:
        try:
            database_prepare()
            break
        except (OperationalError, InterfaceError) as error:
            log.warning("waiting for the database: %s", error)
            time.sleep(config().worker_poll_seconds)
        finally:
            connection.close()
    _heartbeat_start()


def _heartbeat_start() -> None:
    if path := config().worker_heartbeat_file:
        try:
            path.touch()
        except OSError as error:
            raise ImproperlyConfigured(f"MYELINATE_WORKER_HEARTBEAT_FILE: {error}") from None
        Loop(path.touch, every=HEARTBEAT_SECONDS).start()


def run_until_stopped(work: Worker | Loop) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        work.start()
        threading.Event().wait()
    except KeyboardInterrupt:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # Some supervisors send it twice.
        work.stop()
