"""Runs many RE2 patterns over a text for the price of one pass when none matches.

Everything here works on UTF-8 bytes: given a `str`, the RE2 binding encodes it and converts
offsets again on every call.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import re2

_CONTEXT_BYTES = 64
_UNICODE_ESCAPE = re.compile(rb"\\u[0-9a-fA-F]{4}")


class Candidate(NamedTuple):
    """A match and the few bytes around it, which stand in for the look-around that RE2 lacks."""

    before: bytes
    value: bytes
    after: bytes


class Detector(NamedTuple):
    """A pattern's capturing group, when it has one, is the value; the rest is only context."""

    kind: str
    pattern: str
    accepts: Callable[[Candidate], bool] | None = None


class Span(NamedTuple):
    start: int
    end: int
    kind: str


class DetectorSet:
    def __init__(self, detectors: Iterable[Detector]) -> None:
        options = re2.Options()
        options.max_mem = 32 << 20
        options.log_errors = False
        self._detectors = list(detectors)
        self._patterns = [re2.compile(d.pattern.encode(), options) for d in self._detectors]
        self._set = re2.Set.SearchSet(options)
        for detector in self._detectors:
            self._set.Add(detector.pattern)
        self._set.Compile()

    def matching(self, data: bytes) -> list[int]:
        """The positions of the detectors that have a candidate in `data`."""
        return self._set.Match(data) or []

    def spans(self, data: bytes, matching: Iterable[int] | None = None) -> Iterator[Span]:
        """Accepted matches, detector by detector. Those of different detectors may overlap."""
        for index in sorted(self.matching(data) if matching is None else matching):
            yield from self._search(index, data, 0, len(data), look_inside=True)

    def _search(
        self, index: int, data: bytes, first: int, last: int, *, look_inside: bool
    ) -> Iterator[Span]:
        kind, _, accepts = self._detectors[index]
        pattern = self._patterns[index]
        groups = range(pattern.groups + 1)
        for match in pattern.finditer(data, first, last):
            start, end = max(map(match.span, groups))
            before = data[max(0, start - _CONTEXT_BYTES) : start]
            after = data[end : end + _CONTEXT_BYTES]
            if accepts is None or accepts(Candidate(before, data[start:end], after)):
                yield Span(start, end, kind)
            elif look_inside and start > match.start():
                # As in `token=login(password=...)`. One level only, to stay linear.
                yield from self._search(index, data, start, match.end(), look_inside=False)


def blank_escapes(data: bytes) -> bytes:
    r"""Turns `\n` and its kin into white space of the same length.

    In a log line or a piece of JSON, the `n` would otherwise join the next word, hiding a token
    or becoming the first letter of an address.
    """
    if b"\\" not in data:
        return data
    data = data.replace(rb"\n", b"\f\f").replace(rb"\r", b"\f\f").replace(rb"\t", b"  ")
    return _UNICODE_ESCAPE.sub(b"\f" * 6, data)
