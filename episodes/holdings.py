"""The runs' part in erasure, access requests and retention."""

from collections.abc import Iterator
from typing import Any

from django.db.models import QuerySet

from accounts.holdings import Cutoffs, Erasure, Holding
from episodes.models import Contribution, Episode, Recall
from episodes.selectors import export_line, feedback_line, feedback_of, in_chunks
from governance.tallies import unit_key
from myelinate.core.fields import iso

_CHUNK = 500


def _erase(erasure: Erasure) -> None:
    """The totals that the runs were credited to name nobody, and stay."""
    user_id = erasure.user_id
    recalls = Recall.objects.filter(user_id=user_id)
    sessions = set(recalls.values_list("session_id", flat=True).distinct())
    recalls.delete()
    theirs = Episode.objects.filter(user_id=user_id).only("recall_id", "session_id")
    while chunk := list(theirs[:_CHUNK]):
        ids = [episode.id for episode in chunk]
        sessions.update(episode.session_id for episode in chunk)
        Recall.objects.filter(pk__in=[episode.recall_id for episode in chunk]).delete()
        Episode.objects.filter(pk__in=ids).only("id").delete()
        erasure.erased_ids.update(ids)
        erasure.counts["episodes"] += len(ids)
    contributions = Contribution.objects.filter(user_id=user_id)
    erasure.erased_ids.update(contributions.values_list("episode_id", flat=True))
    contributions.delete()
    erasure.session_units.update(unit_key(session_id=id) for id in sessions if id)


def _export(user_id: str) -> dict[str, Any]:
    def episodes() -> Iterator[dict[str, Any]]:
        for chunk in in_chunks(Episode.objects.filter(user_id=user_id), 50):
            feedback = feedback_of(chunk)
            for episode in chunk:
                given = [feedback_line(each) for each in feedback[episode.id]]
                yield export_line(episode) | {"feedback": given}

    recalls = Recall.objects.filter(user_id=user_id).order_by("created_at").defer("served")
    return {
        "episodes": episodes(),
        "recalls": (
            {
                "recall_id": log.id,
                "agent_id": log.agent_id,
                "session_id": log.session_id or None,
                "query": log.query,
                "created_at": iso(log.created_at),
            }
            for log in recalls.iterator()
        ),
    }


def _expired(cutoffs: Cutoffs) -> dict[str, QuerySet[Any]]:
    # Recalls go first: one that outlived its run could be credited again.
    return {
        "recalls": Recall.objects.filter(created_at__lt=cutoffs.episodes),
        "episodes": Episode.objects.filter(created_at__lt=cutoffs.episodes),
    }


HOLDING = Holding(erase=_erase, export=_export, expired=_expired)
