"""The timing and log line of each request, the gauges of the queues, and `/metrics`."""

import logging
import re
import threading
import time
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cache
from wsgiref.simple_server import WSGIRequestHandler, make_server
from wsgiref.types import StartResponse, WSGIEnvironment

from django.core.handlers.wsgi import WSGIRequest
from django.db import Error
from django.db.models import Count, Min
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.utils import timezone
from django.utils.crypto import constant_time_compare
from django_prometheus.exports import ExportToDjangoView
from django_prometheus.middleware import Metrics, PrometheusBeforeMiddleware
from prometheus_client import Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from accounts.jobs import jobs_due
from accounts.models import Job, Timer
from accounts.schedule import entries
from governance.models import Changeset
from memories.models import Memory
from myelinate.core.config import config
from myelinate.core.log_context import logged_tenant

log = logging.getLogger("myelinate.requests")

_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"})
_SECONDS = (0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class HttpMetrics(Metrics):
    """Two series in place of django-prometheus's twenty, which every recall would pay for."""

    def register(self) -> None:
        self.requests_total = self.register_metric(
            Counter, "myelinate_http_requests", "Requests begun"
        )
        self.seconds = self.register_metric(
            Histogram,
            "myelinate_http_seconds",
            "Time to answer",
            ["route", "method", "status"],
            buckets=_SECONDS,
        )


class Measure(PrometheusBeforeMiddleware):
    metrics_cls = HttpMetrics

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        self.metrics.requests_total.inc()
        logged_tenant.set("")
        started = time.perf_counter()
        response: HttpResponseBase = self.get_response(request)
        seconds, status = time.perf_counter() - started, response.status_code
        route, method = route_of(request), request.method if request.method in _METHODS else "other"
        self.metrics.seconds.labels(route, method, status).observe(seconds)
        level = logging.WARNING if status >= 500 else logging.INFO
        if log.isEnabledFor(level):
            facts = {"method": method, "route": route, "status": status}
            facts["ms"] = round(seconds * 1000, 1)
            log.log(level, "%s %s %d", method, route, status, extra={"facts": facts})
        return response


def route_of(request: HttpRequest) -> str:
    """The pattern, never the path: paths hold names and sign-in tokens, and are without number."""
    return _route(request.resolver_match.route) if request.resolver_match else "other"


@cache
def _route(pattern: str) -> str:
    if pattern.startswith("admin/"):
        return "/admin/"
    named = re.sub(r"\(\?P<(\w+)>[^)]*\)|<(?:\w+:)?(\w+)>", r"{\1\2}", pattern)
    return "/" + re.sub(r"\\Z|/\?|[\\^$]", "", named)


class Backlog(Collector):
    """Read from the database at each scrape, so every server reports the same. It sums over all
    tenants, and names none."""

    def collect(self) -> Iterator[GaugeMetricFamily]:
        try:
            gauges = list(self._read())
        except Error:
            gauges = []
        yield from gauges
        yield _gauge("database_up", "Whether the database answers", bool(gauges))

    def _read(self) -> Iterator[GaugeMetricFamily]:
        depth = GaugeMetricFamily("myelinate_queue_depth", "Jobs not done", labels=["status"])
        for status in (Job.Status.QUEUED, Job.Status.RUNNING, Job.Status.FAILED):
            depth.add_metric([status.value], Job.all_tenants.filter(status=status).count())
        yield depth
        due_at = jobs_due().aggregate(at=Min("run_at"))["at"]
        yield _gauge("oldest_job_age_seconds", "How long a job has been due", _age(due_at))
        due_at = Timer.objects.filter(name__in=entries).aggregate(at=Min("due_at"))["at"]
        yield _gauge("schedule_overdue_seconds", "How late the schedule is", _age(due_at))
        held = [
            rows.filter(status="pending").aggregate(n=Count("pk"), at=Min("created_at"))
            for rows in (Changeset.all_tenants, Memory.all_tenants)
        ]
        yield _gauge("pending_reviews", "Changesets and memories held", sum(h["n"] for h in held))
        oldest = max(_age(h["at"]) for h in held)
        yield _gauge("oldest_pending_review_age_seconds", "How long one has been held", oldest)


def _gauge(name: str, meaning: str, value: float) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"myelinate_{name}", meaning, value=value)


def _age(since: datetime | None) -> float:
    return max((timezone.now() - since).total_seconds(), 0) if since else 0


def metrics(request: HttpRequest) -> HttpResponse:
    response = _counters(request)
    if response.status_code == 200:
        response.write(generate_latest(Backlog()))
    return response


def _counters(request: HttpRequest) -> HttpResponse:
    token = config().metrics_token
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    if token and not (
        scheme.lower() == "bearer" and constant_time_compare(given, token.get_secret_value())
    ):
        detail = "send MYELINATE_METRICS_TOKEN in the header Authorization: Bearer <token>"
        return JsonResponse({"detail": detail}, status=401, headers={"WWW-Authenticate": "Bearer"})
    response: HttpResponse = ExportToDjangoView(request)
    return response


class _QuietHandler(WSGIRequestHandler):
    timeout = 5

    def log_message(self, *args: object) -> None:
        """A scrape is no news."""


def metrics_serve(host: str, port: int) -> None:
    """Serve a worker's counters on a thread. Several workers on a machine may want one port."""

    def answer(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        response = _counters(WSGIRequest(environ))
        start_response(f"{response.status_code} {response.reason_phrase}", list(response.items()))
        return [response.content]

    try:
        server = make_server(host, port, answer, handler_class=_QuietHandler)
    except OSError as error:
        log.warning("no metrics are served: MYELINATE_WORKER_METRICS_PORT=%d: %s", port, error)
    else:
        threading.Thread(target=server.serve_forever, daemon=True).start()
