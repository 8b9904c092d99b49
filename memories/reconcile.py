"""Decides what a new memory does to those of its own scope. It writes nothing."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Annotated, Literal

from accounts.agents import agent_state
from accounts.jobs import Postponed
from accounts.usage import model_ask
from memories.index import memory_index
from memories.models import Memory
from myelinate.core.config import config
from myelinate.core.llm import ModelFailed
from myelinate.core.llm_answers import DATA_ONLY, AnyCase, Shape, as_prompt
from myelinate.core.resemblance import overlap
from myelinate.core.search import Query
from myelinate.core.words import terms

RESEMBLES = "it resembles a memory that it may replace"

_NEIGHBOURS = 20
_SHOWN = 8
_CLOSE_OVERLAP = 0.55
_FEW_WORDS = 2
# One can like both tea and hiking, so sharing only these words is no sign of a correction.
_SAYS_LITTLE = frozenset(terms("user customer likes loves enjoys has owns knows uses wants needs"))

SYSTEM = f"""\
You keep an AI agent's memory about one user, or about its own work, consistent. You get one new \
memory and the stored memories that are most like it. {DATA_ONLY}

Choose one action:
- `nothing`: a stored memory already says it. Name that one in `targets`.
- `update`: it adds detail to one stored memory, and both are true. Name that one, and in `text` \
write one sentence or two that hold both, adding nothing of your own.
- `supersede`: it cannot be true together with stored memories, or says that they have changed. \
Name each of them.
- `add`: anything else. Two memories on one subject that can both be true are both kept.
"""


class Verdict(Shape):
    action: Annotated[Literal["add", "update", "supersede", "nothing"], AnyCase]
    targets: list[str]
    text: str = ""


@dataclass(frozen=True)
class Decision:
    action: Literal["add", "update", "supersede", "nothing"] = "add"
    targets: list[str] = field(default_factory=list)
    merged: str = ""
    doubt: str = ""
    """Why a person should confirm it."""
    generation: int = 0
    """The agent's `memories_generation` that it was made at."""


def decide(memory: Memory, *, seconds: float | None) -> Decision:
    """Call outside any transaction. An exact repeat costs no model call."""
    agent = agent_state(memory.agent_id).own
    if agent is None or not agent.memories_generation:
        return Decision()
    generation = agent.memories_generation
    with memory_index(agent, memory.user_id) as index:
        found = index.search(Query(memory.content), _NEIGHBOURS, 0)
    neighbours = {each.id: each.content for each, _ in found}
    words = _words(memory.content)
    likeness = {id: overlap(words, _words(text)) for id, text in neighbours.items()}
    is_near = max(likeness.values(), default=0) >= config().dedup_jaccard
    if is_near and config().has_model and not memory.findings and not memory.repeated():
        nearest = sorted(neighbours, key=lambda id: -likeness[id])[:_SHOWN]
        try:
            return _ask(memory, {id: neighbours[id] for id in nearest}, generation, seconds)
        except (ModelFailed, Postponed):
            pass  # Words decide instead, and in doubt a reviewer does.
    return by_words(memory.content, neighbours.items(), generation)


def by_words(content: str, others: Iterable[tuple[str, str]], generation: int = 0) -> Decision:
    words, theirs = _words(content), {id: _words(text) for id, text in others}
    close = [(overlap(words, other), id) for id, other in theirs.items() if _is_close(words, other)]
    if not close:
        return Decision(generation=generation)
    return Decision("supersede", [max(close)[1]], doubt=RESEMBLES, generation=generation)


def _words(text: str) -> frozenset[str]:
    """Not `words_of`, whose cache would keep the text after its user is erased."""
    return frozenset(terms(text))


def _is_close(first: frozenset[str], second: frozenset[str]) -> bool:
    if (first & second) <= _SAYS_LITTLE:
        return False
    differ_little = max(len(first - second), len(second - first)) <= _FEW_WORDS
    return overlap(first, second) >= (1 / 4 if differ_little else _CLOSE_OVERLAP)


def _ask(
    memory: Memory, neighbours: dict[str, str], generation: int, seconds: float | None
) -> Decision:
    ids = {f"m{number}": id for number, id in enumerate(neighbours, 1)}
    verdict = model_ask(
        purpose="dedup",
        agent_id=memory.agent_id,
        system=SYSTEM,
        prompt=as_prompt(stored={k: neighbours[id] for k, id in ids.items()}, new=memory.content),
        schema=Verdict,
        seconds=seconds,
    )
    if verdict.action == "add":
        return Decision(generation=generation)
    if not verdict.targets or not ids.keys() >= set(verdict.targets):
        raise ModelFailed("it named a memory that it was not shown")
    targets = [ids[label] for label in dict.fromkeys(verdict.targets)]
    merged = verdict.text.strip() if verdict.action == "update" else ""
    if verdict.action == "update" and not 0 < len(merged) <= Memory.MAX_CHARS:
        raise ModelFailed("its update has no usable text")
    return Decision(verdict.action, targets, merged, generation=generation)
