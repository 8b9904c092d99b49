"""Keeps a user's name and street address out of what is served to other users."""

import re
from collections.abc import Iterable

from episodes.models import Episode
from episodes.transcript import calls_of, content_text
from myelinate.core.words import general_terms, terms

NAME, ADDRESS = "personal:name", "personal:address"

_WORD = r"[^\W\d_a-z][^\W\d_]{1,30}(?:['’-][^\W\d_]{1,30})?"
_FULL_NAME = rf"{_WORD}(?: {_WORD}){{0,2}}"
_INTRODUCED = re.compile(
    rf"(?i:\b(?:my name(?: is|['’]s)|call me|regards,\s|ich heiße|je m['’]appelle|me llamo))"
    rf" ?({_FULL_NAME})|\b(?:I am|I['’]m|[Tt]his is) ({_WORD} {_WORD})"
    r"|(?i:\b(?:first|last|full|given|family|sur|customer)_?name)"
    rf"""\\?["']?: ?\\?["']({_FULL_NAME})"""
)
_TITLED = re.compile(rf"\b(?:Mrs?|Ms|Miss|Dr|Herr|Frau|Mme)\.? {_FULL_NAME}")
_STREET = re.compile(
    rf"\b\d{{1,5}}[A-Za-z]? (?:{_WORD} ){{1,3}}"
    r"(?:Street|St|Avenue|Ave|Road|Rd|Lane|Ln|Drive|Boulevard|Blvd|Court|Place|Terrace|Way)\b"
    rf"|\b{_WORD}(?:straße|strasse|str\.|weg|gasse|straat|gatan) \d{{1,4}}[a-z]?\b"
    rf"|\b\d{{1,4}},? (?:rue|avenue|boulevard) (?:de |du |des |la ){{0,2}}{_WORD}"
)
_ROLES = frozenset(
    {"admin", "anonymous", "customer", "default", "guest", "support", "test", "user"}
)
_MAX_NAMES = 500


class Identities:
    """The users of some runs, by their ids and by the names that the runs give them."""

    def __init__(self, episodes: Iterable[Episode]) -> None:
        found: set[str] = set()
        for episode in episodes:
            found |= _from_id(episode.user_id)
            for text in _texts(episode):
                for groups in _INTRODUCED.findall(text):
                    found.update("".join(groups).split())
        names = sorted(filter(_is_distinctive, found), key=lambda name: (-len(name), name))
        listed = "|".join(map(re.escape, names[:_MAX_NAMES]))
        self._names = re.compile(rf"(?<!\w)(?:{listed})(?: (?:{listed}))*(?!\w)") if names else None

    def masked(self, text: str, findings: set[str]) -> str:
        """The text with marks in their place. What it finds is added to `findings`."""
        for pattern, mark, finding in (
            (_STREET, "[ADDRESS]", ADDRESS),
            (_TITLED, "[NAME]", NAME),
            (self._names, "[NAME]", NAME),
        ):
            text, count = pattern.subn(mark, text) if pattern else (text, 0)
            if count:
                findings.add(finding)
        return text


def _from_id(user_id: str) -> set[str]:
    # A bare number could be any figure in a rule, unless it is long.
    whole = {user_id} if not user_id.isdigit() or len(user_id) > 5 else set()
    parts = re.findall(r"[^\W\d_]+", user_id.partition("@")[0])
    return whole | {part.title() for part in parts}


def _is_distinctive(name: str) -> bool:
    stems = terms(name)
    is_common = not stems or name.lower() in _ROLES or set(stems) <= general_terms()
    return len(name) > 2 and not (is_common and name.isalpha())


def _texts(episode: Episode) -> list[str]:
    if "messages" in episode.get_deferred_fields():
        return [episode.task]
    said = [content_text(message.get("content")) for message in episode.messages]
    calls = calls_of(episode.messages, episode.tool_calls)
    return [episode.task, *said, *(f"{call['arguments']} {call['result']}" for call in calls)]
