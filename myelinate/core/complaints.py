"""Reads the complaints out of linter, compiler, test and CI output.

Lines are cut to MAX_LINE before any pattern sees them, so time is linear in the text.
"""

import re
from collections.abc import Iterator

MAX_LINE = 600
MAX_TEXT = 200_000
# Up to this many lines, output with no diagnostic in it is a checker's own prose.
PROSE_LINES = 12

_COLOUR = re.compile(r"(?:\x1b|␛)\[[0-9;?]{0,30}[A-Za-z]")
_STAMP = re.compile(
    r"(?:[^\t]{1,80}\t[^\t]{1,80}\t)?\ufeff?\[?(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d[\d.,]*Z?\]? ?"
)
_JSON_MESSAGE = re.compile(r'"message": ?"((?:[^"\\]|\\.){1,600})"')
_BULLET = re.compile(r"(?:[-*•]|\d{1,2}[.)]) +")
_ANNOTATION = re.compile(r"##\[(?:error|warning)\]|::(?:error|warning)(?: .*?)?::")
_LOCATION = re.compile(
    r"(?:vet: )?(?:(?:[A-Z]:)?[^\s:(]+(?:(?<=[^\d]):\d+(?::\d+)?(?::| -|(?= ))|\(\d+,\d+\):)"
    r"|[^\s:]+\.[a-z]{1,5}: (?:line \d+, col \d+,)?|\d+:\d+(?= +(?:error|warning))|[Ll]ine \d+:) *"
)
_SEVERITY = re.compile(
    r"(?:(?:error|warning|fatal|fail|failed|failure|assertionerror)(?:\[(\w+)\])?(?::| -) +"
    r"|(?:error|warning)(?:  +| (?=TS\d))|\[(?:error|warn|warning|fail)\] +"
    r"|(?-i:ERROR|FAIL|FAILED) +|[✖✗✘❌⚠]\ufe0f? +)",
    re.IGNORECASE,
)
_NAMED = re.compile(r"[A-Z]{1,5}\d{3,5}:? \S|[\w.]*(?:Error|Exception): \S")
_ESLINT_RULE = re.compile(r"(?<=\S)  +([@a-z][\w@/-]*)$")
_SHELLCHECK = re.compile(r"\^[-^]* (SC\d{4}) \(\w+\):")
_UNITTEST_VALUES = re.compile(r"^AssertionError: .*? : ")
_PYTEST_SUMMARY = re.compile(r"(?:FAILED|ERROR) \S+\.py\b.*?(?: - (.*))?$")
_PYTEST_BANNER = re.compile(r"(?:={3,}|_{3,}|-{3,}) (.*) [=_-]{3,}$")
_NOISE = re.compile(
    r"""
    # Source excerpts, diffs and stack frames
      \d*\ *\| | --> | =\ (?:note|help) | [\^~]+(?:\ |$) | [>+$@\#] | //
    | at\ \S+(?:\ \(|:\d) | File\ " | Traceback | in\ \S+$ | goroutine\ \d | During\ handling
    | (?-i:raise|throw|return)\ .*[("] | self\.assert | expect\(
    | The\ above\ exception | (?:note|help|hint|info|debug|input):  | [⧗ⓘ✓✔√] | \[\*\]
    | \[(?:info|debug|command)\] | (?-i:INFO|DEBUG|PASS|PASSED|ok|OK)\b | :: | ---\ | ===
    # Summaries
    | (?:found\ )?\d+\ (?:\w+\ ){0,3}(?:errors?|warnings?|problems?|issues?|violations?|failed
        |failing|passed|passing|failures?|files?)(?:$|[.,:]|\ (?:\(|and\ |in\ |found|would|emitted))
    | (?:tests?|test\ suites|test\ result|snapshots|time|duration|summary):\ +(?:\d|FAILED|ok)
    | (?:(?:the|some|all|\d+|\d+\ of\ \d+)\ )?(?:\w+\ )?
      (?:tests?|checks?|build|lint(?:ing)?|job|step|run|verification|validation|ci|command|task)
      \ (?:has\ )?(?:failed|passed)(?:[.:!]?$|\ with\ (?:exit|\d)|,\ to\ rerun|\ in\ \d|\ \(\d)
    | (?:\w+\ ){0,2}(?:failed|failures?|fail|passed)[.:!]?$ | \((?:failures|errors)= | .*:$
    | .*(?::|\.\.\.?|\ -)\ ?(?:ok|pass|passed|failed|skipped)\.?$ | test_\w+\ \( | \S+\s+[\d.]+s$
    | aborting\ due | could\ not\ compile | build\ failed, | for\ more\ information
    | some\ errors\ have | .{0,60}\ generated\ \d+\ warning | no\ fixes\ available | success:
    | (?:process\ completed\ with\ |(?:command\ |process\ )?exited\ with\ )?
      (?:exit\ )?(?:code|status):?\ \d+\.?$
    | make(?:\[\d+\])?: | npm\ (?:err|warn|notice) | ran\ (?:\d+|all)\ test
    | (?:all\ done|oh\ no)! | \d+\ files?\ (?:reformatted|left) | hook\ id: | ●\ | https?://
    | ->\ \[help | (?:to\ see\ the\ full\ stack\ trace|re-run\ maven)\b
    # Progress
    | (?:run|running|collecting|collected|compiling|checking|downloading|installing|building
        |finished|starting|fetching|linting)\ (?!.*\b(?:must|should|not|fail|timed))
    | .*\[\ *\d+%\]$
    """,
    re.IGNORECASE | re.VERBOSE,
)
_DEMAND = re.compile(
    r"\b(?:must|should|missing|is required|not allowed|forbidden|invalid|too long|timed out)\b",
    re.IGNORECASE,
)
_WORDS = re.compile(r"[^\W\d_]{2}\S* +\S|[^\x00-\u2e7f]{4}|Error$|Exception$")


def complaints(text: str) -> list[str]:
    """Each distinct thing that `text` says is wrong, in its own words, without its location."""
    if len(text) > MAX_TEXT:
        text = text[: MAX_TEXT // 2].rpartition("\n")[0] + "\n" + text[-MAX_TEXT // 2 :]
    text = _COLOUR.sub("", text)
    if text.lstrip().startswith(("{", "[")) and (messages := _JSON_MESSAGE.findall(text)):
        return list(dict.fromkeys(message.replace('\\"', '"') for message in messages))
    lines = [line for line in map(_unstamped, text.splitlines()) if line.strip()]
    found = dict.fromkeys(_read(line) for line in dict.fromkeys(_outside_test_bodies(lines)))
    is_prose = len(lines) <= PROSE_LINES and not any(kind == "tool" for _, kind in found)
    return list(
        dict.fromkeys(
            part
            for message, kind in found
            if message and (kind != "prose" or is_prose or _DEMAND.search(message))
            for part in _parts(message)
        )
    )


def _parts(message: str) -> list[str]:
    """Checkers often join complaints with semicolons, but "do not X; do Y" is one complaint."""
    parts = message.split("; ")
    return parts if all(map(_DEMAND.search, parts)) else [message]


def _unstamped(line: str) -> str:
    stamp = _STAMP.match(line)
    return line[stamp.end() if stamp else 0 :][:MAX_LINE].rstrip()


def _outside_test_bodies(lines: list[str]) -> Iterator[str]:
    """Of a pytest failure report, only the first `E` line of each exception says what failed."""
    in_report = has_report = after_exception = False
    for line in lines:
        if banner := _PYTEST_BANNER.match(line):
            if line[0] == "=":
                in_report = banner[1] in ("FAILURES", "ERRORS", "warnings summary")
        elif line.startswith("E  ") or line == "E":
            if not after_exception:
                has_report = True
                yield f"error: {line[1:].strip()}"
        elif summary := _PYTEST_SUMMARY.match(line):
            # The summary repeats the report, cut to the width of the terminal.
            if summary[1] and not has_report:
                yield f"error: {summary[1]}"
        elif not in_report:
            yield line
        after_exception = line.startswith("E  ") or line == "E"


def _read(line: str) -> tuple[str, str]:
    """A line's message, if any, and whether it is a `tool` diagnostic, `marked` or `prose`."""
    message, kind = _UNITTEST_VALUES.sub("error: ", line.strip()), "prose"
    if mark := _SHELLCHECK.match(message):
        message = mark[1] + message[mark.end() :]
    if bullet := _BULLET.match(message):
        message = message[bullet.end() :]
    if annotation := _ANNOTATION.match(message):
        message, kind = message[annotation.end() :].partition("%0A")[0], "marked"
    if _NOISE.match(message):
        return "", "prose"
    if location := _LOCATION.match(message):
        message, kind = message[location.end() :], "tool"
    while severity := _SEVERITY.match(message):
        code = f"{severity[1]} " if severity[1] else ""
        message, kind = code + message[severity.end() :], "tool"
    if _NAMED.match(message):
        kind = "tool"
    if location:
        message = _ESLINT_RULE.sub(r" [\1]", message)
    message = " ".join(message.replace("[*] ", "").split())
    if (kind != "prose" and _NOISE.match(message)) or not _WORDS.search(message):
        return "", "prose"
    return message, kind
