"""The files in tool_output are what the tools printed, with the project's path shortened."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from learning.builtin.template import parse
from myelinate.core.complaints import complaints
from myelinate.core.transient import looks_transient
from tests.learning.builtin_support import failures, learn

RUFF = [
    "F401 `os` imported but unused",
    "F841 Local variable `…` is assigned to but never used",
    "S113 Probable use of `requests` call without timeout",
]
TSC = [
    "TS7006: Parameter 'x' implicitly has an 'any' type.",
    "TS2322: Type 'string' is not assignable to type 'number'.",
]
EXPECTED = {
    "ruff": RUFF,
    "ruff-concise": RUFF,
    "ruff-github": RUFF,
    "flake8": [
        "F401 'os' imported but unused",
        "E302 expected 2 blank lines, found 0",
        "F841 local variable '…' is assigned to but never used",
        "E501 line too long (115 > 79 characters)",
    ],
    "mypy": [
        'Library stubs not installed for "requests" [import-untyped]',
        "Function is missing a type annotation [no-untyped-def]",
        'Incompatible types in assignment (expression has type "str", variable has type "int")'
        " [assignment]",
        'Incompatible return value type (got "int", expected "str") [return-value]',
    ],
    "pytest": [
        "response must include a request_id header",
        "KeyError: 'foo'",
        "DID NOT RAISE ValueError",
    ],
    "eslint": [
        "Unexpected var, use let or const instead [no-var]",
        "'a' is assigned a value but never used [no-unused-vars]",
        "Expected '===' and instead saw '==' [eqeqeq]",
        "Unexpected console statement [no-console]",
        "Missing semicolon [semi]",
    ],
    "jest": ["totals must be rounded to cents"],
    "unittest": ["views must use login_required", "a missing order must give 404"],
    "pylint": [
        "C0114: Missing module docstring (missing-module-docstring)",
        """C0103: Constant name "x" doesn't conform to UPPER_CASE naming style (invalid-name)""",
    ],
    "shellcheck": [
        "SC2086 Double quote to prevent globbing and word splitting.",
        "SC2164 Use 'cd ... || exit' or 'cd ... || return' in case cd fails.",
    ],
    "tsc": TSC,
    "tsc-pretty": TSC,
    "clippy": ["unused variable: `x`", "length comparison to zero"],
    "cargo-test": ["totals must be rounded to cents"],
    "commitlint": [
        "subject must not be sentence-case, start-case, pascal-case, upper-case [subject-case]",
        "subject may not end with full stop [subject-full-stop]",
        "type must be lower-case [type-case]",
        "type must be one of [build, chore, ci, docs, feat, fix, perf, refactor, revert, style,"
        " test] [type-enum]",
    ],
}


def output(tool):
    return (Path(__file__).parent / "tool_output" / f"{tool}.txt").read_text()


def in_actions_log(text):
    lines = [
        "##[group]Run make check",
        "\x1b[36;1mmake check\x1b[0m",
        "shell: /usr/bin/bash -e {0}",
        "##[endgroup]",
        *text.splitlines(),
        "make: *** [Makefile:4: check] Error 1",
        "##[error]Process completed with exit code 2.",
    ]
    return "\n".join(
        f"2025-03-04T10:11:{n % 60:02}.1234567Z {line}" for n, line in enumerate(lines)
    )


def issues(*outputs):
    runs = failures(*((f"Fix the parser, case {n}", text) for n, text in enumerate(outputs)))
    return sorted(lesson.issue for lesson in learn(runs))


@pytest.mark.parametrize("tool", EXPECTED)
@pytest.mark.parametrize("wrap", [str, in_actions_log])
def test_one_lesson_for_each_complaint_of_a_real_tool(tool, wrap):
    assert issues(wrap(output(tool)), wrap(output(tool))) == sorted(EXPECTED[tool])
    assert not looks_transient(wrap(output(tool)))


@pytest.mark.parametrize(
    ("outputs", "expected"),
    [
        (
            [
                "a.py:3:89: E501 line too long (93 > 88)",
                "b/c.py:9:89: E501 line too long (120 > 88)",
            ],
            ["E501 line too long (… > 88)"],
        ),
        (
            [
                "# shop/cart\n./cart.go:9:2: unreachable code",
                "# shop/pay\nvet: ./pay.go:4:2: undefined: total",
                "# shop/tax\nvet: ./tax.go:14:2: undefined: rate",
            ],
            ["undefined: …"],
        ),
        (
            ["Refund for Ana Lima needs a reason code", "Refund for Bo needs a reason code"],
            ["Refund for … needs a reason code"],
        ),
        (
            [
                "missing key 'owner'; missing key 'team'",
                "missing key 'team'",
                "missing key 'owner'",
            ],
            ["missing key 'owner'", "missing key 'team'"],
        ),
        (["Do not use print; use the logger"] * 2, ["Do not use print; use the logger"]),
        (["subject must be lower case", "type must be lower case"], []),
        (["Violations:\n- title is empty\nlinks: ok\n1 check failed"] * 2, ["title is empty"]),
        (['[{"message": "Missing semicolon.", "line": 1}]'] * 2, ["Missing semicolon."]),
        (
            [
                'Traceback (most recent call last):\n  File "a.py", line 3, in <module>\n'
                '    raise ValueError("amount must be positive")\n'
                "ValueError: amount must be positive"
            ]
            * 2,
            ["ValueError: amount must be positive"],
        ),
        (["● cart › totals\nRan all test suites."] * 2, []),
        (["Oh no! 💥 💔 💥\n1 file reformatted.\n- hook id: black"] * 2, []),
        (["[ERROR] -> [Help 1]\n[ERROR] Re-run Maven using the -X switch"] * 2, []),
        (["Tests failed", "Tests failed", "exit code 1", "exit code 1"], []),
        (["a.py:1:1: F401 'os' imported but unused"], []),
    ],
)
def test_what_varies_is_ignored_and_what_does_not_is_kept(outputs, expected):
    assert issues(*outputs) == expected


def test_a_flood_of_one_complaint_does_not_hide_another():
    flood = "".join(f"a.py:{n}:1: F401 `m{n}` imported but unused\n" for n in range(2000))
    text = flood + "a.py:1:1: E722 Do not use bare `except`"
    assert issues(text, text) == ["E722 Do not use bare `except`", "F401 `…` imported but unused"]


@pytest.mark.parametrize(
    "text",
    [
        "timeout",
        "TimeoutError",
        "Request timed out after 30s",
        "HTTP 503",
        "502 Bad Gateway\nDeploy failed",
        "Error: 429 Too Many Requests",
        "Rate limit exceeded, retry in 20 seconds",
        "npm ERR! code ECONNRESET",
        "httpx.ConnectError: [Errno 111] Connection refused",
        "rpc error: context deadline exceeded",
        "Error code: 529 - {'type': 'overloaded_error'}",
        "FAILED tests/test_a.py::test_a - httpx.ReadTimeout: timed out\n=== 1 failed in 3s ===",
        in_actions_log("Downloading a\n" * 20 + "curl: (6) Could not resolve host: example.org"),
    ],
)
def test_an_outage_teaches_nothing(text):
    assert looks_transient(text)
    assert issues(text, text) == []


@pytest.mark.parametrize(
    "text",
    [
        "S113 Probable use of requests call without timeout",
        "requests must set a timeout",
        "client should retry on HTTP 503",
        "timeout is too high",
        "line 503 is too long",
        "expected 10 rows, got 500 rows",
        "Connection refused\na.py:1:1: F401 'os' imported but unused",
    ],
)
def test_other_complaints_are_not_outages(text):
    assert not looks_transient(text)
    assert len(issues(text, text)) == 1


PIECES = [*"'\"`{}[]():;.…-# \n\t1éA語", "error", "E   ", "a.py:1:", "must", "Foo", "F401", "\x1b["]


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_message_is_known_again_from_its_stored_text(text):
    for message in complaints(text):
        template = parse(message)
        assert parse(template.text).fits(template)
    assert len(issues(text, text)) <= len(complaints(text))
