"""Masks secrets and personal data in text and in JSON."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from myelinate.core import credentials, personal
from myelinate.core.detection import Detector, DetectorSet, Span, blank_escapes

_MARKS = {
    **{detector.kind: f"[REDACTED {detector.kind}]" for detector in credentials.DETECTORS},
    **{detector.kind: f"[{detector.kind}]" for detector in personal.DETECTORS},
}
_SECRET_MARK = _MARKS[credentials.ASSIGNMENT]
_IS_MASKED = re.compile(rf"(?:[A-Za-z]+ )?(?:{'|'.join(map(re.escape, _MARKS.values()))})")

# Masks nothing: it says that JSON text is worth parsing although no value in it looks secret.
_JSON_HINT = Detector(
    "",
    rf'(?i)(?:{credentials.SECRET_NAME}|{credentials.HEADER_NAME})s?[: ]*\\*"'
    rf'|(?:"pass|{personal.PHONE_LABEL}|ssn)\\*"|\\[/bf]',
)
_JSON_HINT_INDEX = 0
_DETECTORS = DetectorSet([_JSON_HINT, *credentials.DETECTORS, *personal.DETECTORS])
_STARTS_LIKE_JSON = re.compile(r'\s*+[{\["]')
_JSON_SCALAR = re.compile(r'"(?:[^"\\]++|\\.)*+"|-?\d[\d.eE+-]*')
_NAME_FIELDS = ("name", "key", "Name", "Key")
_SHORTEST_MATCH = len("a@b.co")
_MAX_JSON_IN_JSON = 6
_MAX_ROUNDS = 6


class _Members(list[tuple[str, Any]]):
    """An object read from JSON text, with any repeated keys."""


class _Number(str):
    """A number read from JSON text, as it was written."""


def redact(text: str) -> str:
    """Returns `text` with secrets and personal data masked. Idempotent; JSON text stays JSON."""
    return _redact_text(text, "", 0)


def redact_json(value: Any) -> Any:
    """Returns a masked copy of JSON data, keys included. A value is also masked for its key."""
    return _redact_value(value, "", 0)


def _redact_text(text: str, label: str, depth: int) -> str:
    """`label` is the key that holds the text, which can tell a phone number from an order's."""
    if len(text) < _SHORTEST_MATCH:
        return text
    # "#" keeps a number with its label, and ends any secret that the key seems to begin.
    prefix = _encode(f"{label}#\n") if label else b""
    # A mask can uncover a neighbour that was glued to it, so repeat until nothing is left.
    for _ in range(_MAX_ROUNDS):
        data = _encode(text)
        searched = prefix + blank_escapes(data)
        matching = _DETECTORS.matching(searched)
        if not matching and b"\\u" not in data:
            return text
        if (as_json := _redact_json_text(text, label, depth)) is not None:
            return as_json
        spans = [
            Span(start - len(prefix), end - len(prefix), kind)
            for start, end, kind in _DETECTORS.spans(searched, set(matching) - {_JSON_HINT_INDEX})
            if start >= len(prefix)
        ]
        if not spans:
            return text
        text = _mask(data, spans)
    # Only a crafted chain gets here, and following it link by link would take quadratic time.
    return _SECRET_MARK


def _mask(data: bytes, spans: list[Span]) -> str:
    """Overlapping spans become one mark, named after the first."""
    pieces: list[bytes] = []
    position = 0
    for start, end, kind in sorted(spans, key=lambda span: span.start):
        if start >= position:
            pieces += data[position:start], _MARKS[kind].encode()
        position = max(position, end)
    return b"".join([*pieces, data[position:]]).decode(errors="surrogatepass")


def _encode(text: str) -> bytes:
    # JSON text can hold half an emoji as an escape, which parsing turns into a lone surrogate.
    return text.encode(errors="surrogatepass")


def _redact_json_text(text: str, label: str, depth: int) -> str | None:
    """Rewrites only the strings and numbers that change. Returns None when `text` is not JSON."""
    if depth >= _MAX_JSON_IN_JSON or not _STARTS_LIKE_JSON.match(text):
        return None
    try:
        parsed = json.loads(
            text, object_pairs_hook=_Members, parse_int=_Number, parse_float=_Number
        )
        masked = _redact_value(parsed, label, depth + 1)
        if masked == parsed:
            return text
        changes = zip(_scalars(parsed), _scalars(masked), strict=True)

        def rewrite(token: re.Match[str]) -> str:
            old, new = next(changes)
            if old == new:
                return token[0]
            literal = json.dumps(new, ensure_ascii=token[0].isascii())
            return literal.encode(errors="backslashreplace").decode()

        return _JSON_SCALAR.sub(rewrite, text)
    except (ValueError, RecursionError):
        return None


def _scalars(parsed: Any) -> Iterator[str]:
    """The keys, strings and numbers of parsed JSON text, in the order that they were written."""
    stack = [parsed]
    while stack:
        value = stack.pop()
        if isinstance(value, str):
            yield value
        elif isinstance(value, list | tuple):
            stack.extend(reversed(value))


def _redact_value(value: Any, label: str, depth: int) -> Any:
    if isinstance(value, dict):
        return dict(_redact_members(value.items(), value, label, depth))
    if isinstance(value, _Members):
        return _redact_members(value, dict(value), label, depth)
    if isinstance(value, list | tuple):
        return [_redact_value(item, label, depth) for item in value]
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return value
    text = str(value)
    masked = _redact_text(text, label, depth)
    if text and _holds_secret(label, value) and not _IS_MASKED.fullmatch(masked):
        return _SECRET_MARK
    return value if masked == text else masked


def _holds_secret(label: str, value: object) -> bool:
    """A number can be a password; under `token` it is a count or an id."""
    return _is_secret_name(label) and (type(value) is str or credentials.is_password_name(label))


def _is_plain_key(key: object) -> bool:
    """No pattern matches a short word, and most keys are short words."""
    return isinstance(key, str) and len(key) < 15 and key.replace("_", "").isalpha()


_is_secret_name = lru_cache(maxsize=4096)(credentials.is_secret_name)


def _redact_members(
    members: Iterable[tuple[Any, Any]], by_key: dict[Any, Any], label: str, depth: int
) -> list[tuple[Any, Any]]:
    masked = []
    copies = 1
    taken = set(by_key)
    all_secret = label.endswith("s") and _is_secret_name(label)  # {"secrets": {"db": ...}}
    for key, value in members:
        name = plain = key if _is_plain_key(key) else _redact_text(str(key), "", depth)
        if name != str(key):
            while name in taken:  # two addresses as keys must stay two keys
                copies += 1
                name = f"{plain} ({copies})"
            taken.add(key := name)
        if name in ("value", "Value"):  # {"name": "DB_PASSWORD", "value": ...}
            named = (by_key.get(field) for field in _NAME_FIELDS)
            name = next((_redact_text(n, "", depth) for n in named if isinstance(n, str)), label)
        masked.append((key, _redact_value(value, label if all_secret else name[-64:], depth)))
    return masked
