"""SKILL.md in and out, without loss."""

import re
from dataclasses import replace

from skills.document import Document, Rule, unused_rule_id
from skills.skillmd_blocks import block_render, blocks, stands_alone
from skills.skillmd_errors import BrokenSkillFile, IncompleteSkillFile
from skills.skillmd_front import ODD_SPACES, front_parse, front_render, storable
from skills.skillmd_outline import Entry, marker_of, outline, placed, section_of

__all__ = [
    "BrokenSkillFile",
    "IncompleteSkillFile",
    "body_parse",
    "separator",
    "skillmd_parse",
    "skillmd_render",
]

MAX_HEADING_CHARS = 2_000_000
"""Every rule stores its headings, so one long heading over many rules multiplies."""

_OPENING = re.compile(rf"\s*+---[ \t{ODD_SPACES}]*\n")
_CLOSING = re.compile(rf"^(?:---|\.\.\.)[ \t{ODD_SPACES}]*$", re.MULTILINE)


def skillmd_parse(markdown: str) -> Document:
    """Raises BrokenSkillFile, or IncompleteSkillFile when the name or description is missing."""
    text = _normalised(markdown)
    opening = _OPENING.match(text)
    if not opening:
        raise IncompleteSkillFile(1, "start with a name and a description between two `---` lines")
    closing = _CLOSING.search(text, opening.end())
    blank_lines = opening[0].count("\n") - 1
    if not closing:
        raise BrokenSkillFile(1 + blank_lines, "the front matter has no closing `---` line")
    document = front_parse("\n" * blank_lines + text[opening.end() : closing.start()])
    return _with_body(document, text[closing.end() :], 1 + text.count("\n", 0, closing.end()))


def body_parse(markdown: str, *, name: str = "") -> Document:
    """The rules and trailer of Markdown that has no front matter. Raises BrokenSkillFile."""
    return _with_body(Document(name, ""), _normalised(markdown), 1)


def skillmd_render(document: Document, *, version: int, rule_ids: bool = True) -> str:
    parts = [f"---\n{front_render(document, version)}---"]
    previous = None
    for lines, rule in outline(document.name, document.rules):
        marker = marker_of(rule)
        # Only a mark keeps an indented block out of the list item or indented code above it.
        joins_previous = (
            previous is not None
            and not (lines or marker)
            and rule.content[0] in " \t"
            and (previous.marker != "" or previous.content[0] in " \t")
        )
        parts += [f"\n\n{line}" for line in lines]
        parts.append(separator(None if lines else previous, rule))
        parts.append(block_render(marker, rule.content, rule.id, marked=rule_ids or joins_previous))
        previous = rule
    parts += [f"\n\n{line}" for line in document.trailer]
    return "".join(parts) + "\n"


def separator(previous: Rule | None, rule: Rule) -> str:
    """Items of one list follow each other directly. Other blocks have a blank line between."""
    kind = marker_of(rule)[-1:]
    is_tight = previous and kind and marker_of(previous)[-1:] == kind
    return "\n" if is_tight else "\n\n"


def _normalised(markdown: str) -> str:
    return storable(markdown).removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _with_body(document: Document, body: str, first_line: int) -> Document:
    entries: list[Entry] = []
    lines: list[str] = []
    taken: set[str] = set()
    marked_id = ""
    for block in blocks(body, first_line):
        if block.kind == "layout":
            lines.append(block.text)
        elif block.kind == "rule":
            rule_id = block.rule_id or marked_id
            if not rule_id or rule_id in taken:
                rule_id = unused_rule_id(taken)
            taken.add(rule_id)
            entries.append((lines, Rule(rule_id, "notes", block.text, marker=block.marker)))
            lines = []
        marked_id = block.text if block.kind == "mark" else ""

    # An unclosed fence or comment runs to the end of the file, and would swallow rules added later.
    if entries and not (last := entries[-1][1]).marker and not stands_alone(last.content):
        entries[-1] = (entries[-1][0], replace(last, marker="-"))

    name = document.name
    rules = placed(name, entries)
    if sum(len(heading) for rule in rules for heading in rule.headings) > MAX_HEADING_CHARS:
        raise BrokenSkillFile(first_line, "the headings are too long for the number of rules")
    rules = tuple(
        replace(rule, section=section_of(name, rule)) if rule.imported else rule for rule in rules
    )
    return replace(document, rules=rules, trailer=tuple(lines), from_markdown=True)
