"""The YAML front matter of a SKILL.md.

It is handled as nodes and never turned into Python values, so `1.10`, `no` and dates are exported
as they were written.
"""

import re
import sys
import unicodedata
from dataclasses import dataclass
from typing import Any

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from myelinate.core.fields import text_clean
from skills.document import Document
from skills.skillmd_errors import BrokenSkillFile, IncompleteSkillFile

MAX_DEPTH = 32
MAX_TOKENS = 20_000
MAX_EXPANDED_CHARS = 250_000
# Web pages and word processors put these in place of a space. To YAML they are letters.
ODD_SPACES = "\u00a0\u2000-\u200b\u202f\u3000"

_CORE = "tag:yaml.org,2002:"
_SAFE_TAGS = {*yaml.SafeLoader.yaml_constructors, f"{_CORE}merge", f"{_CORE}value"}
_OPENERS = (
    yaml.BlockMappingStartToken,
    yaml.BlockSequenceStartToken,
    yaml.FlowMappingStartToken,
    yaml.FlowSequenceStartToken,
)
_CLOSERS = (yaml.BlockEndToken, yaml.FlowMappingEndToken, yaml.FlowSequenceEndToken)
_COMMENT = re.compile(r"#[^\n\x85\u2028\u2029]*")
_ODD_SYNTAX = re.compile(rf"^ *(?:[\w-]+:|-)?[{ODD_SPACES}]", re.MULTILINE)
_ODD_INDENT = re.compile(f"[{ODD_SPACES}]")
_NAME = re.compile(r"[a-z0-9][a-z0-9-]{1,63}")
_PLAIN = "name: ''\ndescription: ''\n"
_FIRST_LINE = 2
_TOO_LARGE = "the front matter is too large or too deep"


@dataclass(slots=True)
class _Front:
    entries: dict[str, Node]
    comments: dict[str | None, list[str]]
    """By the top-level key that they follow."""


def slug(text: str) -> str:
    if _NAME.fullmatch(text):
        return text
    letters = unicodedata.normalize("NFKD", text.casefold())
    unaccented = "".join(char for char in letters if not unicodedata.combining(char))
    return re.sub(r"[^a-z0-9]+", "-", unaccented).strip("-")


def front_parse(source: str) -> Document:
    """A document with no rules. Raises BrokenSkillFile."""
    try:
        return _document(_load(source))
    except BrokenSkillFile:
        if odd := _ODD_SYNTAX.search(source):
            line = _FIRST_LINE + source.count("\n", 0, odd.end())
            space = unicodedata.name(odd[0][-1]).lower()
            raise BrokenSkillFile(line, f"replace the {space} with a plain space") from None
        raise


def _document(front: _Front) -> Document:
    entries = front.entries
    name, description = slug(_required(entries, "name")), _required(entries, "description")
    if not _NAME.fullmatch(name):
        raise _broken(entries["name"], "name needs 2 to 64 Latin letters, digits or hyphens")
    metadata = _entries(entries.get("metadata"), "metadata")
    tags = _tags(metadata.get("tags"))
    if "tags" not in metadata and _is_text_or_list(entries.get("tags")):
        tags = _tags(entries["tags"])

    _unstamp(metadata)
    entries |= {"name": _text(""), "description": _text(""), "metadata": _mapping(metadata)}
    if not metadata and list(entries)[-1] == "metadata" and "metadata" not in front.comments:
        del entries["metadata"]
    rest = _dump(front)
    if len(rest) > MAX_EXPANDED_CHARS:
        raise BrokenSkillFile(_FIRST_LINE, _TOO_LARGE)
    return Document(name, description, tags=tags, front_matter="" if rest == _PLAIN else rest)


def front_render(document: Document, version: int) -> str:
    front = _load(document.front_matter or _PLAIN)
    metadata = _entries(front.entries.get("metadata"), "metadata")
    # The file's own `version` is kept, and ours steps aside.
    taken = metadata.keys() & {"version", "learned_by"}
    metadata["myelinate_version" if taken else "version"] = ScalarNode(f"{_CORE}int", str(version))
    metadata["tags"] = SequenceNode(f"{_CORE}seq", [_text(tag) for tag in document.tags])
    metadata.setdefault("learned_by", _text("myelinate"))
    front.entries |= {
        "name": _text(document.name),
        "description": _text(document.description),
        "metadata": _mapping(metadata),
    }
    return _dump(front)


def _unstamp(metadata: dict[str, Node]) -> None:
    """Take out what `front_render` puts in."""
    version = metadata.pop("myelinate_version", None)
    if "learned_by" in metadata and metadata["learned_by"].value == "myelinate":
        del metadata["learned_by"]
        if version is None:
            metadata.pop("version", None)
    if "tags" in metadata:
        metadata["tags"] = _text("")
        if list(metadata)[-1] == "tags":
            del metadata["tags"]


def _load(source: str) -> _Front:
    try:
        comments = _scan(source)
        root = yaml.compose(source, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        if error.context_mark and (mark is None or mark.index >= len(source)):
            mark = error.context_mark  # an unclosed quote or bracket: point at its start
        problem = ", ".join(filter(None, [error.context, error.problem]))
        if "mapping values are not allowed" in problem:
            problem += " (put text that holds a colon in quotes)"
        raise BrokenSkillFile(_FIRST_LINE + (mark.line if mark else 0), problem) from error
    except yaml.reader.ReaderError as error:
        line = _FIRST_LINE + source.count("\n", 0, error.position)
        raise BrokenSkillFile(line, "YAML does not allow control characters") from error

    front = _Front(_entries(root and _expanded(root), "the front matter"), {})
    keys = list(front.entries)
    for keys_before, comment in comments:
        owner = keys[min(keys_before, len(keys)) - 1] if keys_before and keys else None
        front.comments.setdefault(owner, []).append(comment)
    return front


def _scan(source: str) -> list[tuple[int, str]]:
    """Bound the work before the recursive composer runs, and find the comments, which it drops.

    Each comment comes with the number of top-level keys above it.
    """
    comments: list[tuple[int, str]] = []
    depth = keys = end = 0
    loader = yaml.SafeLoader(source)
    for _ in range(MAX_TOKENS):
        try:
            token: Any = loader.get_token()
        except (ValueError, OverflowError) as error:
            raise BrokenSkillFile(_FIRST_LINE + loader.line, "no such character") from error
        if token is None:
            return comments
        comments += [(keys, text) for text in _COMMENT.findall(source, end, token.start_mark.index)]
        end = max(end, token.end_mark.index)
        depth += isinstance(token, _OPENERS) - isinstance(token, _CLOSERS)
        keys += depth == 1 and isinstance(token, yaml.KeyToken)
        if depth > MAX_DEPTH:
            break
    raise BrokenSkillFile(_FIRST_LINE + loader.line, _TOO_LARGE)


def _expanded(root: Node) -> Node:
    """A copy with aliases written out and text made safe to store."""
    nodes = chars = 0

    def copy(node: Node, depth: int) -> Node:
        nonlocal nodes, chars
        nodes += 1
        chars += len(node.value)
        # A quarter of the token limit, so that the copy can be scanned again.
        if depth > MAX_DEPTH or nodes > MAX_TOKENS // 4 or chars > MAX_EXPANDED_CHARS:
            raise _broken(node, _TOO_LARGE)
        if isinstance(node, MappingNode) and any(map(_is_oddly_indented, dict(node.value))):
            raise _broken(node, "a key starts with an unusual space")
        if node.tag not in _SAFE_TAGS:
            raise _broken(node, "custom YAML tags are not supported")
        result: Node
        if isinstance(node, MappingNode):
            pairs = [(copy(key, depth + 1), copy(value, depth + 1)) for key, value in node.value]
            result = MappingNode(node.tag, pairs)
        elif isinstance(node, SequenceNode):
            result = SequenceNode(node.tag, [copy(item, depth + 1) for item in node.value])
        else:
            result = _text(storable(node.value), node.tag)
        result.start_mark = node.start_mark
        return result

    return copy(root, 1)


def _is_oddly_indented(key: Node) -> bool:
    return isinstance(key, ScalarNode) and not key.style and bool(_ODD_INDENT.match(key.value))


def storable(text: str) -> str:
    """Without NUL or half an emoji. Escaped halves that make a pair are joined."""
    return text_clean(text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass"))


def _dump(front: _Front) -> str:
    parts = [f"{comment}\n" for comment in front.comments.get(None, [])]
    for key, value in front.entries.items():
        parts.append(yaml.serialize(_mapping({key: value}), allow_unicode=True, width=sys.maxsize))
        parts += [f"{comment}\n" for comment in front.comments.get(key, [])]
    return "".join(parts)


def _entries(node: Node | None, what: str) -> dict[str, Node]:
    if node is None or _is_null(node):
        return {}
    if not isinstance(node, MappingNode):
        raise _broken(node, f"{what} must be `key: value` lines")
    entries: dict[str, Node] = {}
    for key, value in node.value:
        if not isinstance(key, ScalarNode):
            raise _broken(key, "a key must be text")
        if key.value in entries:
            raise _broken(key, f"{key.value[:64]!r} is given twice")
        entries[key.value] = value
    return entries


def _required(entries: dict[str, Node], key: str) -> str:
    node = entries.get(key)
    if node is not None and not isinstance(node, ScalarNode):
        raise _broken(node, f"{key} must be text (put it in quotes)")
    if node is None or _is_null(node) or not node.value.strip():
        raise IncompleteSkillFile(_line(node) if node else 1, f"the front matter needs a {key}")
    return str(node.value.strip())


def _tags(node: Node | None) -> tuple[str, ...]:
    if node is None or _is_null(node):
        return ()
    if not _is_text_or_list(node):
        raise _broken(node, "tags must be a list of words")
    if isinstance(node, ScalarNode):
        return tuple(tag.strip() for tag in node.value.split(",") if tag.strip())
    return tuple(item.value for item in node.value)


def _is_text_or_list(node: Node | None) -> bool:
    items = node.value if isinstance(node, SequenceNode) else [node]
    return all(isinstance(item, ScalarNode) for item in items)


def _is_null(node: Node) -> bool:
    return node.tag == f"{_CORE}null"


def _text(value: str, tag: str = f"{_CORE}str") -> ScalarNode:
    style = None
    # Left to itself, PyYAML writes U+0085 so that it reads back as a space, and ends the
    # document after a block that closes with a blank line.
    if not value.replace("\n", "").isprintable() or value == "\n" or value.endswith("\n\n"):
        style = '"'
    elif "\n" in value:
        style = "|"
    return ScalarNode(tag, value, style=style)


def _mapping(entries: dict[str, Node]) -> MappingNode:
    # Resolved as YAML would, so that a key such as `on` or `<<` stays unquoted.
    resolve = yaml.resolver.Resolver().resolve
    pairs = [(_text(k, resolve(ScalarNode, k, (True, False))), v) for k, v in entries.items()]
    return MappingNode(f"{_CORE}map", pairs)


def _line(node: Node) -> int:
    return _FIRST_LINE + int(node.start_mark.line)


def _broken(node: Node, problem: str) -> BrokenSkillFile:
    return BrokenSkillFile(_line(node), problem)
