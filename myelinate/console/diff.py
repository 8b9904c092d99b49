"""Two versions of a skill as one list of lines. Rules are matched by id, and compared by word."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

from django.utils.safestring import SafeString

from governance.ops_matching import is_edit, longest_rising
from myelinate.console.marking import word_diff
from skills.document import Document, Rule

_CONTEXT_LINES = 3
_RULES_TRIED = 5
_REPLACED = SafeString("by a new rule, whose evidence starts afresh")
_NO_RULE = Rule("", "notes", "")


@dataclass(frozen=True)
class Line:
    change: str
    """`added`, `removed`, `edited`, `moved` or `same`."""
    heading: str
    html: SafeString
    notes: dict[str, SafeString] = field(default_factory=dict)


@dataclass(frozen=True)
class Block:
    lines: list[tuple[Line, bool]]
    """Each with whether it is the first under its heading."""
    is_folded: bool


@dataclass(frozen=True)
class Diff:
    blocks: list[Block]
    counts: dict[str, int]


def diff_of(before: Document | None, after: Document) -> Diff:
    old = before or Document(after.name, "")
    about, rules = list(_about(old, after)), list(_rules(old, after))
    lines = [*about, *rules]
    near = {
        n + step
        for n, line in enumerate(lines)
        if line.change != "same"
        for step in range(-_CONTEXT_LINES, _CONTEXT_LINES + 1)
    }
    blocks = []
    for is_near, run in groupby(range(len(lines)), lambda n: n == 0 or n in near):
        shown = [(lines[n], n == 0 or lines[n].heading != lines[n - 1].heading) for n in run]
        blocks.append(Block(shown, is_folded=not is_near and len(shown) > _CONTEXT_LINES))
    return Diff(blocks, dict(Counter(line.change for line in (lines if before else rules))))


def heading_of(rule: Rule) -> str:
    return " › ".join(rule.headings) or rule.section.capitalize()


def issue_of(rule: Rule) -> str:
    """When the rule applies, unless that only repeats the rule."""
    return "" if rule.issue in rule.content else rule.issue


def _change(old: str, new: str) -> str:
    return "same" if old == new else "edited" if old and new else "added" if new else "removed"


def _about(before: Document, after: Document) -> Iterator[Line]:
    old, new = before.description, after.description
    yield Line(_change(old, new), "When to use it", word_diff(old, new))
    for heading, old, new in (
        ("Tags", ", ".join(before.tags), ", ".join(after.tags)),
        ("Front matter", before.front_matter, after.front_matter),
        ("Below the last rule", "\n".join(before.trailer), "\n".join(after.trailer)),
    ):
        if old != new:
            yield Line(_change(old, new), heading, word_diff(old, new))


def _rules(before: Document, after: Document) -> Iterator[Line]:
    places = {rule.id: place for place, rule in enumerate(before.rules)}
    kept = [places[rule.id] for rule in after.rules if rule.id in places]
    replaced = _replaced(before, after)
    unmoved = set(longest_rising(kept))
    surviving = {*kept, *(places[rule.id] for rule in replaced.values())}
    removed_below: defaultdict[int | None, list[Line]] = defaultdict(list)
    above = None
    for place, rule in enumerate(before.rules):
        if place in unmoved:
            above = place
        elif place not in surviving:
            line = Line("removed", heading_of(rule), word_diff(rule.content, ""))
            removed_below[above].append(line)
    yield from removed_below[None]
    for rule in after.rules:
        if gone := replaced.get(rule.id):
            notes = _notes(gone, rule) | {"Replaced": _REPLACED}
            yield Line("edited", heading_of(rule), word_diff(gone.content, rule.content), notes)
            continue
        if rule.id not in places:
            yield Line("added", heading_of(rule), word_diff("", rule.content), _notes(None, rule))
            continue
        place = places[rule.id]
        old = before.rules[place]
        notes = _notes(old, rule)
        is_moved = place not in unmoved or heading_of(old) != heading_of(rule)
        is_edited = old.content != rule.content or (old != rule and not is_moved)
        change = "edited" if is_edited else "moved" if is_moved else "same"
        yield Line(change, heading_of(rule), word_diff(old.content, rule.content), notes)
        yield from removed_below[place]


def _replaced(before: Document, after: Document) -> dict[str, Rule]:
    """By new rule, the removed one that it rewords. The API matches rules by exact text, so an
    author's edit of one word comes as a removal and an addition."""
    removed, pairs = _gaps(before, after), {}
    for gap, added in _gaps(after, before).items():
        for rule in added:
            if old := next((r for r in removed[gap][:_RULES_TRIED] if is_edit(r, rule)), None):
                pairs[rule.id] = old
                removed[gap].remove(old)
    return pairs


def _gaps(document: Document, other: Document) -> defaultdict[tuple[str, str], list[Rule]]:
    """The rules that `other` lacks, by the shared rule above them and their heading."""
    shared = {rule.id for rule in other.rules}
    gaps, above = defaultdict(list), ""
    for rule in document.rules:
        if rule.id in shared:
            above = rule.id
        else:
            gaps[above, heading_of(rule)].append(rule)
    return gaps


def _notes(old: Rule | None, new: Rule) -> dict[str, SafeString]:
    """The other texts of a rule that reach an agent, where they changed."""
    was = old or _NO_RULE
    pairs = {
        "Applies when": (was.issue, new.issue) if old else ("", issue_of(new)),
        "Keywords": (", ".join(was.keywords), ", ".join(new.keywords)),
        "Lines above": ("\n".join(was.lead), "\n".join(new.lead)),
    }
    if old:
        pairs["Under"] = (heading_of(old), heading_of(new))
    return {name: word_diff(*texts) for name, texts in pairs.items() if texts[0] != texts[1]}
