"""Deletes what has outlived its retention, in short transactions beside live traffic."""

import time
from collections import Counter
from datetime import datetime, timedelta
from typing import Any

from django.apps import apps
from django.db import connection, transaction
from django.db.models import QuerySet

from accounts.actors import system_actor
from accounts.agents import agents_lock
from accounts.audit import audit_record
from accounts.holdings import Cutoffs
from accounts.privacy import holdings_in_order
from accounts.remnants import remnants_clear
from accounts.tenancy import AgentModel, TenantModel, tenant_scope
from myelinate.core.config import config

BATCH = 500
ALWAYS_COUNTED = ("episodes", "recalls", "jobs", "audit", "otel_pending")


def purge(*, now: datetime, dry_run: bool = False) -> Counter[str]:
    """In every tenant. Returns what was deleted, or with `dry_run` what would be."""
    cutoffs = Cutoffs(
        now=now,
        episodes=now - timedelta(config().episode_retention_days),
        audit=now - timedelta(config().audit_retention_days),
    )
    totals = Counter(dict.fromkeys(ALWAYS_COUNTED, 0))
    for tenant in _tenants():
        with tenant_scope(tenant):
            counts = {
                name: rows.count() if dry_run else _delete(rows)
                for holding in holdings_in_order()
                for name, rows in holding.expired(cutoffs).items()
            }
            totals.update(counts)
            # Not for old entries alone, or each such entry would one day cause the next.
            if not dry_run and any(n for name, n in counts.items() if name != "audit"):
                audit_record("retention.purged", tenant, system_actor("purge"), **counts)
                remnants_clear()
    return totals


def _tenants() -> list[str]:
    found: set[str] = set()
    for model in apps.get_models():
        if issubclass(model, TenantModel):
            # Tenants are registered nowhere but in their rows.
            found.update(model.all_tenants.values_list("tenant_id", flat=True).distinct())
    return sorted(found)


def _delete(rows: QuerySet[Any]) -> int:
    is_an_agents = issubclass(rows.model, AgentModel)
    deleted = 0
    while batch := dict(rows.values_list("pk", "agent_id" if is_an_agents else "pk")[:BATCH]):
        started = time.monotonic()
        with transaction.atomic():
            if is_an_agents:
                agents_lock(batch.values())
            doomed = rows.filter(pk__in=batch).only("pk")
            deleted += doomed.delete()[1].get(rows.model._meta.label, 0)
        if connection.vendor == "sqlite":
            # Writers poll for SQLite's one lock, and would seldom find it free.
            time.sleep(time.monotonic() - started)
    return deleted
