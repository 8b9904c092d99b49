"""Single sign-on to the console."""

import base64
import hashlib
from urllib.parse import parse_qsl, urlsplit

import httpx
import pytest
from django.core.cache import cache
from django.core.exceptions import ImproperlyConfigured, ValidationError
from oidc_provider_mock import run_server_in_thread

from accounts.actors import Actor
from accounts.models import Installation, Membership, User
from accounts.users import user_grant
from myelinate.core.config import config_read
from tests.access.provider import AUDIENCE, Provider


@pytest.fixture
def provider(provider, configure):
    configure(oidc_issuer=provider.url, oidc_client_id="console", oidc_client_secret="hush")
    return provider


def begin(client, **query):
    return dict(parse_qsl(urlsplit(client.get("/oidc/authenticate/", query).url).query))


def sign_in(client, provider, next="", **claims):
    asked = begin(client, next=next)
    usual = {"aud": "console", "nonce": asked["nonce"], "roles": ["review"]}
    provider.id_token = provider.token(**usual | claims)
    return client.get("/oidc/callback/", {"code": "abc", "state": asked["state"]})


def is_signed_in(client):
    return client.get("/admin/account/").status_code == 200


def complaint(client):
    return client.get("/admin/login/").text.partition("Single sign-on failed: ")[2][:200]


def memberships():
    rows = Membership.all_tenants.order_by("id")
    return list(rows.values_list("user__username", "tenant_id", "scopes"))


def test_in_a_browser_against_a_real_provider(deployment, browser):
    with run_server_in_thread() as real:
        issuer = f"http://localhost:{real.server_port}"
        claims = {"email": "ada@example.com", "tid": "acme", "roles": ["myelinate.review"]}
        httpx.put(f"{issuer}/users/ada", json=claims, trust_env=False).raise_for_status()
        server = deployment.serve(
            oidc_issuer=issuer, oidc_client_id="console", oidc_client_secret="hush"
        )
        page = browser.new_page()
        # The provider's page links a style sheet on another host.
        page.route(lambda url: not url.startswith((issuer, server.url)), lambda sent: sent.abort())
        page.goto(f"{server.url}/admin/account/")
        page.get_by_role("link", name="Use single sign-on").click()
        page.locator("input[name=sub]").fill("ada")
        page.get_by_role("button", name="Authorize").click()
        page.wait_for_url(f"{server.url}/admin/account/")
        assert "oidc:ada to the tenant “acme”. Scopes: review." in page.inner_text("body")


def test_it_is_neither_offered_nor_served_until_configured(db, client):
    assert "/oidc/" not in client.get("/admin/login/").text
    assert client.get("/oidc/authenticate/").status_code == 404
    assert client.get("/oidc/callback/").status_code == 404


def test_a_client_id_needs_an_issuer():
    with pytest.raises(ImproperlyConfigured, match="MYELINATE_OIDC_ISSUER"):
        config_read({"MYELINATE_OIDC_CLIENT_ID": "console"})


def test_the_code_is_exchanged_with_pkce_at_the_public_address(provider, client, configure):
    configure(public_url="https://learner.example.com/")
    asked = begin(client)
    client.get("/oidc/callback/", {"code": "abc", "state": asked["state"]})
    (form,) = provider.forms
    proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
    assert asked["code_challenge"] == proof.decode().rstrip("=")
    assert asked["code_challenge_method"] == "S256"
    callback = "https://learner.example.com/oidc/callback/"
    assert asked["redirect_uri"] == form["redirect_uri"] == callback
    assert form["basic"] == "Basic " + base64.b64encode(b"console:hush").decode()


def test_a_public_client_sends_no_secret(provider, client, configure):
    configure(oidc_client_secret=None)
    sign_in(client, provider, algorithm="PS256")
    assert is_signed_in(client)
    assert provider.forms[0]["basic"] is None
    assert "client_secret" not in provider.forms[0]


@pytest.mark.parametrize(
    ("wanted", "reached"),
    [("/admin/account/", "/admin/account/"), ("//example.com/admin/", "/admin/"), ("", "/admin/")],
)
def test_it_ends_on_the_page_wanted_if_that_is_ours(wanted, reached, provider, client):
    assert sign_in(client, provider, next=wanted).url == reached


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"iss": "https://other.example.com"}, "issuer"),
        ({"aud": AUDIENCE}, "Audience"),
        ({"aud": ["console", "other"], "azp": "other"}, "another sign-in"),
        ({"nonce": "replayed"}, "another sign-in"),
        ({"nonce": None}, "another sign-in"),
        ({"exp": 1}, "expired"),
        ({"key": "rsa-unpublished", "headers": {"kid": "rsa"}}, "Signature"),
        ({"tid": None}, "no tenant claim: tid"),
        ({"roles": ["guest"]}, "none of the roles"),
    ],
)
def test_a_faulty_token_signs_nobody_in_and_says_why(fault, words, provider, client):
    sign_in(client, provider, **fault)
    assert words in complaint(client)
    assert not is_signed_in(client)
    assert not User.objects.exists()


def test_a_callback_is_good_once_and_in_its_own_browser(provider, client):
    asked = begin(client)
    provider.id_token = provider.token(aud="console", nonce=asked["nonce"], roles=["review"])
    answer = {"code": "abc", "state": asked["state"]}
    stranger = type(client)()
    begin(stranger)
    stranger.get("/oidc/callback/", answer)
    assert "another browser" in complaint(stranger)
    client.get("/oidc/callback/", answer)
    assert client.get("/oidc/callback/", answer).url == "/admin/login/"
    assert len(provider.forms) == 1
    assert is_signed_in(client)


def test_the_password_form_cannot_redeem_a_code(provider, client):
    provider.id_token = provider.token(aud="console", roles=["review"])
    client.post("/admin/login/?code=abc&state=abc", {"username": "ada", "password": "guess"})
    assert not is_signed_in(client)
    assert provider.paths == []


def test_an_error_in_a_link_neither_shows_its_words_nor_signs_out(provider, client):
    sign_in(client, provider)
    reply = client.get("/oidc/callback/", {"error": "call 555-0100"}, follow=True)
    assert "555-0100" not in reply.text
    assert is_signed_in(client)


def test_each_sign_in_replaces_tenant_and_scopes(provider, client, admin):
    sign_in(client, provider, roles=["review", "admin"], email="ada@example.com")
    assert memberships() == [("oidc:ada", "acme", ["review", "admin"])]
    assert admin.get("/v1/admin/audit")[1]["details"]["known_as"] == "ada@example.com"
    elsewhere = type(client)()
    sign_in(elsewhere, provider, tid="rival")
    assert memberships() == [("oidc:ada", "rival", ["review"])]
    assert (is_signed_in(client), is_signed_in(elsewhere)) == (False, True)
    sign_in(client, provider, roles=[])
    assert (is_signed_in(client), is_signed_in(elsewhere)) == (False, False)


def test_users_are_matched_by_issuer_and_subject_alone(provider, client, configure):
    user_grant(username="ada", scopes=["admin"], superuser=True, actor=Actor("test", "acme"))
    for subject in ("ada", "ada", "Ada", "x" * 255):
        sign_in(client, provider, sub=subject, email="ada", preferred_username="ada")
    assert User.objects.count() == 4
    successor = Provider()
    configure(oidc_issuer=successor.url)
    sign_in(client, successor, sub="ada")
    successor.stop()
    assert User.objects.filter(is_superuser=False).count() == 4


def test_only_the_provider_lets_its_users_in(provider, client):
    sign_in(client, provider)
    password = dict.fromkeys(("new_password1", "new_password2"), "quiet heron at dawn")
    client.post("/admin/account/", {"do": "set_password", **password})
    assert not User.objects.get().has_usable_password()
    with pytest.raises(ValidationError, match="valid username"):
        user_grant(username="oidc:ada", scopes=["admin"], actor=Actor("test", "acme"))


def test_a_switched_off_user_stays_out(provider, client):
    sign_in(client, provider)
    User.objects.update(is_active=False)
    sign_in(client, provider)
    assert "switched off" in complaint(client)


def test_a_replica_with_the_wrong_secret_key_refuses(provider, client):
    Installation.objects.create(secret_key_fingerprint="another")
    sign_in(client, provider)
    assert "MYELINATE_SECRET_KEY" in complaint(client)
    assert not is_signed_in(client)


@pytest.mark.parametrize("fault", [(500, b""), (200, b"<html>"), (200, b"[]")])
def test_an_outage_is_reported_at_either_step(fault, provider, client):
    asked = begin(client)
    provider.fault = fault
    client.get("/oidc/callback/", {"code": "abc", "state": asked["state"]})
    assert "no ID token" in complaint(client)
    cache.clear()
    for _ in range(3):
        client.get("/oidc/authenticate/")
        assert "cannot be reached" in complaint(client)
    assert len(provider.paths) == 3


def test_a_mistyped_issuer_is_named(provider, client, configure):
    configure(oidc_issuer=provider.url + "/")
    client.get("/oidc/authenticate/")
    assert f"must be exactly {provider.url}." in complaint(client)
