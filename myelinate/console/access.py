"""Who may come in: API keys and members."""

from datetime import timedelta
from typing import Annotated

from django.contrib import messages
from django.utils import timezone
from pydantic import Field

from accounts.api.admin_routes import NewKey
from accounts.keys import apikey_create, apikey_revoke
from accounts.members import member_add, member_link, member_remove, member_scopes_set
from accounts.models import ApiKey, Membership
from accounts.tenancy import find
from accounts.users import LINK_LIFETIME
from myelinate.console.episodes import retraction_run
from myelinate.console.lists import Listing
from myelinate.console.pages import Context, base_url, fields_read, page, typed_text
from myelinate.console.site import Request
from myelinate.core.errors import NotFound
from myelinate.core.fields import Input

KEYS = "/admin/accounts/apikey/"
MEMBERS = "/admin/accounts/membership/"

_SCOPES = {
    "learn": "Recall, record and read skills: what an agent needs.",
    "review": "Decide on changes, write skills and read runs.",
    "admin": "Keys, members, policy, audit, usage and erasure.",
}
_MEMBER_SCOPES = {scope: _SCOPES[scope] for scope in ("review", "admin")}


class Lifetime(Input):
    days: Annotated[int, Field(ge=1, le=36_500)] | None = None


def mint(request: Request) -> Context:
    days = fields_read(Lifetime, request.POST).days
    wanted = fields_read(
        NewKey,
        request.POST,
        scopes=request.POST.getlist("scopes"),
        agent_ids=request.POST.get("agent_ids", "").replace(",", " ").split() or None,
        expires_at=timezone.now() + timedelta(days) if days else None,
    )
    key, token = apikey_create(**wanted.model_dump(), actor=request.actor)
    # In this answer alone: a message or a redirect would put the key in the session's row.
    return {"key": key, "token": token, "base_url": base_url(request)}


@page("key_new", scope="admin", actions=[mint])
def new_key_page(request: Request) -> Context:
    chosen = request.POST.getlist("scopes") or ["learn"]
    return {"title": "New API key", "scopes": _SCOPES, "chosen": chosen}


def revoke(request: Request, id: str) -> str:
    apikey_revoke(key_id=id, actor=request.actor)
    messages.success(request, "The key is revoked, as of its next request.")
    return KEYS


def retract_run(request: Request, id: str) -> Context:
    request.actor.require("review")
    return retraction_run(request, key_id=id)


@page("key", scope="admin", actions=[revoke, retract_run])
def key_page(request: Request, id: str) -> Context:
    key = find(ApiKey.objects, id)
    return {"title": key.name, "row": key, "now": timezone.now()}


class Keys(Listing):
    scope, title = "admin", "API keys"
    change_list_template = "console/keys.html"
    pages = {"new/": new_key_page, "<id>/": key_page}
    ordering = ["-created_at"]
    search_fields = ["name", "id"]

    def list_context(self, request: Request, rows: list[ApiKey]) -> Context:
        return {"now": timezone.now()}


def _link(request: Request, username: str) -> Context:
    address = member_link(username=username, base_url=base_url(request), actor=request.actor)
    return {"link": address, "link_for": username, "link_minutes": LINK_LIFETIME.seconds // 60}


def add(request: Request) -> Context:
    username = typed_text(request.POST.get("username", "")).strip()
    user = member_add(username=username, scopes=request.POST.getlist("scopes"), actor=request.actor)
    return _link(request, user.username)


@page("member_new", scope="admin", actions=[add])
def new_member_page(request: Request) -> Context:
    chosen = request.POST.getlist("scopes") or ["review"]
    return {"title": "New member", "scopes": _MEMBER_SCOPES, "chosen": chosen}


def _member(id: str) -> Membership:
    if not (id.isascii() and id.isdigit() and len(id) < 19):
        raise NotFound(id)
    return find(Membership.objects.select_related("user"), id)


def set_scopes(request: Request, id: str) -> str:
    username, scopes = _member(id).user.username, request.POST.getlist("scopes")
    member_scopes_set(username=username, scopes=scopes, actor=request.actor)
    messages.success(request, f"The scopes of {username} are saved.")
    return MEMBERS


def link(request: Request, id: str) -> Context:
    return _link(request, _member(id).user.username)


def remove(request: Request, id: str) -> str:
    username = _member(id).user.username
    member_remove(username=username, actor=request.actor)
    messages.success(request, f"{username} is no longer a member.")
    return MEMBERS


@page("member", scope="admin", actions=[set_scopes, link, remove])
def member_page(request: Request, id: str) -> Context:
    member = _member(id)
    return {"title": member.user.username, "scopes": _MEMBER_SCOPES, "chosen": member.scopes}


class Members(Listing):
    scope, title = "admin", "Members"
    change_list_template = "console/members.html"
    pages = {"new/": new_member_page, "<id>/": member_page}
    ordering = ["user__username"]
    list_select_related = ["user"]
    search_fields = ["user__username"]
