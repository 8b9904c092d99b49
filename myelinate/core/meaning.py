"""Turns texts into meanings, whose closeness has about the same scale whatever the model.

Much of a model's vector is a direction that all texts share: unrelated sentences have a cosine of
0.04 under MiniLM and 0.74 under E5. That direction is found from a few samples, and taken out.
"""

import re
from collections.abc import Sequence

import numpy as np

from myelinate.core.embedders import Embedder, EmbeddingFailed, Refused
from myelinate.core.ids import digest
from myelinate.core.redaction import redact
from myelinate.core.search import Meaning, Vector

_PATIENT_SECONDS = 30
_LONG_QUERY = 1000
_DIGIT = re.compile("[0-9]")
# What is left of a vector that was nearly all the shared direction is noise, and stays small.
_LEAST_LENGTH = 0.1
_SAMPLES = """\
Rotate the expired TLS certificate on the load balancer before Friday.
Draft a polite reply to a customer whose parcel arrived damaged.
Why does this SQL query scan the whole table when the column has an index?
She is allergic to peanuts and avoids most Thai restaurants.
Summarise the indemnity clause of the supplier contract in plain language.
Plan a three-day walking tour of Lisbon for a family with small children.
Reconcile last quarter's invoices against the bank statement.
Train an image classifier on a small data set without overfitting.
The dropdown menu is hidden behind the header on narrow screens.
He has played the cello in an amateur orchestra since university.
Write a job advertisement for a night-shift warehouse supervisor.
Estimate the heat loss through a double-glazed window in winter.
Resolve the merge conflict and rebase the feature branch.
Prepare a lesson on fractions for nine-year-olds.
Which dose of ibuprofen is safe for a patient with kidney disease?
Compare the click rates of our two spring newsletters.
Prune apple trees in late winter, while they are dormant.
Translate the assembly instructions of a bookshelf into Japanese.
Move the weekly team meeting to Tuesday morning and tell everyone.
Find the memory leak in the video game's rendering loop.
Explain how inflation affects the price of government bonds.
The goalkeeper was sent off in the second half of the cup final.
Design a logo and a colour palette for a neighbourhood bakery.
List the main causes of the fall of the Roman Empire.
""".splitlines()


class ModelChanged(EmbeddingFailed):
    """The endpoint's vectors have another length than they had."""


class Space:
    """One model's meanings. Everything here may raise EmbeddingFailed. Thread-safe."""

    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        samples = _unit(embedder.embed(_SAMPLES, _PATIENT_SECONDS))
        self._shared = _unit(samples.mean(axis=0))
        self.dimensions = len(self._shared)
        self.id = digest(embedder.identity, str(self.dimensions), *_SAMPLES)

    def check(self, seconds: float) -> None:
        self._embed(_SAMPLES[:1], seconds)

    def of_query(self, text: str, seconds: float) -> Meaning:
        if len(text) > _LONG_QUERY:
            # The request stands before or after what was pasted with it. Redaction comes first,
            # since it would not know a secret that has lost some of its lines.
            lines = [line for line in redact(text).splitlines() if _is_prose(line)]
            text = "\n".join(lines[:2] + lines[2:][-1:]) or text
        return Meaning(self.id, self._embed([text], seconds)[0])

    def of_items(self, items: Sequence[Sequence[str]]) -> list[Meaning]:
        """Each item is a few texts, which count alike. One that is refused means nothing."""
        try:
            vectors = self._embed([text for item in items for text in item], _PATIENT_SECONDS)
        except Refused:
            self.check(_PATIENT_SECONDS)  # Or an endpoint that refuses all would blank the library.
            if len(items) > 1:
                return [self.of_items([item])[0] for item in items]
            return [Meaning(self.id, self._shared * 0)]
        parts = np.split(vectors, np.cumsum([len(item) for item in items])[:-1])
        return [Meaning(self.id, _unit(part.sum(axis=0), _LEAST_LENGTH)) for part in parts]

    def _embed(self, texts: Sequence[str], seconds: float) -> Vector:
        vectors = _unit(self._embedder.embed(texts, seconds))
        if vectors.shape[1] != self.dimensions:
            raise ModelChanged("the endpoint now serves another model")
        return _unit(vectors - np.outer(vectors @ self._shared, self._shared), _LEAST_LENGTH)


def _is_prose(line: str) -> bool:
    """False of a blank line, and of a log's or a table's, which is full of numbers."""
    return 10 * len(_DIGIT.findall(line)) < len(line.strip())


def _unit(vectors: Vector, least: float = 1e-12) -> Vector:
    scaled: Vector = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), least)
    return scaled
