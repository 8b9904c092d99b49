"""Chooses the skills that fit a query.

A skill's fit is BM25 over its name and description plus BM25 over its full text, divided by the
square root of the query's length, since a longer query meets more words by chance.
Closeness in meaning adds to that. When great it is a fit by itself, and when small it can overrule
a weak fit.
`benchmarks/recall_accuracy.py` measures the effect of the constants.
"""

import math
from array import array
from itertools import compress
from zlib import crc32

import numpy as np

from myelinate.core.search import (
    Field,
    Floats,
    Hit,
    Matches,
    Meaning,
    Meanings,
    Query,
    Slots,
    explanation,
)
from myelinate.core.words import general_terms, terms
from skills.document import Document

_NAME_REPEATS = 2
_HEAD_WEIGHT = 1.5
# Keeps one chance word from carrying a very short query.
_QUERY_PADDING = 4
# Puts the line between chance and fit at the default cut-off, 0.12.
_SCALE = 0.08
# More skills make a chance match likelier, until rarity starts to tell them apart.
_CROWD, _CROWD_EXPONENT = 20, 0.1
# Added when a query of bare keywords is all in a skill's name, however common they are,
# and when the request holds all that a skill says of itself.
_NAMED_BONUS = 0.12
_MEANING_WEIGHT = 0.15
_MEANING_VOTE = 0.3
# The standard deviation of closeness between unrelated texts.
_CHANCE_SPREAD = 0.075
# With no word shared, a closeness of 0.45 reaches the default cut-off in a crowd, 0.33 alone.
_MEANING_ALONE = 0.36
_PRIOR_SWING = 0.2
_RUNNER_UP_SHARE = 0.4
_LISTED_SHARE = 0.5
_DUPLICATE_OVERLAP = 0.8
_FINGERPRINT_BITS = 8192


class SkillRanker:
    """The searchable form of one library. Not thread-safe."""

    def __init__(self) -> None:
        self._slots = Slots()
        self._name = Field(k1=1.2, b=0, usual_length=3)
        self._head = Field(k1=1.2, b=0.3, usual_length=35)
        # In a long text it is repetition that marks the subject, so counts saturate late.
        self._text = Field(k1=4, b=0.8, usual_length=600)
        self._meanings = Meanings()
        self._boosts = array("d")
        self._fingerprints: dict[str, int] = {}
        # Skills that are named and described in general terms alone, which score next to nothing.
        self._plain: dict[int, frozenset[str]] = {}

    @property
    def nbytes(self) -> int:
        parts = self._slots.nbytes + self._name.nbytes + self._head.nbytes + self._text.nbytes
        return parts + self._meanings.nbytes + len(self._fingerprints) * _FINGERPRINT_BITS // 7

    def put(self, key: str, *, name: str, description: str, body: str, prior: float = 0.5) -> None:
        """Add or replace a skill."""
        named = terms(name)
        head = named * _NAME_REPEATS + terms(description)
        text = head + terms(body)
        slot = self._slots.take(key)
        self._name.put(slot, named)
        self._head.put(slot, head)
        self._text.put(slot, text)
        self._fingerprints[key] = _fingerprint(text)
        self._plain.pop(slot, None)
        if head and general_terms().issuperset(head):
            self._plain[slot] = frozenset(head)
        if slot == len(self._boosts):
            self._boosts.append(1)
        self.set_prior(key, prior)

    def set_meaning(self, key: str, meaning: Meaning) -> None:
        """Of the skill's `texts_to_embed`."""
        self._meanings.put(self._slots.of[key], meaning)

    def set_prior(self, key: str, prior: float) -> None:
        """Set a skill's success rate, 0 to 1. It reorders skills but never makes one fit."""
        if key in self._slots.of:
            self._boosts[self._slots.of[key]] = 1 + _PRIOR_SWING * (prior - 0.5)

    def remove(self, key: str) -> None:
        """Forget a skill, if it is here."""
        if (slot := self._slots.release(key)) is not None:
            for field in (self._name, self._head, self._text, self._meanings):
                field.remove(slot)
            del self._fingerprints[key]
            self._plain.pop(slot, None)

    def rank(
        self, query: Query, *, serve: int, index: int, min_score: float
    ) -> tuple[list[Hit], list[Hit]]:
        """The skills to serve in full and further ones to list, each best first.

        Both are empty unless some skill's fit reaches `min_score`. A skill that is far behind the
        best, or nearly a copy of a served one, is only listed. A score is the fit times the prior's
        boost, which is within a tenth of 1.
        """
        if not self._slots.of:
            return [], []
        head, text = self._head.match(query), self._text.match(query)
        fits = np.maximum.reduce(
            [
                head.scores(weights * _HEAD_WEIGHT) + text.scores(weights)
                for weights in self._readings(query, text)
            ]
        )
        fits[self._named(query)] += _NAMED_BONUS
        if query.meaning:
            fits, strict = self._with_meaning(query, fits)
            if strict.max() < min_score:
                return [], []
        best = fits.max()
        if best < min_score:
            return [], []
        scores = fits * np.frombuffer(self._boosts) * (fits >= min_score * _LISTED_SHARE)
        enough = max(min_score, best * _RUNNER_UP_SHARE)
        served: list[Hit] = []
        listed: list[Hit] = []
        # The spare candidates stand in for near-duplicates.
        for hit in self._slots.best(scores, 4 * serve + index):
            wanted = len(served) < serve and fits[self._slots.of[hit.key]] >= enough
            (served if wanted and not self._repeats(hit, served) else listed).append(hit)
        return served, listed[:index]

    def explain(self, query: Query, key: str) -> dict[str, float]:
        """Each matching term's part in the skill's score. Empty for an unknown key."""
        if key not in self._slots.of:
            return {}
        slot = self._slots.of[key]
        head, text = self._head.match(query), self._text.match(query)
        by_reading = [
            head.contributions(weights * _HEAD_WEIGHT, slot) + text.contributions(weights, slot)
            for weights in self._readings(query, text)
        ]
        parts = max(by_reading, key=np.sum)
        if slot in self._named(query):
            parts += _NAMED_BONUS / len(parts)
        by_words = np.full(len(self._slots.keys), parts.sum())
        by_meaning = (self._with_meaning(query, by_words)[0] - by_words).item(slot)
        return explanation(query, parts * self._boosts[slot], by_meaning * self._boosts[slot])

    def _with_meaning(self, query: Query, fits: Floats) -> tuple[Floats, Floats]:
        """The fits that rank the skills, and the stricter ones that say whether any is served."""
        signed = self._meanings.closeness(query, len(fits))
        closeness = signed.clip(0)
        alone = closeness * (_MEANING_ALONE / self._crowding())
        ranking = np.maximum(fits + _MEANING_WEIGHT * closeness, alone)
        # About the largest of so many normal draws: how near the nearest skill comes by chance.
        chance = _CHANCE_SPREAD * math.sqrt(2 * math.log(max(len(self._slots.of), _CROWD)))
        assent = _MEANING_VOTE * (closeness - chance) * (signed != 0)
        if query.is_keywords:  # It may be a name or an error code that the model has never seen.
            assent = assent.clip(0)
        return ranking, np.minimum(ranking, np.maximum(fits + assent, alone))

    def _crowding(self) -> float:
        return math.pow(min(len(self._slots.of), _CROWD), _CROWD_EXPONENT)

    def _readings(self, query: Query, text: Matches) -> Floats:
        """The weight of each term in each reading of the query."""
        scale = _SCALE / self._crowding()
        length = query.readings @ text.rarity + _QUERY_PADDING
        weights: Floats = query.readings * (scale / np.sqrt(length))[:, None]
        return weights

    def _named(self, query: Query) -> list[int]:
        """The slots of the skills whose name holds the whole query, and of the plain ones whose
        whole name and description the request holds."""
        slots = []
        if self._plain:
            request = query.readings[1:] if len(query.readings) > 1 else query.readings
            said = set(compress(query.terms, request.sum(axis=0).tolist()))
            slots += [slot for slot, head in self._plain.items() if head <= said]
        if query.is_keywords:
            held = np.bincount(self._name.match(query).slots)
            slots += np.flatnonzero(held == len(query.terms)).tolist()
        return slots

    def _repeats(self, hit: Hit, served: list[Hit]) -> bool:
        own = self._fingerprints[hit.key]
        return any(
            (own & other).bit_count() >= _DUPLICATE_OVERLAP * (own | other).bit_count()
            for other in (self._fingerprints[each.key] for each in served)
        )


def texts_to_embed(document: Document) -> list[str]:
    """What the skill is for, and its rules, of which an embedder reads the first few."""
    head = f"{document.name.replace('-', ' ')}: {document.description}"
    rules = "\n".join(rule.content for rule in document.rules)
    return [head, rules] if rules else [head]


def _fingerprint(words: list[str]) -> int:
    """The set of `words` as bits, so that two skills' overlap takes microseconds to find."""
    bits = np.zeros(_FINGERPRINT_BITS, np.bool_)
    bits[[crc32(word.encode()) % _FINGERPRINT_BITS for word in set(words)]] = True
    return int.from_bytes(np.packbits(bits).tobytes())
