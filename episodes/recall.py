"""Recall: what an agent should know before a run. It calls no model."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from accounts.agents import AgentState, agent_state
from accounts.embedding import query_read
from accounts.tenancy import require_agent
from episodes.inputs import RecallRequest
from episodes.instructions import Layout, lay_out, profile_room
from episodes.models import Recall, Served
from governance.canary import canary_assign
from governance.models import Experiment
from governance.tallies import HOLDOUT, unit_key
from memories.index import Remembered, memories_recall
from myelinate.core import metrics
from myelinate.core.config import config
from myelinate.core.fields import SHARED_AGENT, iso
from myelinate.core.ids import new_id, uniform
from myelinate.core.masking import masked
from skills.index import Match, skill_index
from skills.prompt import Fitted, SkillPrompt
from skills.viewing import skills_touch

QUERY_CHARS_KEPT = 2000
OUTCOMES_TASK_CHARS = 300


@dataclass(frozen=True, slots=True)
class Found:
    """What fits a query, before chance has a say."""

    served: list[Match]
    listed: list[Match]
    memories: list[tuple[Remembered, float]]
    profile: str


@dataclass(frozen=True, slots=True)
class Offer:
    """A skill as it is to be served: in a canary, one of its arms."""

    match: Match
    prompt: SkillPrompt
    description: str
    arm: str | None = None


def recall(request: RecallRequest) -> dict[str, Any]:
    """Answer, and note what was served so that the run can be credited."""
    state = _state(request)
    found = _find(request, state)
    log = Recall(
        id=new_id("rec"),
        agent_id=state.agent_id,
        user_id=request.scope.user_id,
        session_id=request.session_id,
        query=masked(request.query)[: _query_chars_kept()],
    )
    if request.as_of is None:
        log.holdout_rate = state.policy.holdout_rate
        draw = uniform(log.tenant_id, log.agent_id, log.session_id or log.id)
        log.holdout = draw < log.holdout_rate
    given = [m for m in found.served if not log.holdout or m.prepared.skill.locked]
    offers = {m.prepared.skill.name: _offer(m, log) for m in given}
    listed = [m for m in found.listed if not log.holdout or m.prepared.skill.locked]
    layout = _lay_out(request, found, offers, listed)
    log.served = [_served(offers[name], fit) for name, fit in layout.skills.items()]
    if log.holdout:
        log.served += _withheld(request, found)
    log.save()
    skills_touch(match.prepared.skill for match in found.served)
    metrics.recalls.inc()
    metrics.recall_skills.observe(len(layout.skills))
    return {"recall_id": log.id, **_answer(found, offers, layout), "holdout": log.holdout}


def recall_preview(request: RecallRequest) -> dict[str, Any]:
    """What a recall outside any holdout or canary gives. It writes nothing."""
    found = _find(request, _state(request))
    offers = _plain_offers(found)
    return _answer(found, offers, _lay_out(request, found, offers, found.listed))


def _state(request: RecallRequest) -> AgentState:
    require_agent(request.scope.agent_id)
    return agent_state(request.scope.agent_id)


def _query_chars_kept() -> int:
    return QUERY_CHARS_KEPT if config().capture_mode == "full" else OUTCOMES_TASK_CHARS


def _find(request: RecallRequest, state: AgentState) -> Found:
    query, settings = query_read(request.query, state), config()
    serve = settings.recall_max_skills if request.max_skills is None else request.max_skills
    limit = settings.recall_max_memories if request.max_memories is None else request.max_memories
    with skill_index(state, as_of=request.as_of, query=query) as index:
        served, listed = index.search(query, serve=serve)
    profile, memories = memories_recall(
        state.own,
        user_id=request.scope.user_id,
        query=query,
        limit=limit,
        profile_chars=profile_room(request.max_chars) if request.include_profile else 0,
        as_of=request.as_of,
    )
    return Found(served, listed, memories, profile)


def _plain_offers(found: Found) -> dict[str, Offer]:
    return {match.prepared.skill.name: _incumbent(match) for match in found.served}


def _incumbent(match: Match, arm: str | None = None) -> Offer:
    return Offer(match, match.prepared.prompt, match.prepared.skill.description, arm)


def _offer(match: Match, log: Recall) -> Offer:
    experiment_id = match.prepared.skill.experiment_id
    if not experiment_id:
        return _incumbent(match)
    unit = unit_key(session_id=log.session_id, user_id=log.user_id)
    arm = canary_assign(experiment_id, unit=unit, recall_id=log.id)
    if arm != "candidate":
        return _incumbent(match, arm)
    return Offer(match, *_candidate(experiment_id, config().ask_for_citations), arm)


@lru_cache(maxsize=128)
def _candidate(experiment_id: str, citations: bool) -> tuple[SkillPrompt, str]:
    document = Experiment.objects.get(pk=experiment_id).document
    return SkillPrompt(document, citations=citations), document.description


def _lay_out(
    request: RecallRequest, found: Found, offers: dict[str, Offer], listed: list[Match]
) -> Layout:
    return lay_out(
        profile=found.profile,
        skills={name: offer.prompt for name, offer in offers.items()},
        index={match.prepared.skill.name: match.prepared.summary for match in listed},
        memories=[(memory.kind, memory.content) for memory, _ in found.memories],
        max_chars=request.max_chars,
        max_rules=config().max_bullets_per_skill_injected,
        citations=config().ask_for_citations,
    )


def _withheld(request: RecallRequest, found: Found) -> list[Served]:
    """The skills that the same recall would have served outside the holdout."""
    offers = _plain_offers(found)
    would_fit = _lay_out(request, found, offers, found.listed).skills
    return [
        _served(_incumbent(offers[name].match, HOLDOUT), None)
        for name in would_fit
        if not offers[name].match.prepared.skill.locked
    ]


def _served(offer: Offer, fit: Fitted | None) -> Served:
    skill = offer.match.prepared.skill
    entry = Served(
        skill_id=skill.id,
        name=skill.name,
        version=skill.version,
        arm=offer.arm,
        exp=skill.experiment_id if offer.arm not in (None, HOLDOUT) else None,
        rules=" ".join([rule.id for rule in fit.rules]) if fit else "",
    )
    if skill.agent_id == SHARED_AGENT:
        entry["shared"] = True
    if skill.locked:
        entry["locked"] = True
    if skill.guarded_since is not None:
        entry["guarded"] = True
    return entry


def _answer(found: Found, offers: dict[str, Offer], layout: Layout) -> dict[str, Any]:
    listed = {match.prepared.skill.name: match for match in found.listed}
    return {
        "instructions": layout.text,
        "skills": [_reference(offers[name], fit) for name, fit in layout.skills.items()],
        "skill_index": [_reference(_incumbent(listed[name]), None) for name in layout.listed],
        "memories": [_memory(*found.memories[position]) for position in layout.memories],
        "profile": found.profile if layout.has_profile else None,
    }


def _reference(offer: Offer, fit: Fitted | None) -> dict[str, Any]:
    skill = offer.match.prepared.skill
    return {
        "id": skill.id,
        "name": skill.name,
        "description": offer.description,
        "version": skill.version,
        "score": round(offer.match.score, 4),
        "arm": offer.arm,
        "bullets": fit
        and [{"id": r.id, "section": r.section, "content": r.content} for r in fit.rules],
    }


def _memory(memory: Remembered, score: float) -> dict[str, Any]:
    return {
        "id": memory.id,
        "kind": memory.kind,
        "content": memory.content,
        "score": round(score, 4),
        "valid_from": iso(memory.valid_from),
    }
