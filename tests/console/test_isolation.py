"""Every address of the console, as someone who should find nothing there."""

import re

import pytest
from django.apps import apps
from django.test import Client

from accounts.tenancy import TenantModel
from myelinate.console.urls import urlpatterns
from tests.console.scene import AGENT, addresses
from tests.console.support import QUEUE, Member

ADMIN_ONLY = re.compile(r"accounts/(?!agent)|policy/|usage/|privacy/")
OPEN_TO_MEMBERS = ("", "account/")
TRACES = re.compile(rf"{AGENT}|release-bot|kettle|gift card|u-1042|lead-of-acme|max_tokens")


def rows():
    models = [model for model in apps.get_models() if issubclass(model, TenantModel)]
    return {m: list(m.all_tenants.filter(tenant_id="acme").order_by("pk").values()) for m in models}


def buttons(page):
    return set(re.findall(r'name="do" value="(\w+)"', page)) - {"sign_out"}


def filters(page):
    """Each choice of each menu and tab."""
    yield from ({"status": tab} for tab in re.findall(r'href="\?status=(\w+)"', page))
    for name, options in re.findall(r'(?s)<select name="(\w+)"(.*?)</select>', page):
        yield from ({name: value} for value in re.findall(r'value="([^"]+)"', options))


def test_the_walk_knows_every_route(scene):
    routes = {str(pattern.pattern).removeprefix("admin/") for pattern in urlpatterns}
    assert routes - addresses(scene).keys() == {"admin", "login/", "link/<token>/"}


def test_another_tenant_finds_and_changes_nothing(owner, scene):
    rival = Member("rival", "review", "admin", tenant="rival")
    before = rows()
    for route, address in addresses(scene).items():
        own_page = owner.see(address)
        if "<id>" in route:
            assert not TRACES.search(rival.see(address, expect=404))
            for button in buttons(own_page):
                rival.do(
                    address, button, comment="x", version=1, seen=1, expect=404, scopes="admin"
                )
            continue
        for query in [{}, {"q": "e"}, *filters(own_page)]:
            # The policy page offers whichever agent the address names.
            page = rival.see(address, **query).replace(query.get("agent_id", "\0"), "")
            assert not TRACES.search(page), (address, query)
    chosen = {"action": "reject", "index": 0, "comment": "x", "_selected_action": scene.changeset}
    rival.client.post(QUEUE, chosen)
    rival.client.post(QUEUE, chosen | {"select_across": 1})
    page = rival.do(
        "/admin/playground/", "recall", query="refund", agent_id=AGENT, user_id="u-1042"
    )
    assert "would be given nothing" in page
    assert rows() == before


@pytest.mark.parametrize("scope", ["learn", "review", "admin"])
def test_a_member_reaches_only_what_their_scope_allows(owner, scene, scope):
    member = Member("limited", scope)
    before = rows()
    for route, address in addresses(scene).items():
        needed = "admin" if ADMIN_ONLY.match(route) else "review"
        if route in OPEN_TO_MEMBERS or needed == scope:
            member.see(address)
            continue
        assert not TRACES.search(member.see(address, expect=403))
        for button in {"", *buttons(owner.see(address))}:
            member.do(address, button, expect=403)
    home = member.see("/admin/")
    assert ("gift card" in home or "card&#x27;s share" in home) == (scope == "review")
    assert ("max_tokens" in home) == (scope == "admin")
    assert rows() == before


def test_a_stranger_is_sent_to_sign_in(scene):
    for address in addresses(scene).values():
        assert Client().get(address)["Location"].startswith("/admin/login/?next=")


def test_the_admins_own_routes_for_editing_do_not_exist(scene):
    root = Member("root", "review", "admin", superuser=True)
    before = rows()
    for route, address in addresses(scene).items():
        if route.endswith("<id>/"):
            for ending in ("delete/", "history/"):
                root.see(address + ending, expect=404)
            root.do(f"{address}change/", "", _save="Save", status="applied", expect=400)
    for model in apps.get_models():
        base = f"/admin/{model._meta.app_label}/{model._meta.model_name}/"
        root.see(f"{base}add/", expect=404)
        deleting = {"action": "delete_selected", "_selected_action": "1", "select_across": 1}
        root.client.post(base, deleting | {"post": "yes"})
    for address in ("autocomplete/", "search/", "r/1/1/", "governance/", "accounts/user/"):
        root.see(f"/admin/{address}", expect=404)
    assert rows() == before


def test_an_address_cannot_filter_by_a_hidden_field(owner):
    owner.see("/admin/accounts/apikey/", key_hash__startswith="a", expect=400)
    owner.see("/admin/accounts/membership/", user__password__startswith="m", expect=400)


@pytest.mark.parametrize(
    "query",
    [
        {"q": "\0"},
        {"q": "a " * 1500 + '"'},
        {"p": "9" * 30, "o": "1.-9.x", "all": "", "_popup": "1", "_facets": "", "e": "1"},
        {"p": "-1", "_to_field": "x"},
        {"agent_id": "no such agent", "status": "?"},
        {"from": "x", "to": "9" * 30, "rules": "x", "versions": "-1"},
    ],
)
def test_odd_addresses_are_never_a_server_error(owner, scene, query):
    for route, address in addresses(scene).items():
        if "<id>" not in route or route.startswith("skills/"):  # The others read no query.
            assert owner.client.get(address, query_params=query).status_code < 500
