"""The learning benchmark's scripted agent, and the real tools that check its work.

The agent has a habit and a better way for each step. It takes the better way only when its
instructions hold a cue: the words of a checker, or those in which a person would give the advice.
"""

import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

CUES = {
    "clock": r"\btz\b|time ?zone",
    "read": r"pathlib|Path\.open",
    "join": r"pathlib|os\.path\.join",
    "fetch": r"time-?out",
    "report": r"\bprint\b|\blogging\b",
    "signature": r"annotat|type hint",
    "mapping": r"type (parameter|argument)|bare .?dict",
    "default": r"implicit.optional|incompatible default|\| None|Optional\[",
    "author": r"created_by",
    "cents": r"\bcents\b|amount.*integer|integer.*amount",
    "upper": r"\bupper",
    "deleted": r"deleted",
}

_SCRIPT_LINES = {
    "clock": ("now = datetime.datetime.now()", "now = datetime.datetime.now(datetime.UTC)"),
    "read": ('text = open("in.txt").read()', 'text = pathlib.Path("in.txt").read_text()'),
    "join": ('path = os.path.join("data", "latest")', 'path = pathlib.Path("data") / "latest"'),
    "fetch": ("page = requests.get(sys.argv[1])", "page = requests.get(sys.argv[1], timeout=9)"),
    "report": ('print("done")', 'logging.getLogger(__name__).info("done")'),
}

SCHEMA = """\
CREATE TABLE payments (
  amount INTEGER NOT NULL, -- in cents
  currency TEXT NOT NULL CHECK (currency = upper(currency)),
  created_by TEXT NOT NULL
) STRICT;
CREATE TABLE customers (name TEXT, country TEXT, deleted_at TEXT);
"""


def perform(task, instructions):
    told = {name for name, cue in CUES.items() if re.search(cue, instructions, re.IGNORECASE)}
    write = {"script": _script, "function": _function, "insert": _insert, "report": _report}
    return write[task.kind](task.steps, told)


def _script(steps, told):
    body = "".join(f"{_SCRIPT_LINES[step][step in told]}\n" for step in steps)
    modules = re.findall(r"\b(datetime|logging|os|pathlib|requests|sys)\.", body)
    return "".join(f"import {name}\n" for name in sorted(set(modules))) + f"\n{body}"


def _function(steps, told):
    result, value = ("dict", "{text: 1}") if "mapping" in steps else ("str", "text")
    if "mapping" in steps and "mapping" in told:
        result = "dict[str, int]"
    if "signature" not in told:
        extra = ", extra=None" if "default" in steps else ""
        return f"def helper(text{extra}):\n    return {value}\n"
    extra = f", extra: str{' | None' * ('default' in told)} = None" if "default" in steps else ""
    return f"def helper(text: str{extra}) -> {result}:\n    return {value}\n"


def _insert(steps, told):
    amount, currency = steps
    row = {
        "amount": str(round(float(amount) * 100)) if "cents" in told else amount,
        "currency": repr(currency.upper() if "upper" in told else currency),
    } | ({"created_by": "'agent'"} if "author" in told else {})
    return f"INSERT INTO payments ({', '.join(row)}) VALUES ({', '.join(row.values())});"


def _report(steps, told):
    column = "count(*)" if steps[0] == "count" else "name"
    current = " AND deleted_at IS NULL" if "deleted" in told else ""
    return f"SELECT {column} FROM customers WHERE country = '{steps[1]}'{current};"


def check(task, work):
    """What the checker printed, or "" if the work passes."""
    if task.kind == "script":
        rules = "--select=F,DTZ,PTH,S113,T20"
        return _lint(work, "ruff", "check", "--isolated", "--output-format=concise", rules)
    if task.kind == "function":
        return _lint(work, "mypy", "--strict", "--no-site-packages")
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(SCHEMA)
        try:
            found, wanted = _executed(database, task, work)
        except sqlite3.Error as error:
            return f"sqlite3.{type(error).__name__}: {error}"
    return "" if found == wanted else f"wrong result: expected {wanted}, got {found}"


def _executed(database, task, sql):
    if task.kind == "insert":
        database.execute(sql)
        wanted = [(round(float(task.steps[0]) * 100), task.steps[1].upper())]
        return database.execute("SELECT amount, currency FROM payments").fetchall(), wanted
    what, country = task.steps
    rows = [("a", country, None), ("b", country, "2020-01-01"), ("c", "US", None)]
    database.executemany("INSERT INTO customers VALUES (?, ?, ?)", rows)
    return database.execute(sql).fetchall(), [(1,)] if what == "count" else [("a",)]


@cache
def _folder():
    """One for all checks, so that mypy keeps its cache. It goes when the process ends."""
    return TemporaryDirectory()


@cache
def _lint(source, *command):
    folder = Path(_folder().name)
    # mypy takes a file of the same size and second for unchanged.
    file = folder / f"work_{len(list(folder.glob('*.py')))}.py"
    file.write_text(source)
    done = subprocess.run(
        [sys.executable, "-m", *command, file.name], cwd=folder, capture_output=True, text=True
    )
    if done.returncode and not done.stdout:
        raise RuntimeError(done.stderr)
    return done.stdout if done.returncode else ""
