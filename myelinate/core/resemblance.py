"""How alike two short texts are, by their words."""

import re
from functools import lru_cache

from myelinate.core.words import terms

# What a small difference can turn into the opposite: numbers, quoted text, code and negation.
_PARTICULAR = re.compile(
    r"""\d+(?:\.\d+)*|`[^`]+`|(?<!\w)'[^']+'(?!\w)|"[^"]+"|(?<!\w)--?\w[\w-]*|\w+[_/.]\w+"""
    r"|\b(?:before|after|above|below|more|less|with|without)\b"
)
_NEGATION = re.compile(r"\b(?:not|no|never|avoid|cannot)\b|n['’]t\b")


@lru_cache(maxsize=4096)
def words_of(text: str) -> frozenset[str]:
    return frozenset(terms(text))


def overlap(first: frozenset[str], second: frozenset[str]) -> float:
    """The Jaccard index."""
    shared = len(first & second)
    return shared / (len(first) + len(second) - shared) if shared else 0.0


def is_rewording(first: str, second: str) -> bool:
    """Whether one text surely says what the other does. In doubt, it does not.

    One may add a word or so. A word put in another's place may be its opposite, so it does not do.
    """
    one, other = words_of(first), words_of(second)
    if not (one <= other or other <= one) or overlap(one, other) < 0.75:
        return False
    return _marks(first, one & other) == _marks(second, one & other)


def _marks(text: str, shared: frozenset[str]) -> tuple[list[str], bool, list[str]]:
    # In order, because "prefer A to B" and "prefer B to A" have the same words.
    order = [term for term in dict.fromkeys(terms(text)) if term in shared]
    return _PARTICULAR.findall(text.lower()), bool(_NEGATION.search(text.lower())), order
