"""Connects an agent to a Myelinate server: recall before a run, record after it."""

from myelinate_client._learners import AsyncLearner, AsyncTurn, Learner, Turn
from myelinate_client._values import Answer, MemoryKind, Outcome, Recall

__all__ = [
    "Answer",
    "AsyncLearner",
    "AsyncTurn",
    "Learner",
    "MemoryKind",
    "Outcome",
    "Recall",
    "Turn",
]
