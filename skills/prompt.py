"""A skill as it stands in `instructions`."""

import re
from array import array
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate

from myelinate.core.prompt_text import inert, one_line
from skills.document import Document, Rule, section_rank, tail_start
from skills.skillmd import separator
from skills.skillmd_blocks import DIVIDER, list_item
from skills.skillmd_outline import Path, descend, is_title, marker_of, outline

CUT_NOTE = "\n\n(Shortened. `skill_view` has the rest.)"

_OPENS_BLOCK = re.compile(r"\s*(?:```|~~~|[|>]|[-*+] )")


@dataclass(frozen=True, slots=True)
class Fitted:
    text: str
    rules: tuple[Rule, ...]


class SkillPrompt:
    """Escapes and measures a skill once, so that fitting it is a bisection and a slice."""

    __slots__ = ("_added", "_header", "_imported")

    def __init__(self, document: Document, *, citations: bool = False) -> None:
        name, rules = document.name, document.rules
        split = tail_start(rules)
        self._header = f"### {one_line(name)}\n{one_line(document.description)}"
        self._imported = _Part(name, rules[:split], document.trailer, citations)
        self._added = _Part(name, sorted(rules[split:], key=section_rank), (), citations)

    @property
    def size(self) -> int:
        """The length of the uncut text."""
        return len(self._header) + len(self._imported.text) + len(self._added.text)

    def fit(self, *, max_chars: int, max_rules: int) -> Fitted | None:
        """The skill within both limits, or None when not even its description and a note fit."""
        imported, added = self._imported, self._added
        if self.size <= max_chars and len(imported.rules) + len(added.rules) <= max_rules:
            return Fitted(self._header + imported.text + added.text, imported.rules + added.rules)
        room = max_chars - len(self._header) - len(CUT_NOTE)
        if room < 0:
            return None
        # Learned rules stand last, so they get first claim on half of each limit.
        reserved = added.count(room // 2, max_rules // 2)
        first = imported.count(room - added.ends[reserved], max_rules - reserved)
        second = added.count(room - imported.ends[first], max_rules - first)
        body = imported.text[: imported.ends[first]] + added.text[: added.ends[second]]
        return Fitted(self._header + body + CUT_NOTE, imported.rules[:first] + added.rules[:second])


class _Part:
    """Rules that are served from the top. `ends[n]` is the length of the first n as text."""

    __slots__ = ("ends", "rules", "text")

    def __init__(
        self, name: str, rules: Sequence[Rule], trailer: Sequence[str], citations: bool
    ) -> None:
        headings = _Headings(name)
        pieces = []
        previous = None
        for lines, rule in outline(name, rules):
            above = headings.render(lines)
            gap = "\n" if above else separator(previous, rule)
            pieces.append(above + gap + _rule_text(rule, citations))
            previous = rule
        self.rules = tuple(rules)
        self.ends = array("I", accumulate(map(len, pieces), initial=0))
        self.text = "".join(pieces) + headings.render(trailer)

    def count(self, max_chars: int, max_rules: int) -> int:
        return max(0, min(bisect_right(self.ends, max_chars) - 1, max_rules))


class _Headings:
    """Moves a file's headings below the skill's own, to levels 4 to 6."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._path: Path = ()
        self._any_shown = False

    def render(self, lines: Iterable[str]) -> str:
        shown = []
        headings = [line for line in lines if line != DIVIDER]
        for number, line in enumerate(headings, 1):
            self._path = descend(self._path, [line])
            titles = [heading[1] for heading in self._path if not is_title(self._name, heading)]
            # The title repeats the name. It is needed only to end the heading above it.
            if not titles and self._any_shown and number == len(headings):
                titles = [self._name]
            if titles:
                # Markdown ends at level 6, so deeper headings name their parents.
                parents = [title[:80] for title in titles[2:-1]]
                title = one_line(" > ".join([*parents, titles[-1]]))
                shown.append(f"\n\n{'#' * min(6, 3 + len(titles))} {title}")
                self._any_shown = True
        return "".join(shown)


def _rule_text(rule: Rule, citations: bool) -> str:
    marker, text = marker_of(rule), rule.content
    opens_block = bool(_OPENS_BLOCK.match(text))
    if citations:
        text = f"[{rule.id}]" + ("\n" if opens_block else " ") + text
    if marker:
        # `inert` does not trust a fence right after a number, which may not start a list.
        own_line = opens_block and not citations and marker[0].isdigit()
        text = list_item(marker, "\n".join(text.splitlines()), own_line=own_line)
    return inert(text)
