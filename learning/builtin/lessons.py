"""Turns findings into lessons for skills, and tags the rules that runs were served."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from learning.builtin.findings import MAX_CORRECTION_CHARS, Finding, findings_in
from learning.builtin.kinds import Shelf, kinds_of
from learning.builtin.template import TemplateIndex, parse
from learning.builtin.topics import key_words, topic_of
from learning.contract import Lesson, Library, Reflection, Run, Tag
from skills.document import Document, Rule

# Few tasks use these words, so they do not get a skill recalled for unrelated ones.
PREFIX = "Avoid this verdict from the checker: "
# What is left out comes back in the next window.
MAX_NEW_FINDINGS = 100


class RuleFinder:
    """Finds the rules that already state a finding."""

    def __init__(self, skills: Iterable[Document]) -> None:
        self._index = TemplateIndex[tuple[str, Rule]]()
        for skill in skills:
            for rule in skill.rules:
                for text in dict.fromkeys((rule.issue, rule.content.removeprefix(PREFIX))):
                    if text and len(text) <= MAX_CORRECTION_CHARS:
                        self._index.add(parse(text), (skill.name, rule))

    def stating(self, finding: Finding) -> dict[str, Rule]:
        """The first such rule of each skill."""
        rules: dict[str, Rule] = {}
        for skill, rule in self._index.stating(finding.template):
            rules.setdefault(skill, rule)
        return rules


@dataclass
class Draft:
    """A rule for one skill, existing (with an id) or not, and its evidence."""

    skill: str
    rule: Rule
    verified: set[str] = field(default_factory=set)
    corrected: set[str] = field(default_factory=set)

    @property
    def run_ids(self) -> set[str]:
        return self.verified | self.corrected


def reflect(runs: Sequence[Run], library: Library, *, max_lessons: int) -> Reflection:
    """The lessons that a new run shows, best supported first, and tags for the new runs.

    A lesson that is already a live rule comes back word for word and is not counted toward
    `max_lessons`.
    """
    new = {run.id for run in runs if run.is_new}
    mandatory = RuleFinder(library.read_only)
    reserved = {skill.name for skill in library.read_only}
    editable = RuleFinder(s for s in (*library.skills, *library.waiting) if s.name not in reserved)
    findings, dropped = [], []
    for finding in findings_in(runs):
        if owners := mandatory.stating(finding):
            if finding.run_ids & new:
                dropped.append(f"{min(owners)} is read-only and says it: {finding.template.text}")
        else:
            findings.append(finding)
    shelf = Shelf(library, {run.id: run.task for run in runs})
    drafts = [draft for draft in _drafts(runs, findings, editable, shelf) if draft.run_ids & new]
    drafts.sort(key=lambda draft: (-len(draft.verified), -len(draft.run_ids)))
    live = {(skill.name, rule.content) for skill in library.skills for rule in skill.rules}
    lessons, room = [], max_lessons
    for draft in drafts:
        is_live = (draft.skill, draft.rule.content) in live
        if is_live or room > 0:
            lessons.append(_lesson(draft, runs, shelf))
            room -= not is_live
    return Reflection(tuple(lessons), tuple(_tags(runs, drafts)), tuple(dropped))


def _drafts(
    runs: Sequence[Run], findings: list[Finding], editable: RuleFinder, shelf: Shelf
) -> list[Draft]:
    new = {run.id for run in runs if run.is_new}
    stated = {finding: editable.stating(finding) for finding in findings}
    unknown = [f for f in findings if not stated[f] and f.is_evident_in(f.run_ids)]
    unknown.sort(key=lambda finding: (not finding.run_ids & new, -len(finding.run_ids)))
    findings = [finding for finding in findings if stated[finding]] + unknown[:MAX_NEW_FINDINGS]
    involved = set().union(*(finding.run_ids for finding in findings))
    topics = {run.id: topic_of(run.task) for run in runs if run.id in involved}
    covered = {run_id: set(shelf.covering(run_id, topic)) for run_id, topic in topics.items()}
    kinds = list(kinds_of(topics, findings))
    drafts: dict[tuple[str, str], Draft] = {}
    for finding in findings:
        rules = stated[finding]
        # A rule that exists is enough for the runs that its skill covers.
        unserved = {run_id for run_id in finding.run_ids if not covered[run_id] & rules.keys()}
        groups = [kind for kind in kinds if len(unserved.intersection(kind)) >= 2]
        groups = [kind for kind in groups if finding.is_evident_in(unserved.intersection(kind))]
        if not groups and not rules:
            groups = [[run_id for run_id in topics if run_id in unserved]]
        for group in groups:
            skill = shelf.skill_for({run_id: topics[run_id] for run_id in group})
            own = [topics[run_id] for run_id in group if run_id in unserved]
            keywords = tuple(word.spelling for word in key_words(own).values())[:5]
            rules.setdefault(skill, _rule(finding, keywords))
        for skill, rule in rules.items():
            draft = drafts.setdefault((skill, rule.content), Draft(skill, rule))
            draft.verified |= finding.verified
            draft.corrected |= finding.corrected
    return list(drafts.values())


def _rule(finding: Finding, keywords: tuple[str, ...]) -> Rule:
    text = finding.template.text
    if finding.verified:
        return Rule("", "pitfalls", PREFIX + text, text, keywords)
    return Rule("", "heuristics", text, text, keywords)


def _lesson(draft: Draft, runs: Sequence[Run], shelf: Shelf) -> Lesson:
    shown = draft.run_ids
    run_ids = tuple(run.id for run in runs if run.id in shown)
    feedback = tuple(run_id for run_id in run_ids if run_id not in draft.verified)
    return Lesson(
        skill=draft.skill,
        content=draft.rule.content,
        run_ids=run_ids,
        feedback_run_ids=feedback,
        section=draft.rule.section,
        issue=draft.rule.issue,
        keywords=draft.rule.keywords,
        description=shelf.descriptions[draft.skill],
        reason=_reason(draft),
    )


def _reason(draft: Draft) -> str:
    """It has no counts, since more runs join a changeset after it is written."""
    if draft.verified and draft.corrected:
        return "A check keeps reporting this, and a user asked for it too."
    return "A check keeps reporting this." if draft.verified else "A user made this correction."


def _tags(runs: Sequence[Run], drafts: list[Draft]) -> Iterator[Tag]:
    """Nothing is tagged harmful: without a model, a failure cannot be laid on one rule."""
    repeated = {(draft.skill, draft.rule.id): draft.run_ids for draft in drafts}
    for run in runs:
        for skill, rule_ids in run.served.items() if run.is_new else ():
            for rule_id in rule_ids:
                if run.id in repeated.get((skill, rule_id), ()):
                    yield Tag(run.id, skill, rule_id, "neutral")
                elif run.reward >= 1 and (not run.cited or rule_id in run.cited):
                    yield Tag(run.id, skill, rule_id, "helpful")
