"""Whom and what a log line is about."""

from contextvars import ContextVar

# It outlasts the tenant's scope, because an exception is logged after the scope has closed.
logged_tenant: ContextVar[str] = ContextVar("logged_tenant", default="")
logged_job: ContextVar[str] = ContextVar("logged_job", default="")
