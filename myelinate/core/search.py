"""BM25 over documents that come and go one at a time."""

import math
from array import array
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from myelinate.core.words import terms

Floats = NDArray[np.float64]

_COUNT_BITS = 8
_MAX_COUNT = (1 << _COUNT_BITS) - 1
_MAX_TERMS = 128


class Hit(NamedTuple):
    key: str
    score: float


class Query:
    """A query's terms and how much each counts."""

    def __init__(self, text: str) -> None:
        self.weights = dict.fromkeys(islice(dict.fromkeys(terms(text[:4000])), _MAX_TERMS), 1.0)


class Slots:
    """Numbers keys from zero, reusing the numbers of removed ones."""

    __slots__ = ("_free", "keys", "of")

    def __init__(self) -> None:
        self.of: dict[str, int] = {}
        self.keys: list[str] = []
        self._free: list[int] = []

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

    def best(self, scores: Floats, *, limit: int, floor: float) -> list[Hit]:
        """The highest positive scores that reach `floor`, ties by key."""
        if limit <= 0:
            return []
        slots = (scores >= floor if floor > 0 else scores > 0).nonzero()[0]
        if len(slots) > limit:
            passing = scores[slots]
            slots = slots[passing >= np.partition(passing, -limit)[-limit]]
        keys = map(self.keys.__getitem__, slots.tolist())
        ranked = sorted(zip((-scores[slots]).tolist(), keys, strict=True))
        return [Hit(key, -score) for score, key in ranked[:limit]]


class Matches(NamedTuple):
    """One row for each pair of a query term and a document that holds it."""

    documents_per_term: NDArray[np.intp]
    slots: NDArray[np.intp]
    strengths: Floats
    size: int

    def total(self, weights: Floats) -> Floats:
        """By slot, the sum of each matched term's weight times its strength."""
        each = weights.repeat(self.documents_per_term) * self.strengths
        return np.bincount(self.slots, each, self.size).astype(np.float64, copy=False)


class Field:
    """An inverted index of one text per slot. A write touches only that text's terms."""

    __slots__ = ("_b", "_k1", "_lengths", "_pairs", "_postings", "_terms", "_total_length")

    def __init__(self, *, k1: float, b: float) -> None:
        self._k1, self._b = k1, b
        # A posting packs a slot and the term's count there into four bytes.
        self._postings: dict[str, array[int]] = {}
        self._terms: dict[int, str] = {}
        self._lengths = array("I")
        self._total_length = 0
        self._pairs = 0

    @property
    def nbytes(self) -> int:
        return 400 + 170 * len(self._postings) + 150 * len(self._lengths) + 12 * self._pairs

    def put(self, slot: int, words: list[str]) -> None:
        self.remove(slot)
        counts = Counter(words)
        for term, count in counts.items():
            posting = slot << _COUNT_BITS | (count if count < _MAX_COUNT else _MAX_COUNT)
            if term in self._postings:
                self._postings[term].append(posting)
            else:
                self._postings[term] = array("I", (posting,))
        self._lengths.extend([0] * (slot + 1 - len(self._lengths)))
        self._lengths[slot] = len(words)
        self._terms[slot] = " ".join(counts)
        self._total_length += len(words)
        self._pairs += len(counts)

    def remove(self, slot: int) -> None:
        if slot not in self._terms:
            return
        for term in self._terms.pop(slot).split():
            postings = self._postings[term]
            if len(postings) == 1:
                del self._postings[term]
            else:
                del postings[(np.frombuffer(postings, np.uint32) >> _COUNT_BITS == slot).argmax()]
            self._pairs -= 1
        self._total_length -= self._lengths[slot]

    def terms(self, slot: int) -> list[str]:
        return self._terms[slot].split()

    def match(self, words: Iterable[str]) -> Matches:
        """Where `words` occur. A strength is BM25's term frequency part: 1 for a usual mention."""
        found = [self._postings.get(term, b"") for term in words]
        postings = np.frombuffer(b"".join(found), np.uint32)
        slots = (postings >> _COUNT_BITS).astype(np.intp)
        counts = (postings & _MAX_COUNT).astype(np.float64)
        per_word = self._k1 * self._b * len(self._terms) / max(self._total_length, 1)
        damping = np.frombuffer(self._lengths, np.uint32)[slots] * per_word
        damping += counts + self._k1 * (1 - self._b)
        return Matches(
            np.fromiter(map(len, found), np.intp, len(found)),
            slots,
            counts * (self._k1 + 1) / damping,
            len(self._lengths),
        )


def rarity(holders: NDArray[np.intp], documents: int) -> Floats:
    """Inverse document frequency, as a share of that of a term which one document holds."""
    return np.log((documents + 1) / (holders + 0.5)) / math.log((documents + 1) / 1.5)
