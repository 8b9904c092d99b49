"""The policy of the tenant, or of one agent."""

from typing import get_args

from django.contrib import messages

from accounts.agents import AgentState, agent_state, policy_set
from accounts.api.admin_routes import NewPolicy, PolicyOwner
from accounts.models import Agent
from myelinate.console.lists import agent_ids
from myelinate.console.pages import Context, fields_read, page, typed_text
from myelinate.console.site import Request
from myelinate.core.fields import SHARED_AGENT
from myelinate.core.policy import Policy

_PRESETS = {
    "": "Keep what is inherited.",
    "development": "Additions and edits apply by themselves, and no session is held out.",
    "production": "Additions apply by themselves. Edits and removals wait for a person.",
    "regulated": "Every change and memory waits for a person, and never for its own author.",
}
_GROUPS = {"max_": "Size limits", "canary_": "Canaries", "guard_": "Guard", "holdout_": "Measuring"}


def save(request: Request) -> None:
    typed = {name: typed_text(request.POST.get(name, "")).strip() for name in Policy.model_fields}
    overrides = {name: value for name, value in typed.items() if value}
    wanted = fields_read(NewPolicy, request.POST, overrides=overrides)
    agent_id = fields_read(PolicyOwner, request.GET).agent_id
    policy_set(agent_id=agent_id, **wanted.model_dump(), actor=request.actor)
    messages.success(request, "The policy is saved, and holds from now on.")


def _shown(value: object) -> str:
    return {"True": "on", "False": "off"}.get(str(value), str(value))


def _group(name: str) -> str:
    other = "Budget" if "budget" in name else "Approval"
    return next((group for prefix, group in _GROUPS.items() if name.startswith(prefix)), other)


@page("policy", scope="admin", actions=[save])
def policy_page(request: Request) -> Context:
    agent_id = fields_read(PolicyOwner, request.GET).agent_id
    state = agent_state(agent_id)
    own = state.own or Agent()
    above = None if agent_id == SHARED_AGENT else state.shared
    inherited = AgentState(agent_id, Agent(preset=own.preset), above).policy
    typed = request.POST or {"preset": own.preset, **own.overrides}
    settings = [
        {
            "name": name,
            "group": _group(name),
            "description": field.description,
            "choices": ("on", "off") if field.annotation is bool else get_args(field.annotation),
            "inherited": _shown(getattr(inherited, name)),
            "value": _shown(typed.get(name, "")),
        }
        for name, field in Policy.model_fields.items()
    ]
    return {
        "title": "Policy",
        "agent_id": agent_id,
        "agent_ids": dict.fromkeys([SHARED_AGENT, *agent_ids(), agent_id]),
        "presets": _PRESETS,
        "preset": typed.get("preset", ""),
        "settings": settings,
    }
