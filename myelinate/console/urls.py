"""Every route of the console. The admin's own (add, delete, history, autocomplete) are absent."""

from django.urls import URLPattern, URLResolver, path
from django.views.generic import RedirectView

from accounts.models import Agent, ApiKey, AuditEntry, Job, Membership
from episodes.models import Episode
from governance.models import Changeset, Experiment
from memories.models import Memory
from myelinate.console import (
    access,
    account,
    agents,
    canaries,
    episodes,
    home,
    memories,
    playground,
    policy,
    privacy,
    queue,
    records,
    sign_in,
    skills,
)
from myelinate.console.site import site
from skills.models import Skill

_LISTS = {
    Changeset: queue.Queue,
    Memory: memories.Memories,
    Experiment: canaries.Canaries,
    Agent: agents.Agents,
    Skill: skills.Skills,
    Episode: episodes.Episodes,
    ApiKey: access.Keys,
    Membership: access.Members,
    AuditEntry: records.Audit,
    Job: records.Jobs,
}
PAGES = {
    "": home.home_page,
    "account/": account.account_page,
    "playground/": playground.playground_page,
    "policy/": policy.policy_page,
    "privacy/": privacy.privacy_page,
    "usage/": records.usage_page,
}
for model, listing in _LISTS.items():
    site.register(model, listing)
    PAGES |= listing(model, site).routes()

urlpatterns: list[URLPattern | URLResolver] = [
    path("", RedirectView.as_view(url="/admin/")),
    path("admin", RedirectView.as_view(url="/admin/")),
    path("admin/login/", sign_in.sign_in),
    path("admin/link/<token>/", sign_in.sign_in_by_link),
    *(path(f"admin/{route}", site.admin_view(view)) for route, view in PAGES.items()),
]
