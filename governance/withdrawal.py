"""What becomes of rules and proposals when the runs behind them are retracted or erased."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from django.db.models import Exists, OuterRef

from accounts.actors import Actor
from governance.approval import changeset_submit
from governance.canary import canary_stop
from governance.changesets import changeset_draft, changeset_fail, changeset_propose
from governance.models import OPEN, Changeset, ChangesetRun, Lesson, Support
from governance.ops import Op, rule_id_of
from governance.revisions import changeset_repropose
from myelinate.core.errors import Conflict
from skills.document import Rule
from skills.models import RuleSource, Skill
from skills.selectors import document_of


@dataclass
class Withdrawn:
    """Gathers, over any number of `support_withdraw` calls, what has lost support."""

    rules: set[tuple[str, str]]
    changeset_ids: set[str]


def support_withdraw(
    episode_ids: Iterable[str], withdrawn: Withdrawn, *, only_feedback: bool = False
) -> None:
    """With `only_feedback`, the runs go on supporting what they show by themselves."""
    sources = RuleSource.objects.filter(episode_id__in=episode_ids)
    runs = ChangesetRun.objects.filter(episode_id__in=episode_ids)
    support = Support.objects.filter(episode_id__in=episode_ids)
    if only_feedback:
        shown = Support.objects.filter(episode_id=OuterRef("episode_id"), from_feedback=False)
        sources = sources.filter(~Exists(shown.filter(lesson__rule_id=OuterRef("rule_id"))))
        runs = runs.filter(~Exists(shown.filter(lesson__changeset=OuterRef("changeset"))))
        support = support.filter(from_feedback=True)
    withdrawn.rules.update(sources.values_list("skill_id", "rule_id").distinct())
    withdrawn.changeset_ids.update(runs.values_list("changeset_id", flat=True).distinct())
    for rows in (sources, runs, support):
        rows.delete()


def unsupported_remove(withdrawn: Withdrawn, *, reason: str, actor: Actor) -> dict[str, Any]:
    """Close proposals with no run left, and propose to remove rules with none.

    Returns the rules that the runs taught, and the changesets closed and proposed.
    """
    closed = _trim_unsupported(withdrawn, actor)
    closed += _close_unsupported(withdrawn.changeset_ids, actor)
    rule_ids = defaultdict(set)
    for skill_id, rule_id in withdrawn.rules:
        rule_ids[skill_id].add(rule_id)
    taught, proposed = [], []
    for skill in Skill.objects.filter(pk__in=rule_ids).order_by("name"):
        sources = RuleSource.objects.filter(skill_id=skill.id, rule_id__in=rule_ids[skill.id])
        supported = set(sources.values_list("rule_id", flat=True).distinct())
        rules = [rule for rule in document_of(skill).rules if rule.id in rule_ids[skill.id]]
        written = _written(skill)
        supported.update(rule.id for rule in rules if written.get(rule.id) == rule.content)
        taught += [
            {
                "skill_id": skill.id,
                "skill": skill.name,
                "id": rule.id,
                "content": rule.content,
                "has_other_support": rule.id in supported,
            }
            for rule in rules
        ]
        bare = [rule for rule in rules if rule.id not in supported]
        if ops := [_undoing(skill, rule, written.get(rule.id), reason) for rule in bare]:
            changeset = changeset_draft(
                agent_id=skill.agent_id,
                ops=ops,
                source=Changeset.Source.RETRACTION,
                rationale=reason,
            )
            changeset_propose(changeset, actor=actor)
            changeset_submit(changeset, actor=actor)
            proposed.append(changeset.id)
    return {"rules": taught, "changeset_ids": proposed, "closed_changeset_ids": closed}


def _close_unsupported(changeset_ids: Collection[str], actor: Actor) -> list[str]:
    has_runs = Exists(ChangesetRun.objects.filter(changeset=OuterRef("pk")))
    bare = Changeset.objects.filter(~has_runs, pk__in=changeset_ids, status__in=OPEN)
    # Canaries last: ending one would apply what is queued behind it.
    closing = sorted(bare, key=lambda changeset: changeset.status == Changeset.Status.CANARY)
    reason = "the runs behind it were withdrawn"
    for changeset in closing:
        if changeset.status == Changeset.Status.CANARY:
            canary_stop(changeset_id=changeset.id, comment=reason, actor=actor)
        else:
            changeset_fail(changeset, reason=reason, actor=actor)
    return [changeset.id for changeset in closing]


def _trim_unsupported(withdrawn: Withdrawn, actor: Actor) -> list[str]:
    """Close the proposals that hold a lesson with no run left, and propose the rest again."""
    closed = []
    has_support = Exists(Support.objects.filter(lesson=OuterRef("pk")))
    waiting = [Changeset.Status.PENDING, Changeset.Status.APPROVED]
    for old in Changeset.objects.filter(pk__in=withdrawn.changeset_ids, status__in=waiting):
        lessons = Lesson.objects.filter(changeset=old, rule_id__in=map(rule_id_of, old.ops))
        bare = set(lessons.filter(~has_support).values_list("rule_id", flat=True))
        if bare and lessons.filter(has_support).exists():
            lessons.filter(rule_id__in=bare).update(changeset=None)
            changeset_fail(old, reason="the runs behind a part of it were withdrawn", actor=actor)
            closed.append(old.id)
            with suppress(Conflict):  # Then the rest is proposed when it next recurs.
                new = changeset_repropose(changeset_id=old.id, without=bare, actor=actor)
                withdrawn.changeset_ids.add(new.id)
    return closed


def _written(skill: Skill) -> dict[str, str]:
    """The words that a person last gave each rule."""
    authored = Changeset.objects.filter(
        agent_id=skill.agent_id,
        skill_name=skill.name,
        source__in=[Changeset.Source.API, Changeset.Source.IMPORT],
        status=Changeset.Status.APPLIED,
        undone_by="",
    )
    return {
        rule_id_of(op): op["content"]
        for ops in authored.order_by("applied_version").values_list("ops", flat=True)
        for op in ops
        if "content" in op
    }


def _undoing(skill: Skill, rule: Rule, written: str | None, reason: str) -> Op:
    """A rule that a person wrote and learning reworded gets its old words back."""
    op = Op(type="remove", skill=skill.name, bullet_id=rule.id, reason=reason)
    if written:
        op["type"], op["content"] = "update", written
    return op
