"""A message as fixed wording and values, so that it is known again when the values differ."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeVar

from myelinate.core.words import terms

BLANK = "…"
T = TypeVar("T")

_CJK = "\u2e80-\ud7af"
_TOKEN = re.compile(
    rf"""
      (?P<quoted> `[^`]{{0,200}}` | "[^"]{{0,200}}"
        | (?<![^\W{_CJK}])'[^']{{0,200}}'(?![^\W{_CJK}])
        | [“‘«「][^”’»」]{{0,200}}[”’»」] | \{{[^{{}}]{{0,200}}\}} )
    | [{_CJK}]+
    | (?P<word> (?:[/\#$]|\.{{1,2}}/)? [^\W{_CJK}]+
        (?:(?:[./\\@'’-]|::|://|[:,](?=\d))[^\W{_CJK}]+)* )
    | \S
    """,
    re.VERBOSE,
)
_IDENTIFIER = re.compile(r"[\d_./\\@#$:]|[a-z][A-Z]")
_CODE = re.compile(
    r"^[A-Z]{1,5}\d{3,5}\b|(?<=\[)[a-z@][a-z@/-]+(?=\]$)|^[\w.]*(?:Error|Exception):"
)
_NEGATION = re.compile(r"\b(?:not?|never|without|avoid|stop|dont)\b|n['’]t\b", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Token:
    text: str
    is_value: bool
    gap: str

    @property
    def is_blank(self) -> bool:
        return self.text == BLANK or self.text[1:-1] == BLANK

    def blanked(self) -> "Token":
        is_quoted = self.is_value and self.text[0] in "`\"'“‘«「{"
        return Token(self.text[0] + BLANK + self.text[-1] if is_quoted else BLANK, True, self.gap)


@dataclass(frozen=True)
class Template:
    tokens: tuple[Token, ...]
    is_coded: bool
    """It carries a lint or compiler code, which names the complaint whatever its values are."""

    @cached_property
    def text(self) -> str:
        return "".join(token.gap + token.text for token in self.tokens)

    @cached_property
    def shape(self) -> tuple[str, ...]:
        return tuple(BLANK if token.is_value else token.text.lower() for token in self._body)

    @cached_property
    def words(self) -> tuple[str, ...]:
        return tuple(terms(self.text))

    @cached_property
    def wording(self) -> list[str]:
        """The terms outside the values."""
        return terms(" ".join(token.text for token in self.tokens if not token.is_value))

    @cached_property
    def _body(self) -> tuple[Token, ...]:
        has_stop = bool(self.tokens) and self.tokens[-1].text in ".!"
        return self.tokens[:-1] if has_stop else self.tokens

    @cached_property
    def _qualifiers(self) -> tuple[list[str], list[tuple[str, ...]]]:
        """What `words` leaves out although it changes the meaning: numbers and negations."""
        negated = [tuple(terms(rest)[:1]) for rest in _NEGATION.split(self.text)[1:]]
        return re.findall(
            r"\d+|\b(?:before|after|above|below|over|under|on|off)\b", self.text
        ), negated

    def fits(self, other: "Template") -> bool:
        """Whether `other` is the same complaint."""
        return len(self._body) == len(other._body) and all(
            mine.is_blank
            or mine.text.lower() == theirs.text.lower()
            or (mine.is_value and theirs.is_value and (self.is_coded or theirs.is_blank))
            for mine, theirs in zip(self._body, other._body, strict=True)
        )

    def is_restated_by(self, other: "Template") -> bool:
        """Whether `other` says all that this says, in the same order, and little else."""
        rest = iter(other.words)
        return (
            0 < 0.6 * len(other.words) <= len(self.words)
            and all(word in rest for word in self.words)
            and self._qualifiers == other._qualifiers
        )

    def with_blank(self, position: int) -> "Template":
        before, (token, *after) = self.tokens[:position], self.tokens[position:]
        return Template((*before, token.blanked(), *after), self.is_coded)


class TemplateIndex(Generic[T]):
    """Finds the templates that state a message, without trying each of them."""

    def __init__(self) -> None:
        self._by_word: dict[str, list[tuple[Template, T]]] = defaultdict(list)

    def add(self, template: Template, item: T) -> None:
        rarest = min(template.wording or [""], key=lambda word: len(self._by_word[word]))
        self._by_word[rarest].append((template, item))

    def stating(self, seen: Template) -> Iterator[T]:
        for word in dict.fromkeys((*seen.words, "")):
            for known, item in self._by_word.get(word, ()):
                if known.fits(seen) or known.is_restated_by(seen):
                    yield item


def parse(message: str) -> Template:
    code = _CODE.search(message)
    tokens: list[Token] = []
    end, after_name = 0, False
    for match in _TOKEN.finditer(message):
        text, gap, end = match[0], " " * (match.start() > end and bool(tokens)), match.end()
        word = match["word"] and not (code and code.start() <= match.start() < code.end())
        is_name = bool(word and tokens) and _is_name(text, previous=tokens[-1].text)
        if is_name and after_name:
            first = tokens.pop()
            text, gap = first.text + gap + text, first.gap
        is_value = (
            match["quoted"] or text == BLANK or is_name or (word and _IDENTIFIER.search(text))
        )
        tokens.append(Token(text, bool(is_value), gap))
        after_name = is_name
    return Template(tuple(tokens), bool(code and not code[0].endswith(":")))


def _is_name(word: str, previous: str) -> bool:
    is_shouting = word.isupper() and previous.isupper()
    return word[0].isupper() and previous[-1].isalpha() and not is_shouting


def generalise(templates: Sequence[Template]) -> Template:
    """The first of `templates`, which share a shape, with a blank for each value that varies."""
    result = templates[0]
    for position in varying(templates):
        result = result.with_blank(position)
    return result


def varying(templates: Sequence[Template]) -> list[int]:
    return [
        position
        for position, word in enumerate(templates[0].shape)
        if word == BLANK and len({each.tokens[position].text for each in templates}) > 1
    ]
