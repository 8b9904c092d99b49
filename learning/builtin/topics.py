"""What a task is about, without the names and values of whoever asked, and how to name that."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import regex

from myelinate.core.words import terms

# A task says what it wants first; what follows is usually pasted material.
LEAD_CHARS = 400
HEAD_WORDS = 4
DESCRIPTION_WORDS = 10

_CHATTER = frozenset(
    terms("""
    need want like love help look looking hope hoping try trying able assist assistance kindly
    get got give go going put together take use using know think wonder possible quick quickly
    short small little bit couple one two three new next last recent recently today tomorrow
    morning afternoon good thing stuff way time upcoming current um uh task bitte
    """)
)
# These fit any kind of task, so they name one only when nothing else does.
_VERBS = frozenset(
    terms("""
    write draft create make add prepare produce generate compose build implement set fix update
    run
    schreibe erstelle escribe crea écris rédige напиши создай составь 作成
    """)
)
# Any other capitalised word may be a person, a customer or a place.
_PUBLIC_NAMES = frozenset(
    terms("""
    python rust java javascript typescript ruby kotlin swift php react django node docker
    dockerfile kubernetes helm terraform git github sql postgres postgresql mysql api cli ci css
    html json yaml csv pdf http rest graphql readme pr markdown excel bash
    """)
)
_ARTICLES = frozenset({"a", "an", "ein", "eine", "einen", "die", "das", "den", "diese", "diesen"})
# "The nightly ETL" is a thing. "For ANN" and "the customer ANN" are people.
_ACRONYM = re.compile(
    r"\b(?:[Aa]n?|[Tt]he|[Oo]ur) (?:[a-z]+ly |new )?"
    r"(?P<acronym>[A-Z]{2,4})\b(?! [A-Z])"
)
_DETAIL = regex.compile(
    r"(?i)for|about|of|in|on|from|that|which|with|so|because|für|über|para|sobre|pour|для|[:,]"
)
_LITERAL = regex.compile(
    r"""`[^`]*`|"[^"]*"|(?<!\w)'[^']*'|[“«「][^”»」]*[”»」]|\[[A-Z][\w ]*\]"""
    r"|[!-~]*(?:[\d_@/\\]|\w\.\w)[!-~]*"
    r"|\b(?i:my name is|named|called|customer|client|user|for|to|from) \p{Lu}\w+(?=['’]s)"
    r"|\b(?i:my name is|name['’]s|named|called) \w+"
    r"|\b\p{Lu}\w+(?=['’]s\b|,| (?:here|wants|needs|asks|asked|says|said|has|is)\b)"
    r"|\p{Han}{1,4}(?:さん|様|先生|女士)"
)
# The line-breaking classes of the scripts that are written without spaces.
_UNSPACED = r"\p{lb=ID}\p{lb=CJ}\p{lb=SA}"
_PIECE = regex.compile(
    rf"(?P<unspaced>[{_UNSPACED}]+)|(?:(?![{_UNSPACED}])[\p{{L}}\p{{M}}])+|[.!?:,\n]"
)


@dataclass(frozen=True, slots=True)
class Word:
    spelling: str
    position: int
    is_head: bool
    """It says what is wanted ("commit message"), not what for ("the billing fix")."""


Topic = dict[str, Word]
"""A task's words, by their term."""


def topic_of(task: str) -> Topic:
    lead = unicodedata.normalize("NFKC", task.lstrip()[:LEAD_CHARS])
    content = set(terms(lead)) - _CHATTER
    pieces = list(_PIECE.finditer(_LITERAL.sub(" , ", lead)))
    topic: Topic = {}
    room, previous = HEAD_WORDS, "."
    acronyms = {match["acronym"] for match in _ACRONYM.finditer(lead)}
    for piece in pieces:
        text, found = piece[0], terms(piece[0])
        if piece["unspaced"]:
            for term in sorted((t for t in found if len(t) > 1 and t in content), key=text.find):
                topic.setdefault(term, Word(term, len(topic), term not in _VERBS))
        elif text in ".!?":
            room = HEAD_WORDS
        elif _DETAIL.fullmatch(text):
            room = room if room == HEAD_WORDS else 0
        elif (
            found
            and (term := found[-1]) in content
            and (text in acronyms or not _is_name(text, term, previous))
        ):
            is_head = room > 0 and term not in _VERBS
            topic.setdefault(term, Word(text.lower(), len(topic), is_head))
            room -= is_head
        previous = text.lower()
    return topic


def _is_name(word: str, term: str, previous: str) -> bool:
    is_ordinary = previous in _ARTICLES or (previous in ".!?\n" and not word.isupper())
    return word[0].isupper() and not is_ordinary and term not in _PUBLIC_NAMES


def weight(term: str, word: Word) -> float:
    """How much sharing this word suggests that two tasks are of one kind."""
    return 1.0 if word.is_head else 0.2 if term in _VERBS else 0.4


def key_words(topics: Sequence[Topic]) -> dict[str, Word]:
    """The words that describe a kind of task, the most telling first."""
    distinct = list({tuple(topic): topic for topic in topics}.values())
    words: Topic = {}
    tasks: Counter[str] = Counter()
    heads: Counter[str] = Counter()
    for topic in distinct:
        words = topic | words
        tasks.update(topic.keys())
        heads.update(term for term, word in topic.items() if word.is_head)
    shared = [
        term
        for term, count in tasks.items()
        if count >= 2
        and term not in _VERBS
        and (heads[term] >= max(1, len(distinct) / 6) or count >= max(3, len(distinct) / 2))
    ]
    chosen = (
        shared
        or [term for term, count in tasks.items() if count >= 2 and term not in _VERBS]
        or list(heads)
        or list(tasks)
    )
    chosen.sort(key=lambda term: -tasks[term] - heads[term])
    return {term: words[term] for term in chosen[:DESCRIPTION_WORDS]}


def skill_name(words: Topic) -> str:
    leading = sorted(list(words.values())[:3], key=lambda word: word.position)
    text = " ".join(word.spelling for word in leading)
    plain = unicodedata.normalize("NFKD", text.casefold()).encode("ascii", "ignore").decode()
    if slug := "-".join(re.findall(r"[a-z]{2,18}", plain)[:3]):
        return slug
    return f"tasks-{hashlib.sha256(text.encode()).hexdigest()[:8]}" if text else "general"


def skill_description(words: Topic) -> str:
    """The words around the topic are all filler to search, so they attract no other task."""
    phrases: list[str] = []
    last = -2
    for word in sorted(words.values(), key=lambda word: word.position):
        if word.position != last + 1:
            phrases.append(word.spelling)
        elif regex.match(f"[{_UNSPACED}]", word.spelling) and phrases[-1][-1] == word.spelling[0]:
            phrases[-1] += word.spelling[1:]
        else:
            phrases[-1] += f" {word.spelling}"
        last = word.position
    return f"For anything about {', '.join(phrases) or 'general work'}."
