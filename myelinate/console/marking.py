"""Untrusted text as HTML: changed words, safety findings and characters that would not show."""

from collections.abc import Iterator
from difflib import SequenceMatcher

import regex
from django.utils.html import escape
from django.utils.safestring import SafeString, mark_safe

from myelinate.core.scan import scan_spans

_TOKEN = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]|[\w--\p{Han}]+|\s+|.", regex.V1)
_UNSEEN = regex.compile(
    r"[[\p{Cc}\p{Cf}\p{Default_Ignorable_Code_Point}]--[\n\t\ufe0f]]+", regex.V1
)
# Matching is quadratic at worst. Beyond this, the changed middle is shown as replaced whole.
_MAX_COMPARISONS = 250_000
_LEAST_LIKENESS = 0.3


def visible(text: str) -> str:
    """Escaped, with each character that a model reads and a person cannot see spelt out."""

    def spelt(run: regex.Match[str]) -> str:
        codes = " ".join(f"U+{ord(char):04X}" for char in run[0])
        return f'<span class="unseen" title="Invisible characters">{codes}</span>'

    return _UNSEEN.sub(spelt, escape(text))


def marked(text: str) -> SafeString:
    """With its safety findings highlighted."""
    return mark_safe(_with_findings(text, 0, len(text), scan_spans(text)))


def word_diff(old: str, new: str) -> SafeString:
    """One text with `<del>` and `<ins>`, and the findings of the new one highlighted."""
    if old == new:
        return mark_safe(visible(new))
    spans = scan_spans(new) if new else []
    parts, start = [], 0
    for is_same, removed, added in _changes(_TOKEN.findall(old), _TOKEN.findall(new)):
        html = _with_findings(new, start, start + len(added), spans)
        start += len(added)
        parts.append(html if is_same else _tagged("del", visible(removed)) + _tagged("ins", html))
    return mark_safe("".join(parts))


def _tagged(tag: str, html: str) -> str:
    words = html.rstrip(" ") or html
    return f"<{tag}>{words}</{tag}>{html[len(words) :]}" if html else ""


def _changes(old: list[str], new: list[str]) -> Iterator[tuple[bool, str, str]]:
    head = _common_start(old, new)
    tail = _common_start(old[head:][::-1], new[head:][::-1])
    yield True, "", "".join(new[:head])
    yield from _middle(old[head : len(old) - tail], new[head : len(new) - tail])
    yield True, "", "".join(new[len(new) - tail :])


def _common_start(old: list[str], new: list[str]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((n for n, (a, b) in pairs if a != b), min(len(old), len(new)))


def _middle(old: list[str], new: list[str]) -> Iterator[tuple[bool, str, str]]:
    removed, added = "", ""
    matcher = SequenceMatcher(str.isspace, old, new, autojunk=False)
    if len(old) * len(new) > _MAX_COMPARISONS or matcher.ratio() < _LEAST_LIKENESS:
        yield False, "".join(old), "".join(new)
        return
    for tag, old_start, old_end, start, end in matcher.get_opcodes():
        text = "".join(new[start:end])
        # A lone space or comma between two changes would only chop them up.
        if tag == "equal" and len(text.strip()) > 1:
            yield False, removed, added
            yield True, "", text
            removed, added = "", ""
        else:
            removed, added = removed + "".join(old[old_start:old_end]), added + text
    yield False, removed, added


def _with_findings(text: str, start: int, end: int, spans: list[tuple[int, int, str]]) -> str:
    parts = []
    for first, last, finding in spans:
        first, last = max(first, start), min(last, end)
        if first < last:
            parts.append(visible(text[start:first]))
            parts.append(f'<mark title="{escape(finding)}">{visible(text[first:last])}</mark>')
            start = last
    return "".join([*parts, visible(text[start:end])])
