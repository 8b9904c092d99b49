"""Threaded gunicorn, with the job worker inside each of its processes."""

import gc
import logging
from collections.abc import Callable
from typing import Any
from wsgiref.types import WSGIApplication

from django.db import connections
from django.urls import get_resolver
from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger

from accounts.embedding import embedder_wake
from accounts.worker import Worker
from myelinate.core.config import config

# The lease keeper's and the dispatcher's.
_BACKGROUND_CONNECTIONS = 2
_FEWEST_THREADS = 2
# Enough to load a model from disk. A download goes on while recall is served by keyword.
_EMBEDDER_WAIT_SECONDS = 3


def request_threads() -> int:
    """Each keeps a connection, so they are the pool. It shrinks if jobs overrun the overflow."""
    settings = config()
    jobs = settings.worker_concurrency if settings.worker_enabled else 0
    overrun = jobs + _BACKGROUND_CONNECTIONS - settings.db_max_overflow
    if overrun < 0 or settings.db_max_overflow < 0:
        overrun = 0
    return max(settings.db_pool_size - overrun, _FEWEST_THREADS)


class _SharedLogger(Logger):
    """Sends gunicorn's lines through Django's handler, so that they are JSON and masked too."""

    def setup(self, cfg: Any) -> None:
        self.error_log.setLevel(logging.WARNING)
        self.error_log.propagate = True


class Server(BaseApplication):
    def __init__(self, *, bind: str, workers: int, on_ready: Callable[[int], None]) -> None:
        """`on_ready` gets the port once it is bound."""
        self._options = {
            "bind": bind,
            "workers": workers,
            "worker_class": "gthread",
            "threads": request_threads(),
            "preload_app": True,
            # Longer than a load balancer's usual 60 s, or it reuses a connection as we close it.
            "keepalive": 75,
            "graceful_timeout": 10,
            "limit_request_line": 8190,
            "logger_class": _SharedLogger,
            "control_socket_disable": True,
            "when_ready": lambda arbiter: on_ready(arbiter.LISTENERS[0].getsockname()[1]),
            "post_worker_init": _start_jobs,
            "worker_exit": _stop_jobs,
        }
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)

    def load(self) -> WSGIApplication:
        from myelinate.wsgi import application

        get_resolver().check()  # Imports every view before the fork, not on the first request.
        connections.close_all()
        gc.freeze()
        return application


def _start_jobs(process: Any) -> None:
    embedder_wake(wait=_EMBEDDER_WAIT_SECONDS)
    if config().worker_enabled:
        process.jobs = Worker()
    elif config().redis_url:
        from myelinate.tasks import relay

        process.jobs = relay()
    else:
        return
    process.jobs.start()


def _stop_jobs(_arbiter: Any, process: Any) -> None:
    if hasattr(process, "jobs"):
        process.jobs.stop()
