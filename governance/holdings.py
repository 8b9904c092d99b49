"""Governance's part in erasure and retention."""

from typing import Any

from django.db.models import Exists, OuterRef, QuerySet

from accounts.holdings import Cutoffs, Erasure, Holding
from governance.models import (
    Assignment,
    Changeset,
    ChangesetRun,
    Experiment,
    Lesson,
    UnitState,
)
from governance.tallies import unit_key
from governance.withdrawal import Withdrawn, support_withdraw, unsupported_remove

ERASED = "[erased with a user]"
_CHUNK = 500


def _erase(erasure: Erasure) -> None:
    withdrawn = Withdrawn(set(), set())
    ids = sorted(erasure.erased_ids)
    for start in range(0, len(ids), _CHUNK):
        support_withdraw(ids[start : start + _CHUNK], withdrawn)
    reason = "Only the runs of a user who was erased supported this."
    unsupported_remove(withdrawn, reason=reason, actor=erasure.actor)
    erasure.erased_ids |= withdrawn.changeset_ids
    has_runs = Exists(ChangesetRun.objects.filter(changeset=OuterRef("pk")))
    for changeset_id in withdrawn.changeset_ids:
        changeset = Changeset.objects.annotate(has_runs=has_runs).get(pk=changeset_id)
        if changeset.has_runs or changeset.applied_version:
            _scrub(changeset)
        else:  # It never became part of a skill, and holds nobody's words but the user's.
            Lesson.objects.filter(changeset=changeset).delete()
            Experiment.objects.filter(changeset=changeset).delete()
            changeset.delete()
    units = [unit_key(user_id=erasure.user_id), *erasure.session_units]
    for start in range(0, len(units), _CHUNK):
        for model in (Assignment, UnitState):
            model.objects.filter(unit__in=units[start : start + _CHUNK]).delete()


def _scrub(changeset: Changeset) -> None:
    changeset.rationale = changeset.rationale and ERASED
    changeset.ops = [op | {"reason": ERASED} if op.get("reason") else op for op in changeset.ops]
    changeset.save(update_fields=["rationale", "ops"])


def _expired(cutoffs: Cutoffs) -> dict[str, QuerySet[Any]]:
    return {"sessions": UnitState.objects.filter(updated_at__lt=cutoffs.episodes)}


HOLDING = Holding(erase=_erase, expired=_expired)
