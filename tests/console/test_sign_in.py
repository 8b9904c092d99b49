import re

import pytest
from django.test import Client

from accounts.installation import installation_register
from accounts.models import Installation, Membership, User
from tests.console.support import QUEUE, Member, link_for

PASSWORD = "correct horse battery"
MEMBERS = "/admin/accounts/membership/"

pytestmark = pytest.mark.django_db


def sign_in(name="ada", password=PASSWORD, **query):
    return Client().post(
        "/admin/login/", {"username": name, "password": password}, query_params=query
    )


def page_of(username):
    return f"{MEMBERS}{Membership.all_tenants.get(user__username=username, tenant_id='acme').pk}/"


def link_in(page):
    return re.search(r"/admin/link/[\w-]+/", page)[0]


def test_a_link_signs_in_once_and_lands_on_home():
    link = link_for("ada", "review")
    assert Client().head(link).status_code == 405
    assert b"Connect your first agent" in Client().get(link, follow=True).content
    assert Client().get(link).status_code == 403
    assert Client().get("/")["Location"] == "/admin/"


def test_a_password_signs_in_and_leads_only_into_the_console():
    link_for("ada", "review", password=PASSWORD)
    assert sign_in(password="wrong").status_code == sign_in(name="a\0").status_code == 403
    assert sign_in(next=QUEUE)["Location"] == QUEUE
    assert sign_in(next="//example.org/admin/")["Location"] == "/admin/"


def test_guessing_is_limited_even_with_the_right_password():
    link_for("ada", "review", password=PASSWORD)
    # The minute may turn once among the attempts.
    assert any(
        sign_in(password="wrong").status_code == 429 == sign_in().status_code for _ in range(25)
    )


def test_a_replica_with_another_secret_key_refuses_and_spares_the_link():
    link = link_for("ada", "review", password=PASSWORD)
    installation_register()
    Installation.objects.update(secret_key_fingerprint="other")
    for response in (sign_in(), Client().get(link)):
        assert response.status_code == 403 and b"secret key" in response.content
    Installation.objects.all().delete()
    assert Client().get(link).status_code == 302


def test_posts_need_the_csrf_token(member):
    strict = Client(enforce_csrf_checks=True)
    strict.cookies = member.client.cookies
    assert strict.post("/admin/account/", {"do": "sign_out"}).status_code == 403
    assert strict.post("/admin/login/").status_code == 403
    member.do("/admin/account/", "sign_out")
    member.see("/admin/", expect=302)


def test_only_console_pages_pay_for_the_console(member, agent):
    assert "default-src 'none'" in member.client.get("/admin/")["Content-Security-Policy"]
    response = agent.request("GET", "/v1/skills")
    assert "Content-Security-Policy" not in response
    assert not hasattr(response.wsgi_request, "session")
    assert "--surface" in member.see("/static/console/base.css")


def test_a_member_switches_between_their_tenants_and_a_superuser_between_all(member, outsider):
    member.do("/admin/account/", "switch", tenant="rival", expect=403)
    link_for("ada", "admin", tenant="second")
    assert "<small>second</small>" in member.do("/admin/account/", "switch", tenant="second")
    member.see(QUEUE, expect=403)
    root = Member("root", "review", superuser=True)
    assert "<small>rival</small>" in root.do("/admin/account/", "switch", tenant="rival")


def test_an_admin_adds_rescopes_and_removes_a_member(owner):
    newcomer = Client()
    newcomer.get(link_in(owner.do(f"{MEMBERS}new/", "add", username="bo", scopes="review")))
    passwords = {"new_password1": PASSWORD, "new_password2": PASSWORD}
    newcomer.post("/admin/account/", {"do": "set_password", **passwords})
    assert sign_in("bo").status_code == 302
    assert newcomer.post("/admin/account/", {"do": "set_password", **passwords}).status_code == 400

    owner.do(page_of("bo"), "set_scopes", scopes="admin")
    assert newcomer.get(QUEUE).status_code == 403
    owner.do(page_of("bo"), "remove")
    assert newcomer.get("/admin/").status_code == 302
    assert not User.objects.filter(username="bo").exists()
    owner.do(f"{MEMBERS}new/", "add", username="not a name", scopes="review", expect=422)


def test_an_admin_gets_no_hold_on_a_user_who_reaches_further(owner):
    link_for("theirs", "admin", tenant="rival")
    owner.do(f"{MEMBERS}new/", "add", username="theirs", scopes="review", expect=409)
    link_for("theirs", "review")
    link_for("chief", "review", superuser=True)
    provided = User.objects.create(username="oidc:42")
    Membership.all_tenants.bulk_create([Membership(tenant_id="acme", user=provided, scopes=[])])
    for name in ("theirs", "chief", "oidc:42"):
        assert "/admin/link/" not in owner.do(page_of(name), "link", expect=403)
        owner.do(page_of(name), "remove")
    assert Membership.all_tenants.get(user__username="theirs").tenant_id == "rival"


def test_an_admin_cannot_lock_themselves_out(owner):
    owner.do(page_of("root"), "remove", expect=409)
    owner.do(page_of("root"), "set_scopes", scopes="review", expect=409)
