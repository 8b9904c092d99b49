"""The agent's row: the lock that orders all of its writes, and its policy."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from pydantic import ValidationError

from accounts.actors import Actor
from accounts.audit import audit_record
from accounts.models import Agent
from accounts.prepared import prepared
from myelinate.core.config import config
from myelinate.core.errors import BadField
from myelinate.core.fields import SHARED_AGENT
from myelinate.core.policy import PRESETS, Policy, Preset


def agent_lock(agent_id: str) -> Agent:
    """Lock the agent until the transaction ends, creating its row on first use.

    Every write to an agent's skills, memories, runs or counters takes this first, so no other
    row lock can deadlock. Several agents are locked in the order of `agents_lock`.
    """
    if found := _locked(agent_id):
        return found[0]
    Agent.objects.insert([Agent(agent_id=agent_id)], if_absent=True)
    return _locked(agent_id)[0]


@prepared
def _locked(agent_id: str) -> QuerySet[Agent]:
    return Agent.objects.select_for_update().filter(agent_id=agent_id)


def agents_lock(agent_ids: Iterable[str]) -> dict[str, Agent]:
    """`*` comes last: only after locking an agent does a run learn that it used a shared skill."""
    ordered = sorted(set(agent_ids), key=lambda agent_id: (agent_id == SHARED_AGENT, agent_id))
    return {agent_id: agent_lock(agent_id) for agent_id in ordered}


@dataclass(frozen=True)
class AgentState:
    """An agent's row and the tenant's, read together. Either may not exist yet."""

    agent_id: str
    own: Agent | None
    shared: Agent | None

    @cached_property
    def policy(self) -> Policy:
        changes = _settings_of(self.shared) | _settings_of(self.own)
        return config().model_copy(update=changes) if changes else config()


def _settings_of(row: Agent | None) -> dict[str, Any]:
    return PRESETS.get(row.preset, {}) | row.overrides if row else {}


@prepared
def _own_and_shared(agent_id: str) -> QuerySet[Agent]:
    return Agent.objects.filter(agent_id__in=[agent_id, SHARED_AGENT])


def agent_state(agent_id: str) -> AgentState:
    rows = {row.agent_id: row for row in _own_and_shared(agent_id)}
    return AgentState(agent_id, own=rows.get(agent_id), shared=rows.get(SHARED_AGENT))


def policy_for(agent_id: str) -> Policy:
    """The deployment's settings, under the tenant's, under the agent's."""
    return agent_state(agent_id).policy


@transaction.atomic
def policy_set(
    *, agent_id: str, preset: Preset | None, overrides: dict[str, Any], actor: Actor
) -> None:
    """Replace what is set for an agent, or with `*` for the tenant. Raises BadField."""
    try:
        checked = Policy.model_validate(overrides).model_dump(exclude_unset=True)
    except ValidationError as error:
        first = error.errors()[0]
        raise BadField(("body", "overrides", *first["loc"]), first["msg"], first["type"]) from None
    agent = agent_lock(agent_id)
    before = {"preset": agent.preset or None, "overrides": agent.overrides}
    agent.preset, agent.overrides = preset or "", checked
    agent.save(update_fields=["preset", "overrides"])
    audit_record("policy.changed", agent_id, actor, preset=preset, overrides=checked, before=before)
