"""Finds the verifier messages and corrections that runs have in common."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from learning.builtin.template import Template, TemplateIndex, generalise, parse, varying
from learning.contract import Run
from myelinate.core.complaints import complaints
from myelinate.core.transient import is_outage
from myelinate.core.words import terms

MAX_MESSAGES_PER_RUN = 300
MAX_SHAPES_PER_RUN = 40
MAX_VARIANTS_PER_SHAPE = 8
MAX_CORRECTIONS_PER_RUN = 5
MAX_CORRECTION_CHARS = 2000

# A message with no other word, such as "expected …, got …", gives an agent nothing to act on.
_BARE_VERDICT = frozenset(
    terms("""
    expected unexpected got actual received found want wrong incorrect mismatch match equal differs
    answer result output response value unknown error occurred something went
    """)
)


@dataclass(eq=False)
class Finding:
    template: Template
    verified: set[str] = field(default_factory=set)
    """The runs whose verifier or error reported it."""
    corrected: set[str] = field(default_factory=set)

    @property
    def run_ids(self) -> set[str]:
        return self.verified | self.corrected

    def is_evident_in(self, run_ids: set[str]) -> bool:
        return len(self.verified & run_ids) >= 2 or bool(self.corrected & run_ids)


class Sighting(NamedTuple):
    run: Run
    template: Template


def findings_in(runs: Sequence[Run]) -> list[Finding]:
    """Every distinct complaint and correction, including those that only one run shows."""
    failed = [run for run in runs if run.reward < 1]
    shapes = _by_shape(sighting for run in failed for sighting in _verifier_sightings(run))
    findings = [
        Finding(template, verified=_run_ids(variant))
        for group in _by_shape(_with_bare_values_blanked(shapes))
        for variant in _variants(group)
        if (template := _template(variant)).wording and not _BARE_VERDICT.issuperset(template.words)
    ]
    index = TemplateIndex[Finding]()
    if corrections := list(_corrections(runs)):
        for finding in findings:
            index.add(finding.template, finding)
    # Shortest first: a longer wording supports a shorter one, but its extra words have no support.
    for new in sorted(corrections, key=lambda finding: len(finding.template.words)):
        if same := next(index.stating(new.template), None):
            same.corrected |= new.corrected
        else:
            index.add(new.template, new)
            findings.append(new)
    return findings


def _verifier_sightings(run: Run) -> Iterator[Sighting]:
    messages = complaints(run.verifier_details) + complaints(run.error)
    variants: Counter[tuple[str, ...]] = Counter()
    for message in _spread(messages):
        # A bare assertion says that a test failed, not what to do about it.
        if message.startswith(("assert ", "assertion ")):
            continue
        template = parse(message)
        if template.shape in variants or len(variants) < MAX_SHAPES_PER_RUN:
            variants[template.shape] += 1
            if variants[template.shape] <= MAX_VARIANTS_PER_SHAPE and not is_outage(message):
                yield Sighting(run, template)


def _spread(messages: list[str]) -> list[str]:
    """Limits `messages` so that a flood of one lint code does not crowd out the others."""
    seen: Counter[str] = Counter()
    turns: list[tuple[int, int, str]] = []
    for message in messages:
        seen[message[:6]] += 1
        turns.append((seen[message[:6]], len(turns), message))
    return [message for _, _, message in sorted(turns)[:MAX_MESSAGES_PER_RUN]]


def _by_shape(sightings: Iterable[Sighting]) -> list[list[Sighting]]:
    groups = defaultdict(list)
    for sighting in sightings:
        groups[sighting.template.shape].append(sighting)
    return list(groups.values())


def _with_bare_values_blanked(groups: list[list[Sighting]]) -> list[Sighting]:
    """Blanks a value that looks like any other word, such as `foo` in "undefined: foo"."""
    rivals = defaultdict(list)
    for index, group in enumerate(groups):
        shape = group[0].template.shape
        if len(_run_ids(group)) == 1 and 3 <= len(shape) <= 30:
            for position, word in enumerate(shape):
                if word[0].isalpha():
                    rivals[position, hash(shape[:position] + shape[position + 1 :])].append(index)
    blanks: dict[int, int] = {}
    for (position, _), indexes in rivals.items():
        if len(indexes) >= 2 and _is_value([groups[index][0] for index in indexes], position):
            blanks |= dict.fromkeys(indexes, position)
    return [
        Sighting(run, template.with_blank(blanks[index]) if index in blanks else template)
        for index, group in enumerate(groups)
        for run, template in group
    ]


def _is_value(sightings: list[Sighting], position: int) -> bool:
    shape = sightings[0].template.shape
    return len(_run_ids(sightings)) >= 2 and (
        len(sightings) >= 4
        or shape[position - 1 :] == (":", shape[position])
        or all(_is_from_task(sighting, position) for sighting in sightings)
    )


def _is_from_task(sighting: Sighting, position: int) -> bool:
    value = sighting.template.tokens[position].text.strip("`'\"")
    return value.lower() in sighting.run.task[:2000].lower()


def _variants(group: list[Sighting]) -> list[list[Sighting]]:
    """Splits "missing key 'owner'" from "missing key 'team'" when such values keep coming back."""
    if group[0].template.is_coded:
        return [group]
    positions = [
        position
        for position in varying([template for _, template in group])
        if any(letter.isalpha() for letter in group[0].template.tokens[position].text)
        and _mostly_recur(group, position)
    ]
    return _by_values(group, positions)


def _by_values(group: list[Sighting], positions: list[int]) -> list[list[Sighting]]:
    variants = defaultdict(list)
    for sighting in group:
        variants[tuple(sighting.template.tokens[at].text for at in positions)].append(sighting)
    return list(variants.values())


def _mostly_recur(group: list[Sighting], position: int) -> bool:
    tasks = defaultdict(set)
    for sighting in group:
        # A value that the task supplies is that task's own, however often it is seen.
        source = "" if _is_from_task(sighting, position) else sighting.run.task
        tasks[sighting.template.tokens[position].text].add(source)
    counts = [len(each) for each in tasks.values()]
    return sum(count for count in counts if count >= 2) >= 0.6 * sum(counts)


def _corrections(runs: Sequence[Run]) -> Iterator[Finding]:
    sightings = (
        Sighting(run, parse(text))
        for run in runs
        for text in run.corrections[-MAX_CORRECTIONS_PER_RUN:]
        if len(text) <= MAX_CORRECTION_CHARS and terms(text)
    )
    for group in _by_shape(sightings):
        # Users who ask for "2 spaces" and for "4 spaces" do not agree, so their values stay.
        positions = [
            position
            for position in varying([template for _, template in group])
            if not _is_incidental(group, position)
        ]
        for variant in _by_values(group, positions):
            yield Finding(_template(variant), corrected=_run_ids(variant))


def _is_incidental(group: list[Sighting], position: int) -> bool:
    is_line = position > 0 and group[0].template.shape[position - 1] in ("line", ":")
    return len(group[0].template.wording) >= 3 and all(
        is_line or "/" in each.template.tokens[position].text or _is_from_task(each, position)
        for each in group
    )


def _template(group: list[Sighting]) -> Template:
    return generalise([template for _, template in group])


def _run_ids(group: Iterable[Sighting]) -> set[str]:
    return {run.id for run, _ in group}
