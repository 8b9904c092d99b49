"""What becomes of rules and proposals when the runs behind them are retracted or erased."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from django.db.models import Exists, OuterRef

from accounts.actors import Actor
from governance.approval import changeset_submit
from governance.canary import canary_stop
from governance.changesets import changeset_draft, changeset_fail, changeset_propose
from governance.models import OPEN, Changeset, ChangesetRun, Support
from governance.ops import Op
from skills.document import Rule
from skills.models import RuleSource, Skill, SkillVersion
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
    closed = _close_unsupported(withdrawn.changeset_ids, actor)
    rule_ids = defaultdict(set)
    for skill_id, rule_id in withdrawn.rules:
        rule_ids[skill_id].add(rule_id)
    taught, proposed = [], []
    for skill in Skill.objects.filter(pk__in=rule_ids).order_by("name"):
        sources = RuleSource.objects.filter(skill_id=skill.id, rule_id__in=rule_ids[skill.id])
        supported = set(sources.values_list("rule_id", flat=True).distinct())
        rules = [rule for rule in document_of(skill).rules if rule.id in rule_ids[skill.id]]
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
        if ops := [_undoing(skill, rule, reason) for rule in rules if rule.id not in supported]:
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


def _undoing(skill: Skill, rule: Rule, reason: str) -> Op:
    """A rule that a person wrote and learning reworded gets its old words back."""
    authored = [Changeset.Source.API, Changeset.Source.IMPORT]
    last = SkillVersion.objects.filter(skill=skill, source__in=authored).order_by("version").last()
    for old in last.document.rules if last else ():
        if old.id == rule.id and old.content != rule.content:
            return Op(
                type="update",
                skill=skill.name,
                bullet_id=old.id,
                content=old.content,
                reason=reason,
            )
    return Op(type="remove", skill=skill.name, bullet_id=rule.id, reason=reason)
