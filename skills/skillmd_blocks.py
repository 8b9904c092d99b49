"""Markdown cut into top-level blocks by source line, so that the text stays as it was written."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.token import Token

from skills.skillmd_errors import BrokenSkillFile

MAX_DEPTH = 40
MAX_TOKENS = 100_000
MAX_LINE_VISITS = 250_000
DIVIDER = "---"

_MARK = r"<!-- (b-[0-9a-f]{8}) -->"
_MARK_LINE = re.compile(rf" *{_MARK}")
_END_MARK = re.compile(rf"{_MARK}\Z")
_FENCE_LINE = re.compile(r"^ *+(?:```|~~~)", re.MULTILINE)
_ITEM = re.compile(r"( *)([-*+]|\d+[.)])(?:[ \t]*$|( {1,4}(?![ \t])|[ \t]))")
# After a marker, these would read as a wider marker, a divider or a table's first row.
_NEEDS_OWN_LINE = re.compile(r"[ \t]|[-* \t]+(?:\n|\Z)|[^\n|]*\|.*\n[-:| \t]+(?:\n|\Z)")


@dataclass(frozen=True, slots=True)
class Block:
    kind: Literal["layout", "mark", "rule"]
    text: str
    """A heading or divider line, a rule id, or a rule's content."""
    marker: str = ""
    rule_id: str = ""


def _guard(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """Stop the parser on input that would cost it minutes: it rescans quotes and pads tables."""
    env = state.env
    env["visits"] += max(1, line - env["line"])
    env["line"] = line
    if state.level > MAX_DEPTH:
        raise BrokenSkillFile(env["first_line"] + line, "lists or quotes are nested too deeply")
    if env["visits"] > MAX_LINE_VISITS or len(state.tokens) > MAX_TOKENS:
        raise BrokenSkillFile(env["first_line"] + line, "too many lines, blocks or table cells")
    return False


# With `reference` off, link definitions are paragraphs, and so are kept.
_PARSER = MarkdownIt("commonmark", {"maxNesting": 2 * MAX_DEPTH})
_PARSER.enable("table").disable("reference")
_PARSER.block.ruler.before("table", "guard", _guard, {"alt": ["paragraph", "blockquote"]})


def tidy(text: str) -> str:
    """Text as a rule holds it: Unix line ends, and no blank lines around it."""
    text = text.replace("\r\n", "\n").replace("\r", "\n").rstrip(" \t\n")
    indented = len(text) - len(text.lstrip(" \t\n"))
    return text[text.rfind("\n", 0, indented) + 1 :]


def blocks(markdown: str, first_line: int = 1) -> Iterator[Block]:
    """Raises BrokenSkillFile. Line ends must be `\\n`."""
    lines = markdown.split("\n")
    tokens: list[Token] = []
    env = {"visits": 0, "line": 0, "first_line": first_line}
    _PARSER.block.parse(markdown + "\n", _PARSER, env, tokens)
    for index, token in enumerate(tokens):
        is_item = token.type == "list_item_open"
        if not token.map or token.level != is_item or token.type.endswith("list_open"):
            continue
        source = lines[token.map[0] : token.map[1]]
        if token.type == "heading_open":
            title = " ".join(tokens[index + 1].content.split())
            yield Block("layout", heading_line(int(token.tag[1]), title))
        elif token.type == "hr":
            yield Block("layout", DIVIDER)
        elif is_item:
            yield from _item(source)
        elif mark := _MARK_LINE.fullmatch(text := tidy("\n".join(source))):
            yield Block("mark", mark[1])
        else:
            yield Block("rule", text)


def _item(source: list[str]) -> Iterator[Block]:
    opening = _ITEM.match(source[0])
    assert opening, "the parser found a list item here"
    indent, marker, gap = opening.groups(" ")
    width = len((indent + marker + gap).expandtabs(4))
    rest = (line[min(width, len(line) - len(line.lstrip(" "))) :] for line in source[1:])
    text = tidy("\n".join([source[0][opening.end() :], *rest]))
    if mark := _END_MARK.search(text):
        if text := tidy(text[: mark.start()]):
            yield Block("rule", text, marker, mark[1])
    else:
        yield Block("rule", text, marker) if text else Block("rule", marker)


def stands_alone(content: str) -> bool:
    """Whether the text is one block that ends by itself. Other text needs a list item around it."""
    try:
        return list(blocks(f"{content}\n\nend")) == [Block("rule", content), Block("rule", "end")]
    except BrokenSkillFile:
        return False


def heading_line(level: int, title: str) -> str:
    closing = " #" if title.endswith("#") and not title.rstrip("#")[-1:].strip() else ""
    return f"{'#' * level} {title}{closing}".rstrip()


def heading_parts(line: str) -> tuple[int, str]:
    marks, _, title = line.partition(" ")
    return len(marks), title.removesuffix(" #")


def list_item(marker: str, content: str, *, own_line: bool = False) -> str:
    """Indenting keeps blank lines, headings and open fences inside the item."""
    indent = " " * (len(marker) + 1)
    body = "\n".join(line and indent + line for line in content.split("\n"))
    return f"{marker}\n{body}" if own_line else f"{marker} {body[len(indent) :]}"


def block_render(marker: str, content: str, rule_id: str, *, marked: bool) -> str:
    """The inverse of `blocks`. The mark is also written where the text would be misread without."""
    mark = f"<!-- {rule_id} -->"
    if not marker:
        return f"{mark}\n{content}" if marked else content
    own_line = bool(_NEEDS_OWN_LINE.match(content))
    # A fence may be left open, and a mark below it would become part of the code.
    if _END_MARK.search(content) or (marked and not _FENCE_LINE.search(content)):
        content += ("\n" if "\n" in content else " ") + mark
    elif marked:
        return f"{mark}\n{list_item(marker, content, own_line=own_line)}"
    return list_item(marker, content, own_line=own_line)
