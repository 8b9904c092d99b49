"""The memories that users state outright, found with no model."""

import re
from collections.abc import Sequence

from learning.contract import Noted, Run

_MAX_CHARS = 300
_MAX_PER_RUN = 5
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
_STATEMENT = re.compile(
    r"(?:(?:also|and|oh|please|by the way|btw),? )*"
    r"(?:(?:remember|keep in mind)(?: that|:) (?P<fact>.+)"
    # "I prefer to pay by card" is as often about this one order, so it is left out.
    r"|(?P<preference>from now on\b.+"
    r"|I (?:always |usually |generally )?prefer (?!to |not |that |it ).+))",
    re.IGNORECASE,
)


def memories_stated(runs: Sequence[Run]) -> list[Noted]:
    """In the user's own words."""
    return [noted for run in runs for noted in _stated(run)[:_MAX_PER_RUN]]


def _stated(run: Run) -> list[Noted]:
    said = [message["text"] for message in run.messages if message["role"] == "user"]
    sentences = (s.strip() for text in said or [run.task] for s in _SENTENCE_END.split(text))
    matches = (_STATEMENT.fullmatch(s) for s in sentences if len(s) <= _MAX_CHARS and s[-1:] != "?")
    return [
        Noted(
            run.id, "fact" if match["fact"] else "preference", match["fact"] or match["preference"]
        )
        for match in matches
        if match
    ]
