"""BM25 and vectors over documents that come and go one at a time.

Lengths are judged against a fixed usual length and not the collection's mean. A document's
postings are therefore final when written, and scores mean the same in every collection.
"""

import heapq
import math
from array import array
from collections import Counter
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from myelinate.core.words import general_terms, terms

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Vector = NDArray[np.float32]

MEANING = "(meaning)"
"""Stands among the terms of an explanation."""

_QUERY_CHARS = 4000
_QUERY_TERMS = 128
_LINE_CHARS = 300
# The whole of a long query counts less than its request line, or a pasted log would outvote that.
_LONG_WEIGHT = 0.7
# An ideograph is usually half a word, and that word is a term too.
_IDEOGRAPH_WEIGHT = 0.35
# Rarity is counted as if the collection also held this many documents on other subjects, each
# general term being in a share of them. This decides it in a small collection and fades in a large.
_BACKGROUND = 50
_GENERAL_SHARE = 0.4
# A topic stays a topic when the whole collection is about it.
_LEAST_RARITY = 0.4
# A posting is four bytes: the slot, then the term's strength there in steps.
_STRENGTH_BITS = 8
_STEPS = (1 << _STRENGTH_BITS) - 1


class Hit(NamedTuple):
    key: str
    score: float


class Meaning(NamedTuple):
    space: str
    """Names the model. Meanings from different spaces say nothing about each other."""
    vector: Vector


class Query:
    """The terms of a query, and the readings of it that a document can fit.

    `readings` has a row per reading, with the weight there of each of `terms`. The first is the
    whole query. A long query is also read as each of its outermost lines alone, since that is
    where the request stands when a log or a file is pasted with it. `is_keywords` is true of bare
    terms, as typed into a search box, and false of a sentence. `meaning` is for the caller to set.
    """

    __slots__ = ("general", "is_keywords", "meaning", "readings", "terms")

    def __init__(self, text: str) -> None:
        text = text.strip()
        self.meaning: Meaning | None = None
        lines = []
        if len(text) > _LINE_CHARS:
            opening, closing = _lines(text[:_LINE_CHARS]), _lines(text[-_LINE_CHARS:])
            lines = opening[:2] + closing[-1:]  # The very first may be a greeting.
        found = dict.fromkeys(chain(*lines, terms(text[:_QUERY_CHARS])))
        # Numbers go last, or the timestamps of a log would crowd out its words.
        self.terms = sorted(found, key=str.isdigit)[:_QUERY_TERMS]
        self.is_keywords = 0 < len(text.split(maxsplit=len(self.terms))) <= len(self.terms)
        self.general = np.array([*map(general_terms().__contains__, self.terms)], np.float64)
        self.readings = np.ones((1 + len(lines), len(self.terms)))
        for row, line in enumerate(map(set, lines), start=1):
            self.readings[row] = [term in line for term in self.terms]
        if lines:
            self.readings[0] *= _LONG_WEIGHT
        if not text.isascii():
            self.readings[:, [len(term) == 1 for term in self.terms]] *= _IDEOGRAPH_WEIGHT


def _lines(text: str) -> list[list[str]]:
    """The terms of each line that has any."""
    return [found for found in map(terms, text.splitlines()) if found]


class Slots:
    """Numbers keys from zero, reusing the numbers of removed ones."""

    __slots__ = ("_free", "keys", "of")

    def __init__(self) -> None:
        self.of: dict[str, int] = {}
        self.keys: list[str] = []
        self._free: list[int] = []

    @property
    def nbytes(self) -> int:
        return 300 + 130 * len(self.keys)

    def take(self, key: str) -> int:
        if key not in self.of:
            if not self._free:
                self._free.append(len(self.keys))
                self.keys.append("")
            self.of[key] = self._free.pop()
            self.keys[self.of[key]] = key
        return self.of[key]

    def release(self, key: str) -> int | None:
        slot = self.of.pop(key, None)
        if slot is not None:
            self.keys[slot] = ""
            self._free.append(slot)
        return slot

    def best(self, scores: Floats, limit: int) -> list[Hit]:
        """The highest positive scores, ties by key."""
        if limit <= 0:
            return []
        slots = (scores > 0).nonzero()[0]
        if len(slots) <= limit:
            keys = [self.keys[slot] for slot in slots.tolist()]
        else:
            scored = scores[slots]
            cut = np.partition(scored, -limit)[-limit]
            keys = [self.keys[slot] for slot in slots[scored > cut].tolist()]
            tied = [self.keys[slot] for slot in slots[scored == cut].tolist()]
            keys += heapq.nsmallest(limit - len(keys), tied)
        hits = [Hit(key, scores.item(self.of[key])) for key in keys]
        return sorted(hits, key=lambda hit: (-hit.score, hit.key))


class Matches(NamedTuple):
    """Where a query's terms occur in one field."""

    holders: Ints  # by term
    rarity: Floats  # by term; 1 for a term that one document holds
    slots: Ints  # by posting, grouped by term
    steps: NDArray[np.integer]  # by posting
    step: float
    size: int

    def scores(self, weights: Floats) -> Floats:
        """By slot, the BM25 score for terms of these weights."""
        scores = np.bincount(self.slots, self._parts(weights), self.size)
        return scores.astype(np.float64, copy=False)

    def contributions(self, weights: Floats, slot: int) -> Floats:
        """By term, its part in the score of one slot."""
        own = self.slots == slot
        parts = np.zeros(len(weights))
        parts[np.arange(len(weights)).repeat(self.holders)[own]] = self._parts(weights)[own]
        return parts

    def _parts(self, weights: Floats) -> Floats:
        parts = (weights * self.rarity * self.step).repeat(self.holders)
        parts *= self.steps
        return parts


class Field:
    """An inverted index of one text per slot. A write touches only that text's terms."""

    __slots__ = ("_b", "_k1", "_pairs", "_postings", "_size", "_terms", "_usual_length")

    def __init__(self, *, k1: float, b: float, usual_length: int) -> None:
        self._k1, self._b, self._usual_length = k1, b, usual_length
        self._postings: dict[str, array[int]] = {}
        self._terms: dict[int, str] = {}
        self._size = 0
        self._pairs = 0

    @property
    def nbytes(self) -> int:
        return 400 + 160 * len(self._postings) + 160 * len(self._terms) + 12 * self._pairs

    def put(self, slot: int, words: list[str]) -> None:
        self.remove(slot)
        counts = Counter(words)
        damping = self._k1 * (1 - self._b + self._b * len(words) / self._usual_length)
        posting = {
            count: slot << _STRENGTH_BITS | math.ceil(_STEPS * count / (count + damping))
            for count in set(counts.values())
        }
        for term, count in counts.items():
            if term in self._postings:
                self._postings[term].append(posting[count])
            else:
                self._postings[term] = array("I", (posting[count],))
        self._terms[slot] = " ".join(counts)
        self._size = max(self._size, slot + 1)
        self._pairs += len(counts)

    def remove(self, slot: int) -> None:
        for term in self._terms.pop(slot, "").split():
            postings = self._postings[term]
            if len(postings) == 1:
                del self._postings[term]
            else:
                slots = np.frombuffer(postings, np.uint32) >> _STRENGTH_BITS
                del postings[int((slots == slot).argmax())]
            self._pairs -= 1

    def match(self, query: Query) -> Matches:
        found = [self._postings.get(term, b"") for term in query.terms]
        postings = np.frombuffer(b"".join(found), np.uint32)
        holders = np.fromiter(map(len, found), np.intp, len(found))
        documents = len(self._terms) + _BACKGROUND + 1
        frequency = np.maximum(holders, 1) + (query.general * (_BACKGROUND * _GENERAL_SHARE) + 0.5)
        rarity = np.log(documents / frequency) / math.log(documents / 1.5)
        return Matches(
            holders=holders,
            rarity=np.maximum(rarity, _LEAST_RARITY * (1 - query.general)),
            slots=(postings >> _STRENGTH_BITS).astype(np.intp),
            steps=postings & _STEPS,
            step=(self._k1 + 1) / _STEPS,
            size=self._size,
        )


class Meanings:
    """A vector per slot, all of one space."""

    __slots__ = ("_dimensions", "_numbers", "_space")

    def __init__(self) -> None:
        self._space, self._dimensions, self._numbers = "", 0, bytearray()

    @property
    def nbytes(self) -> int:
        return self._numbers.__sizeof__()

    def put(self, slot: int, meaning: Meaning) -> None:
        """A meaning from another space displaces all that were here."""
        if meaning.space != self._space:
            self._space, self._dimensions = meaning.space, len(meaning.vector)
            self._numbers = bytearray()
        self._numbers += bytes(max((slot + 1) * meaning.vector.nbytes - len(self._numbers), 0))
        self._rows()[slot] = meaning.vector

    def remove(self, slot: int) -> None:
        if self._numbers:
            self._rows()[slot : slot + 1] = 0

    def closeness(self, query: Query, size: int) -> Floats:
        """By slot, from -1 to 1, and exactly 0 where either side has no meaning."""
        closeness = np.zeros(size)
        if query.meaning and query.meaning.space == self._space:
            rows = self._rows()
            closeness[: len(rows)] = rows @ query.meaning.vector
        return closeness

    def _rows(self) -> Vector:
        return np.frombuffer(self._numbers, np.float32).reshape(-1, self._dimensions)


def explanation(query: Query, contributions: Floats, by_meaning: float) -> dict[str, float]:
    """The terms that contribute, largest first, after the meaning if that does."""
    pairs = zip(query.terms, contributions.tolist(), strict=True)
    parts = {term: part for term, part in sorted(pairs, key=lambda pair: -pair[1]) if part > 0}
    return {MEANING: by_meaning, **parts} if by_meaning else parts
