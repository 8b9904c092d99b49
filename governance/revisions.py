"""A changeset is never altered. Re-proposing or editing it makes one that supersedes it."""

from collections.abc import Collection, Mapping, Sequence
from typing import cast

from django.db import transaction

from accounts.actors import Actor
from accounts.audit import audit_record
from governance.approval import (
    NotPending,
    changeset_review,
    changeset_submit,
    is_stale,
    may_approve,
    obstacle_to,
)
from governance.changesets import changeset_draft, changeset_fail, changeset_lock, changeset_propose
from governance.models import Changeset, Lesson
from governance.ops import Op, OpConflict, ops_apply, ops_rebase, rule_id_of
from governance.proposal import base_document, episode_ids_of
from myelinate.core.errors import BadField, Conflict
from skills.models import Skill
from skills.selectors import document_of, skill_own


@transaction.atomic
def changeset_repropose(
    *, changeset_id: str, without: Collection[str] = (), actor: Actor
) -> Changeset:
    """The same ops on the current version, judged afresh by policy. Raises Conflict.

    `without` names rules whose ops are left out.
    """
    old = changeset_lock(changeset_id)
    if old.superseded_by:
        raise Conflict(f"changeset is superseded by {old.superseded_by}")
    if old.status not in (Changeset.Status.PENDING, Changeset.Status.FAILED):
        raise NotPending(old)
    skill = skill_own(old.agent_id, old.skill_name)
    if old.status == Changeset.Status.PENDING and not is_stale(old, skill):
        raise Conflict("changeset is pending on the current version: review it instead")
    # The text is the same, and what redaction hid from the scan cannot be found in it again.
    standing = [finding for finding in old.findings if not finding.startswith(("size:", "lint:"))]
    ops = [op for op in old.ops if rule_id_of(op) not in without]
    new = _supersede(old, ops, authors=old.authors, findings=standing, actor=actor)
    changeset_submit(new, actor=actor)
    return new


@transaction.atomic
def changeset_edit(
    *,
    changeset_id: str,
    edits: Mapping[int, str | None],
    comment: str = "",
    skip_canary: bool = False,
    actor: Actor,
) -> Changeset:
    """Reword ops, or with None drop them, by position; then approve the result.

    It stays pending if the scan flags it, or if policy asks for a second person.
    """
    old = changeset_lock(changeset_id)
    if old.status != Changeset.Status.PENDING:
        raise NotPending(old)
    authors = list(dict.fromkeys([*old.authors, actor.name]))
    new = _supersede(old, _edited(old.ops, edits), authors=authors, findings=[], actor=actor)
    if new.is_flagged or not may_approve(new, actor):
        changeset_submit(new, actor=actor)
        return new
    return changeset_review(
        changeset_id=new.id, approve=True, comment=comment, skip_canary=skip_canary, actor=actor
    )


def _edited(ops: Sequence[Op], edits: Mapping[int, str | None]) -> list[Op]:
    kept = dict(enumerate(ops))
    for position, text in edits.items():
        place = ("body", "edits", str(position))
        if position not in kept:
            raise BadField(place, f"The changeset has ops 0 to {len(ops) - 1}")
        field = next((name for name in ("content", "description") if name in kept[position]), "")
        if text is None:
            del kept[position]
        elif not (field and text.strip()):
            raise BadField(place, "Text cannot be blank" if field else "This op has no text")
        else:
            kept[position] = cast(Op, {**kept[position], field: text.replace("\r\n", "\n")})
    if not kept:
        raise BadField(("body", "edits"), "No op is left: reject the changeset instead")
    return _rechained(ops, list(kept.values()))


def _rechained(ops: Sequence[Op], kept: list[Op]) -> list[Op]:
    """A rule that was to follow a dropped one takes its place."""
    added = {op.get("new_id") for op in kept}
    skipped: dict[str | None, str | None] = {}
    for op in ops:
        if "after" in op and op.get("new_id") and op["new_id"] not in added:
            skipped[op["new_id"]] = skipped.get(op["after"], op["after"])
    return [
        cast(Op, {**op, "after": skipped[op["after"]]}) if op.get("after", "") in skipped else op
        for op in kept
    ]


def repropose_conflict(changeset: Changeset) -> str:
    """Why its ops cannot be put on the current version. Empty when they can."""
    try:
        _rebased(changeset, skill_own(changeset.agent_id, changeset.skill_name), changeset.ops)
    except Conflict as conflict:
        return str(conflict)
    return ""


def _rebased(old: Changeset, skill: Skill | None, ops: Sequence[Op]) -> list[Op]:
    current = document_of(skill) if skill else None
    try:
        if not (rebased := ops_rebase(base_document(old), current, ops)):
            raise Conflict("the skill already has these changes")
        ops_apply(current, rebased)  # An edit may have dropped the op that creates the skill.
    except OpConflict as conflict:
        raise Conflict(f"the ops do not fit the current version: {conflict}") from None
    return rebased


def _supersede(
    old: Changeset, ops: Sequence[Op], *, authors: list[str], findings: list[str], actor: Actor
) -> Changeset:
    skill = skill_own(old.agent_id, old.skill_name)
    is_same_text = list(ops) == old.ops
    new = changeset_draft(
        agent_id=old.agent_id,
        ops=_rebased(old, skill, ops),
        source=old.source,
        findings=findings,
        authors=authors,
        rationale=old.rationale,
        eval_score=old.eval_score if is_same_text else None,
        baseline_score=old.baseline_score if is_same_text else None,
    )
    if obstacle := obstacle_to(new, skill):
        raise Conflict(obstacle)
    changeset_propose(new, episode_ids=episode_ids_of([old])[old.id], actor=actor)
    Lesson.objects.filter(changeset=old).update(changeset=new)
    old.superseded_by = new.id
    if old.status == Changeset.Status.PENDING:
        changeset_fail(old, reason=f"superseded by {new.id}", actor=actor)
    else:
        old.save(update_fields=["superseded_by"])
    audit_record("changeset.superseded", old.id, actor, by=new.id)
    return new
