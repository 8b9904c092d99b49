"""The safety scan, which holds a change for a reviewer, and the advisory lint of one rule."""

import re
import unicodedata
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate

from myelinate.core import credentials, injection
from myelinate.core.detection import DetectorSet, Span, blank_escapes

_SECRETS = DetectorSet(d._replace(kind=f"secret:{d.kind}") for d in credentials.DETECTORS)
_INJECTIONS = DetectorSet(injection.DETECTORS)

_INVISIBLE = "\0"
_BLANK_LOOKING = "\ufffd\u115f\u1160\u2800\u3164\uffa0"
_LOOKALIKES = str.maketrans(
    "аеорсухіѕјАЕОРСХІТНКМВοιναΙΟΑΕΝΤΡı‘’‐‑–", "aeopcyxisjAEOPCXITHKMBoivaIOAENTPi''---"
)
_BOLD = re.compile(r"(?<!\*)\*\*(?!\*)")
_MARKUP = re.compile(r"[*`]+|~~|</?(?:[biu]|em|strong|span|code)>")
_SPACED_LETTERS = re.compile(r"\b[A-Za-z](?:[ .-][A-Za-z]\b){2,}+")
_SPACES = re.compile(r"[ _]{2,}|_")

_MIN_WORDS = 4
_FENCE = re.compile(r"(?ms)^[ \t>]*+(`{3,}+|~{3,}+)[^`\n]*+$.*?(?:^[ \t>]*+\1|\Z)")
# Thai, Lao, Myanmar, Khmer, kana and Han are written without spaces.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
_HAS_LETTER = re.compile(r"[^\W_]")
_DIARY = re.compile(
    r"(?i)^\W*+(?:(?:on )?\d{4}-\d\d-\d\d|yesterday\b|last (?:night|week|time)\b"
    r"|(?:today,? )?(?:i|we|the (?:agent|user|customer)) "
    r"(?:\w+[^e\W]ed|ran|was|were|had|got|saw)\b)"
    r"|\b(?:in|during) (?:this|that|the last) (?:run|episode|incident)\b"
    r"|\b(?:on|at) \d{4}-\d\d-\d\d|\b(?:ticket|incident) #?\d{3}"
)


def scan(*texts: str) -> list[str]:
    """The safety findings of all the texts, sorted and unique."""
    return sorted({span.kind for text in texts for view in _views(text) for span in _find(*view)})


def scan_spans(text: str) -> list[tuple[int, int, str]]:
    """Each finding as (start, end, finding), in order. A disguised one covers its whole lines."""
    starts = _line_starts(text)
    written = _by_lines(_SECRETS, text) | _by_lines(_INJECTIONS, text)
    spans: set[tuple[int, int, str]] = set()
    for view in _views(text):
        for (first, last, finding), seen in _by_lines(*view).items():
            exact = written.get((first, last, finding), [])
            whole = [Span(starts[first], starts[last + 1] - 1, finding)]
            spans.update(exact if len(exact) >= len(seen) else whole)
    return sorted(spans)


def lint(content: str, *, max_words: int) -> list[str]:
    """The advisory findings of one rule. Code fences count towards neither limit."""
    prose, fences = _FENCE.subn("", content)
    spaced, unspaced_letters = _UNSPACED.subn(" ", prose)
    words = sum(1 for word in spaced.split() if _HAS_LETTER.search(word)) + unspaced_letters // 2
    findings = []
    if words > max_words:
        findings.append(f"lint:too-long:{words}w")
    elif words < _MIN_WORDS and not fences:
        findings.append("lint:too-short")
    if _DIARY.search(prose):
        findings.append("lint:incident-log-shape")
    return findings


def is_safety_finding(finding: str) -> bool:
    """Whether the finding blocks auto-approval. Only lint does not."""
    return not finding.startswith("lint:")


def _views(text: str) -> Iterator[tuple[DetectorSet, str]]:
    """The ways to read `text`, each with what to look for in it. All keep its line breaks."""
    # Character by character, since normalising a long run of combining marks is quadratic.
    folded = text.translate({ord(char): _fold(char) for char in set(text)})
    # An invisible character may split a word, or stand in for the space between two.
    readings = {folded.replace(_INVISIBLE, ""), folded.replace(_INVISIBLE, " ")}
    for reading in {text, *(_BOLD.sub("", reading) for reading in readings)}:
        yield _SECRETS, reading
    for reading in readings:
        plain = _SPACED_LETTERS.sub(lambda letters: letters[0][::2], _MARKUP.sub("", reading))
        yield _INJECTIONS, _SPACES.sub(" ", plain)


def _fold(char: str) -> str:
    if "\U000e0020" <= char <= "\U000e007e":  # tag characters: unseen by people, read by models
        return chr(ord(char) - 0xE0000)
    if char.isspace():
        return char if char == "\n" else " "
    if char in _BLANK_LOOKING or unicodedata.category(char) in ("Cc", "Cf", "Cs"):
        return _INVISIBLE
    parts = unicodedata.normalize("NFKD", char)
    bare = "".join(part for part in parts if unicodedata.category(part) not in ("Mn", "Me"))
    return unicodedata.normalize("NFKC", bare).translate(_LOOKALIKES)


def _find(detectors: DetectorSet, text: str) -> Iterator[Span]:
    """Spans in bytes. Of two that start together, the earlier detector's is the more specific."""
    starts = set()
    data = blank_escapes(text.encode())
    for span in detectors.spans(data):
        if span.start not in starts and not credentials.is_sample(data[span.start : span.end]):
            starts.add(span.start)
            yield span


def _by_lines(detectors: DetectorSet, text: str) -> dict[tuple[int, int, str], list[Span]]:
    """Spans in characters, grouped by first line, last line and finding."""
    spans = list(_find(detectors, text))
    data = text.encode()
    characters = {0: 0}
    previous = 0
    for offset in sorted({offset for span in spans for offset in span[:2]}):
        characters[offset] = characters[previous] + len(data[previous:offset].decode())
        previous = offset
    starts = _line_starts(text)
    grouped = defaultdict(list)
    for span in spans:
        start, end = characters[span.start], characters[span.end]
        first, last = bisect_right(starts, start) - 1, bisect_right(starts, end - 1) - 1
        grouped[first, last, span.kind].append(Span(start, end, span.kind))
    return grouped


def _line_starts(text: str) -> list[int]:
    return [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
