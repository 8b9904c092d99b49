"""Answers a question from an agent's skills and memories, and says which it used."""

from typing import Any

from accounts.jobs import Postponed
from accounts.usage import model_ask
from episodes.inputs import RecallRequest
from episodes.recall import recall_preview
from myelinate.core.config import config
from myelinate.core.errors import Refusal
from myelinate.core.fields import Scope
from myelinate.core.llm import ModelFailed
from myelinate.core.llm_answers import DATA_ONLY, Shape, as_prompt
from myelinate.core.masking import masked

NOTHING_KNOWN = "Nothing that this agent has learned bears on that question."

_WAIT_SECONDS = 30
_MEMORIES = 20

SYSTEM = f"""\
You answer a question from what an AI agent has learned: its skills and its memories. {DATA_ONLY}

Use only the evidence given, and answer briefly, in the language of the question. If the evidence \
does not settle the question, say so. In `evidence`, list the ids of the items that you relied on.
"""


class ModelUnavailable(Refusal):
    status = 503
    retry_after = 30


class BudgetSpent(Refusal):
    status = 429
    retry_after = 3600


class Reply(Shape):
    answer: str
    evidence: list[str]


def ask(*, agent_id: str, user_id: str, question: str) -> dict[str, Any]:
    """Stores nothing. Raises ModelUnavailable or BudgetSpent, but only if there is evidence."""
    found = recall_preview(
        RecallRequest(
            scope=Scope(agent_id=agent_id, user_id=user_id),
            query=question,
            max_memories=_MEMORIES,
            include_profile=False,
        )
    )
    evidence = {
        skill["id"]: {"skill": skill["name"], "rules": [b["content"] for b in skill["bullets"]]}
        for skill in found["skills"]
    } | {
        memory["id"]: {memory["kind"]: memory["content"], "since": memory["valid_from"][:10]}
        for memory in found["memories"]
    }
    if not evidence:
        return {"answer": NOTHING_KNOWN, "evidence": []}
    if not config().has_model:
        raise ModelUnavailable("ask needs a model provider; recall gives the same evidence")
    try:
        reply = model_ask(
            purpose="ask",
            agent_id=agent_id,
            system=SYSTEM,
            prompt=as_prompt(evidence=evidence, question=masked(question)),
            schema=Reply,
            seconds=_WAIT_SECONDS,
        )
    except Postponed as pause:
        raise BudgetSpent(str(pause)) from None
    except ModelFailed:
        raise ModelUnavailable("the model gave no usable answer") from None
    used = [id for id in dict.fromkeys(reply.evidence) if id in evidence]
    return {"answer": reply.answer, "evidence": used}
