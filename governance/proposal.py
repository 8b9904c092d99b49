"""A changeset as a reviewer reads it: the skill before and after, and the runs behind it."""

from collections import defaultdict
from collections.abc import Collection
from difflib import unified_diff
from typing import Any

from django.db.models import QuerySet

from accounts.prepared import prepared
from governance.models import Changeset, ChangesetRun
from governance.ops import ops_apply
from governance.runs import runs_read
from myelinate.core.fields import iso
from skills.document import Document
from skills.selectors import version_get
from skills.skillmd import skillmd_render

MAX_EVIDENCE = 20
MAX_TASK_CHARS = 300


def base_document(changeset: Changeset) -> Document | None:
    if not changeset.base_version:
        return None
    return version_get(changeset.skill_id, changeset.base_version).document


@prepared
def _runs(changeset_ids: Collection[str]) -> QuerySet[ChangesetRun, tuple[str, str]]:
    rows = ChangesetRun.objects.filter(changeset_id__in=changeset_ids).order_by("id")
    return rows.values_list("changeset_id", "episode_id")


def episode_ids_of(changesets: Collection[Changeset]) -> defaultdict[str, list[str]]:
    found = defaultdict(list)
    for changeset_id, episode_id in _runs([changeset.id for changeset in changesets]):
        found[changeset_id].append(episode_id)
    return found


def changeset_facts(changeset: Changeset) -> dict[str, Any]:
    """The fields that a changeset and its proposal have in common."""
    is_undone = bool(changeset.undone_by)
    return {
        "agent_id": changeset.agent_id,
        "status": changeset.status,
        "risk": changeset.risk,
        "source": changeset.source,
        "rationale": changeset.rationale,
        "eval_score": changeset.eval_score,
        "baseline_score": changeset.baseline_score,
        "safety_findings": changeset.findings,
        "hold_reason": changeset.hold_reason or None,
        "reviewer": changeset.reviewer or None,
        "review_comment": changeset.review_comment or None,
        "rejection_reason": None if is_undone else changeset.reason or None,
        "superseded_by": changeset.superseded_by or None,
        "undone": {"by": changeset.undone_by, "reason": changeset.reason} if is_undone else None,
        "created_at": iso(changeset.created_at),
    }


def proposal_of(changeset: Changeset) -> dict[str, Any]:
    """The diff is against the version that the ops were written for, whatever came after."""
    name, version = changeset.skill_name, changeset.base_version
    before = base_document(changeset)
    current = skillmd_render(before, version=version) if before else ""
    proposed = skillmd_render(ops_apply(before, changeset.ops), version=version + 1)
    diff = unified_diff(_lines(current), _lines(proposed), f"a/{name}.md", f"b/{name}.md")
    runs = runs_read(episode_ids_of([changeset])[changeset.id][:MAX_EVIDENCE])
    return {
        "changeset_id": changeset.id,
        **changeset_facts(changeset),
        "approve_url": f"/v1/changesets/{changeset.id}/review",
        "console_url": f"/admin/governance/changeset/{changeset.id}/",
        "skills": [
            {
                "skill": name,
                "skill_id": changeset.skill_id or None,
                "current_version": version,
                "current_skill_md": current,
                "proposed_skill_md": proposed,
                "diff": "".join(diff),
                "ops": changeset.ops,
            }
        ],
        "evidence": [
            {
                "episode_id": run.id,
                "task": run.task[:MAX_TASK_CHARS],
                "outcome": run.outcome,
                "verification": run.verification,
                "feedback_score": run.feedback_score,
                "created_at": iso(run.created_at),
            }
            for run in runs
        ],
    }


def _lines(text: str) -> list[str]:
    # Not `splitlines`, which also splits at form feeds and so could forge a line of the diff.
    return [f"{line}\n" for line in text.split("\n")[:-1]]
