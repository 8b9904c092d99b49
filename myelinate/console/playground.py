"""What an agent would be given for a task, and why. It writes nothing."""

import re

from accounts.agents import agent_state
from accounts.embedding import query_read
from episodes.inputs import RecallRequest
from episodes.recall import recall_preview
from memories.index import memory_index
from myelinate.console.agents import BUSIEST_FIRST, agents
from myelinate.console.pages import Context, fields_read, page
from myelinate.console.site import Request
from myelinate.core.config import config
from myelinate.core.fields import Scope
from myelinate.core.words import terms
from skills.index import skill_index

_TERMS_SHOWN = 8
_WORD = re.compile(r"\b[A-Za-z][a-z]+\b")
_WORDS_READ = 500


def recall(request: Request) -> Context:
    asked = fields_read(RecallRequest, request.POST, scope=fields_read(Scope, request.POST))
    answer = recall_preview(asked)
    state = agent_state(asked.scope.agent_id)
    query = query_read(asked.query, state)
    # The rankers know stems, and people their own words.
    words = {
        term: word for word in _WORD.findall(asked.query)[:_WORDS_READ] for term in terms(word)
    }

    def strongest(parts: dict[str, float]) -> list[tuple[str, float]]:
        return [(words.get(term, term), part) for term, part in parts.items()][:_TERMS_SHOWN]

    with skill_index(state, query=query) as index:
        for skill in (*answer["skills"], *answer["skill_index"]):
            skill["terms"] = strongest(index.ranker.explain(query, skill["name"]))
    for owner in {asked.scope.user_id, ""}:
        if state.own is None:
            break
        with memory_index(state.own, owner) as memories:
            for memory in answer["memories"]:
                if parts := memories.ranker.explain(query, memory["id"]):
                    memory["terms"] = strongest(parts)
    return {"answer": answer, "posted": request.POST, "min_score": config().recall_min_score}


@page("playground", scope="review", actions=[recall])
def playground_page(request: Request) -> Context:
    names = agents().order_by(*BUSIEST_FIRST).values_list("agent_id", flat=True)
    return {"title": "Recall playground", "agent_ids": list(names) or ["default"]}
