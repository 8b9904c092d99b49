"""What runs say about skills and rules. Writers hold the lock of the skill's agent."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from django.db.models import F, QuerySet, Window
from django.db.models.functions import RowNumber

from accounts.counters import counters_add
from accounts.prepared import prepared
from myelinate.core.ids import digest
from myelinate.core.stats import Evidence
from skills.models import RuleEffect, RuleSetUse, RuleSource, Skill, SkillUse
from skills.selectors import documents_of, skills_of
from skills.store import skill_save

EFFECTS = ("helpful", "harmful", "neutral")
MAX_SOURCES_SHOWN = 50
NO_EVIDENCE = {"helpful": 0, "harmful": 0, "neutral": 0, "used": 0, "sources": ()}
_PRIOR_RUNS = 20
_PRIOR_STEPS = 4


@dataclass
class UseChange:
    uses: int = 0
    rewarded: int = 0
    reward_total: float = 0.0
    rule_sets: Counter[str] = field(default_factory=Counter)
    """Runs, by the ids of the rules that they were given, joined with spaces."""


def uses_add(changes: Mapping[str, UseChange]) -> None:
    """Apply differences to the counters of skills, by skill id."""
    totals = counters_add(
        SkillUse,
        keys=("skill_id",),
        add=("uses", "rewarded", "reward_total"),
        rows={(id,): (c.uses, c.rewarded, c.reward_total) for id, c in changes.items()},
    )
    counters_add(
        RuleSetUse,
        keys=("skill_id", "digest"),
        add=("uses",),
        replace=("rule_ids",),
        rows={
            (skill_id, digest(rule_ids)): (uses, rule_ids)
            for skill_id, change in changes.items()
            for rule_ids, uses in change.rule_sets.items()
            if uses and rule_ids
        },
    )
    for skill_id, _, rewarded, total in totals:
        change = changes[skill_id]
        prior = _prior(Evidence(rewarded, total))
        if prior != _prior(Evidence(rewarded - change.rewarded, total - change.reward_total)):
            skill = Skill.objects.get(pk=skill_id)
            skill.prior = prior
            skill_save(skill)


def _prior(evidence: Evidence) -> float:
    return round(evidence.posterior(prior_n=_PRIOR_RUNS).mean * _PRIOR_STEPS) / _PRIOR_STEPS


def effects_add(changes: Mapping[tuple[str, str, str], int]) -> None:
    """Apply differences to the tags of rules, by (skill id, rule id, effect)."""
    rules = {(skill_id, rule_id) for (skill_id, rule_id, _), n in changes.items() if n}
    counters_add(
        RuleEffect,
        keys=("skill_id", "rule_id"),
        add=EFFECTS,
        rows={rule: [changes.get((*rule, effect), 0) for effect in EFFECTS] for rule in rules},
    )


def sources_add(skill_id: str, rule_id: str, episode_ids: Iterable[str]) -> None:
    RuleSource.objects.insert(
        [RuleSource(skill_id=skill_id, rule_id=rule_id, episode_id=id) for id in episode_ids],
        if_absent=True,
    )


def evidence_merge(skill_id: str, *, rule_id: str, into: str) -> None:
    """Give a merged rule's tags and sources to the rule that is kept."""
    for row in RuleEffect.objects.filter(skill_id=skill_id, rule_id=rule_id):
        effects_add({(skill_id, into, effect): getattr(row, effect) for effect in EFFECTS})
    taught = RuleSource.objects.filter(skill_id=skill_id, rule_id=rule_id)
    sources_add(skill_id, into, taught.values_list("episode_id", flat=True))


def uses_of(skill_ids: Collection[str]) -> defaultdict[str, SkillUse]:
    unused = SkillUse()
    return defaultdict(lambda: unused, {row.skill_id: row for row in _uses(skill_ids)})


@prepared
def _uses(skill_ids: Collection[str]) -> QuerySet[SkillUse]:
    return SkillUse.objects.filter(skill_id__in=skill_ids)


def success_rate(use: SkillUse) -> float | None:
    rate = Evidence(use.rewarded, use.reward_total).posterior().mean
    return round(rate, 3) if use.rewarded else None


def rule_evidence(skill_ids: Collection[str]) -> defaultdict[tuple[str, str], dict[str, Any]]:
    """The tags, `used` and latest `sources` of rules, by (skill id, rule id)."""
    rules: defaultdict[tuple[str, str], dict[str, Any]] = defaultdict(NO_EVIDENCE.copy)
    for row in _effects(skill_ids):
        rules[row.skill_id, row.rule_id] |= {effect: getattr(row, effect) for effect in EFFECTS}
    for rule_set in _rule_sets(skill_ids):
        for rule_id in rule_set.rule_ids.split():
            rules[rule_set.skill_id, rule_id]["used"] += rule_set.uses
    for skill_id, rule_id, episode_id in _latest_sources(skill_ids):
        rules[skill_id, rule_id]["sources"] += (episode_id,)
    return rules


@prepared
def _effects(skill_ids: Collection[str]) -> QuerySet[RuleEffect]:
    return RuleEffect.objects.filter(skill_id__in=skill_ids)


@prepared
def _rule_sets(skill_ids: Collection[str]) -> QuerySet[RuleSetUse]:
    return RuleSetUse.objects.filter(skill_id__in=skill_ids)


@prepared
def _latest_sources(skill_ids: Collection[str]) -> QuerySet[RuleSource, tuple[str, str, str]]:
    age = Window(RowNumber(), partition_by=[F("skill_id"), F("rule_id")], order_by="-id")
    sources = RuleSource.objects.filter(skill_id__in=skill_ids).annotate(age=age)
    latest = sources.filter(age__lte=MAX_SOURCES_SHOWN).order_by("id")
    return latest.values_list("skill_id", "rule_id", "episode_id")


def problem_rules(agent_id: str | None, *, limit: int = 10) -> list[dict[str, Any]]:
    """The rules in service that were tagged harmful more often than helpful, worst first.

    With no agent, those of the whole tenant.
    """
    skills = skills_of(agent_id) if agent_id else Skill.objects.all()
    skills = skills.exclude(status=Skill.Status.DEPRECATED)
    bad = RuleEffect.objects.filter(skill_id__in=skills.values("id"), harmful__gt=F("helpful"))
    rows = list(bad.order_by(F("helpful") - F("harmful"), "rule_id"))
    live = {
        (skill.id, rule.id): (skill.name, rule.content)
        for skill, document in documents_of(skills.filter(pk__in={r.skill_id for r in rows}))
        for rule in document.rules
    }
    return [
        {
            "id": row.rule_id,
            "skill_id": row.skill_id,
            "skill": found[0],
            "content": found[1],
            "helpful": row.helpful,
            "harmful": row.harmful,
        }
        for row in rows
        if (found := live.get((row.skill_id, row.rule_id)))
    ][:limit]
