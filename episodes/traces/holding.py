"""Held spans in erasure, access requests and retention. Other traces go with their episodes."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from django.db.models import QuerySet

from accounts.holdings import Cutoffs, Erasure, Holding
from episodes.traces.models import Trace
from myelinate.core.fields import iso

HELD_FOR = timedelta(days=1)


def _held() -> QuerySet[Trace]:
    return Trace.objects.filter(episode=None)


def _erase(erasure: Erasure) -> None:
    _held().filter(user_id=erasure.user_id).delete()


def _export(user_id: str) -> Mapping[str, Any]:
    return {
        "otel_pending": [
            {"trace_id": row.trace_id, "updated_at": iso(row.updated_at), "spans": row.summary}
            for row in _held().filter(user_id=user_id).order_by("updated_at")
        ]
    }


def _expired(cutoffs: Cutoffs) -> Mapping[str, QuerySet[Any]]:
    before = max(cutoffs.now - HELD_FOR, cutoffs.episodes)
    return {"otel_pending": _held().filter(updated_at__lt=before)}


HOLDING = Holding(erase=_erase, export=_export, expired=_expired)
