"""Threaded gunicorn, with the job worker inside each of its processes."""

import gc
from collections.abc import Callable
from typing import Any
from wsgiref.types import WSGIApplication

from django.db import connections
from django.urls import get_resolver
from gunicorn.app.base import BaseApplication

from accounts.worker import Worker
from myelinate.core.config import config

THREADS = 8


class Server(BaseApplication):
    def __init__(self, *, bind: str, workers: int, on_ready: Callable[[int], None]) -> None:
        """`on_ready` gets the port once it is bound."""
        self._options = {
            "bind": bind,
            "workers": workers,
            "worker_class": "gthread",
            "threads": THREADS,
            "preload_app": True,
            # Longer than a load balancer's usual 60 s, or it reuses a connection as we close it.
            "keepalive": 75,
            "graceful_timeout": 10,
            "limit_request_line": 8190,
            "loglevel": "warning",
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
    if config().worker_enabled:
        process.jobs = Worker()
        process.jobs.start()


def _stop_jobs(_arbiter: Any, process: Any) -> None:
    if hasattr(process, "jobs"):
        process.jobs.stop()
