"""Headings both ways: from the lines between rules to the place of each rule, and back.

A rule carries its own headings, so removing or moving its neighbours never changes what it means.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from skills.document import SECTIONS, Rule, Section
from skills.skillmd_blocks import DIVIDER, heading_line, heading_parts, stands_alone, tidy
from skills.skillmd_front import slug

Path = tuple[tuple[int, str], ...]
"""The open headings as (level, title), outermost first."""
Entry = tuple[Sequence[str], Rule]
"""A rule, after the heading and divider lines that stand right above it."""

_KEYWORDS: dict[Section, str] = {
    "pitfalls": r"pitfall|mistake|avoid|gotcha|don['’]?t|do not|never|not to|anti-?pattern|warning"
    r"|caveat|troubleshoot|common (?:issue|error|problem)|red flag|limitation",
    "verification": r"verif|validat|check|test(?:s|ing)?\b|success criteria|acceptance",
    "steps": r"step|workflow|procedure|process\b|instruction|how to|quick ?start|usage|set ?up",
    "heuristics": r"heuristic|best practice|tips?\b|principle|guideline|rules?\b|when to|do['’]s",
    "snippets": r"snippet|example|template|commands?\b",
    "notes": r"notes?\b",
}
_PATTERNS = {section: re.compile(rf"\b(?:{words})", re.I) for section, words in _KEYWORDS.items()}
_FENCE = re.compile(r" {0,3}(?:```[^`\n]*\n|~~~)")
# Enough to tell a heading's topic. Every rule below it asks again, so the work must be bounded.
_TITLE_CHARS = 120


def is_title(name: str, heading: tuple[int, str]) -> bool:
    """Whether the heading only repeats the skill's name."""
    level, title = heading
    return level == 1 and len(title) <= _TITLE_CHARS and slug(title) == slug(name)


def section_of(name: str, rule: Rule) -> Section:
    """The section that an imported rule's form and nearest telling heading suggest."""
    if _FENCE.match(rule.content):
        return "snippets"
    path = tuple((level, title[:_TITLE_CHARS]) for level, title in _path(name, rule))
    is_bare_list = rule.marker != "" and all(level == 1 for level, _ in path)
    return _section_under(name, path) or ("steps" if is_bare_list else "notes")


@lru_cache(maxsize=64)
def _section_under(name: str, path: Path) -> Section | None:
    for heading in reversed(path):
        # A title such as "Testing guide" says nothing about the parts below it.
        if is_title(name, heading) or (heading[0] == 1 and len(path) > 1):
            break
        for section, pattern in _PATTERNS.items():
            if pattern.search(heading[1]):
                return section
    return None


def rewritten(name: str, rule: Rule, content: str) -> Rule:
    """The rule with new text, in a form that can hold it."""
    if (content := tidy(content)) == rule.content:
        return rule
    marker = "-" if rule.marker == "" and not stands_alone(content) else rule.marker
    rule = replace(rule, content=content, marker=marker)
    return replace(rule, section=section_of(name, rule)) if rule.imported else rule


def descend(path: Path, lines: Iterable[str]) -> Path:
    """The headings that are open after these lines."""
    for line in lines:
        if line != DIVIDER:
            level, title = heading_parts(line)
            path = (*(heading for heading in path if heading[0] < level), (level, title))
    return path


def outline(name: str, rules: Iterable[Rule]) -> Iterator[Entry]:
    path: Path = ()
    previous = None
    for rule in rules:
        lines = [*rule.lead, *_implied(name, path, previous, rule.lead, rule)]
        yield lines, rule
        path, previous = descend(path, lines), rule


def placed(name: str, entries: Iterable[Entry]) -> tuple[Rule, ...]:
    """The inverse of `outline`: each rule with the place that the lines above it give it."""
    groups: list[list[Entry]] = []
    for entry in entries:
        if not groups or _has_heading(entry[0]):
            groups.append([])
        groups[-1].append(entry)

    own_sections = {_section_path(name, section): section for section in SECTIONS}
    rules: list[Rule] = []
    above: Path = ()
    for group in groups:
        path = descend(above, group[0][0])
        levels, headings = tuple(level for level, _ in path), tuple(title for _, title in path)
        is_plain_list = all(rule.marker in ("-", None) for _, rule in group)
        section = own_sections.get(path) if is_plain_list else None
        for lines, rule in group:
            if section:
                rule = replace(rule, section=section, headings=(), levels=(), marker=None)
            else:
                rule = replace(rule, headings=headings, levels=levels, marker=marker_of(rule))
            lead = _lead(name, above, rules[-1] if rules else None, lines, rule)
            rules.append(rule if lead == rule.lead else replace(rule, lead=lead))
            above = path
    return tuple(rules)


def settled(name: str, rules: Iterable[Rule]) -> tuple[Rule, ...]:
    """Edited rules, placed as importing their export would place them."""
    return placed(name, outline(name, rules))


def marker_of(rule: Rule) -> str:
    return "-" if rule.marker is None else rule.marker


def _lead(
    name: str, above: Path, previous: Rule | None, lines: Sequence[str], rule: Rule
) -> tuple[str, ...]:
    """The fewest of the lines from which `outline` gives them all back."""
    for kept in range(max(0, len(lines) - 6), len(lines)):
        if _implied(name, above, previous, lines[:kept], rule) == list(lines[kept:]):
            return tuple(lines[:kept])
    return tuple(lines)


def _implied(
    name: str, above: Path, previous: Rule | None, lead: Sequence[str], rule: Rule
) -> list[str]:
    """The heading lines that must follow the lead for the rule to stand under its own headings."""
    current = descend(above, lead)
    wanted = _path(name, rule) or (((1, name),) if current else ())
    # An authored rule never continues an imported list, even under a heading of the same name.
    continues = previous is None or previous.imported == rule.imported or _has_heading(lead)
    if current == wanted and continues:
        return []
    shared = 0
    while shared < min(len(current), len(wanted) - 1) and current[shared] == wanted[shared]:
        shared += 1
    # A deeper heading cannot close a shallower one, so their common parent is repeated.
    if shared < len(current) and current[shared][0] < wanted[shared][0]:
        if not shared:
            wanted = ((1, name), *wanted)
        shared = max(0, shared - 1)
    return [heading_line(*heading) for heading in wanted[shared:]]


def _path(name: str, rule: Rule) -> Path:
    if not rule.imported:
        return _section_path(name, rule.section)
    return tuple(zip(rule.levels or range(2, 7), rule.headings, strict=False))


def _section_path(name: str, section: Section) -> Path:
    return (1, name), (2, section.title())


def _has_heading(lines: Sequence[str]) -> bool:
    return any(line != DIVIDER for line in lines)
