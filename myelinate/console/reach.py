"""Which recent queries would start or stop being given a skill, if a change were applied."""

from copy import deepcopy
from dataclasses import dataclass, field

from accounts.agents import agent_state
from accounts.models import Agent
from episodes.models import Recall
from myelinate.core.config import config
from myelinate.core.fields import SHARED_AGENT
from myelinate.core.search import Query
from skills.document import Document
from skills.index import skill_index
from skills.ranking import SkillRanker
from skills.selectors import skills_named

_RECALLS_READ = 500
_MAX_QUERIES = 50
_MAX_AGENTS = 3


@dataclass
class Reach:
    checked: int = 0
    kept: int = 0
    starts: list[str] = field(default_factory=list)
    stops: list[str] = field(default_factory=list)


def reach_of(owner: str, proposed: Document) -> Reach:
    reach, name = Reach(), proposed.name
    for agent_id, texts in _recent_queries(owner).items():
        current = skills_named(agent_id, [name]).get(name)
        if owner == SHARED_AGENT and current and current.agent_id != owner:
            continue  # This agent has a skill of its own by that name.
        with skill_index(agent_state(agent_id)) as index:
            ranker = deepcopy(index.ranker)
        queries = [Query(text) for text in texts]
        before = [_is_served(ranker, query, name) for query in queries]
        ranker.put(
            name,
            name=name,
            description=proposed.description,
            body="\n".join(proposed.injected_texts()),
            prior=current.prior if current else 0.5,
        )
        for text, query, was_served in zip(texts, queries, before, strict=True):
            reach.checked += 1
            if _is_served(ranker, query, name) == was_served:
                reach.kept += was_served
            else:
                (reach.stops if was_served else reach.starts).append(text)
    return reach


def _recent_queries(owner: str) -> dict[str, list[str]]:
    agents = [owner]
    if owner == SHARED_AGENT:
        busiest = Agent.objects.exclude(agent_id=SHARED_AGENT).order_by("-episodes_recorded")
        agents = list(busiest.values_list("agent_id", flat=True)[:_MAX_AGENTS])
    queries = {}
    for agent_id in agents:
        rows = Recall.objects.filter(agent_id=agent_id).exclude(query="").order_by("-created_at")
        texts = dict.fromkeys(rows.values_list("query", flat=True)[:_RECALLS_READ])
        queries[agent_id] = list(texts)[: _MAX_QUERIES // len(agents)]
    return queries


def _is_served(ranker: SkillRanker, query: Query, name: str) -> bool:
    settings = config()
    served, _ = ranker.rank(
        query,
        serve=settings.recall_max_skills,
        index=settings.skill_index_size,
        min_score=settings.recall_min_score,
    )
    return any(hit.key == name for hit in served)
