"""OIDC tokens on the API."""

import time
from concurrent.futures import ThreadPoolExecutor

import jwt
import pytest
from django.test import Client

from accounts import oidc
from accounts.keys import authenticate
from myelinate.core.errors import Refusal
from tests.access.provider import AUDIENCE
from tests.support.server import wait_until


def call(token, path="/v1/skills", **headers):
    return Client().get(path, headers={"Authorization": f"Bearer {token}", **headers})


def actor_of(token):
    return authenticate(authorization=f"Bearer {token}", tenant="")


def status_of(token):
    try:
        return actor_of(token) and 200
    except Refusal as refusal:
        return refusal.status


AUTH0_TENANT = "https://learner.example.com/tenant"
SHAPES = {
    "Entra ID, delegated": ("tid", {"scp": "learn review User.Read", "ver": "2.0"}),
    "Entra ID, app roles": ("tid", {"roles": ["learn", "review"], "idtyp": "app"}),
    "Okta": ("tenant", {"scp": ["openid", "myelinate.learn", "myelinate.review"]}),
    "Auth0": (
        AUTH0_TENANT,
        {"aud": [AUDIENCE, "userinfo"], "scope": "openid learn", "permissions": ["review"]},
    ),
    "Keycloak": (
        "tenant",
        {
            "aud": ["account", AUDIENCE],
            "scope": "profile myelinate.learn",
            "realm_access": {"roles": ["offline_access", "review"]},
            "resource_access": {"myelinate": {"roles": ["admin"]}},
        },
    ),
    "odd values": (
        "tid",
        {"scp": 7, "roles": [{}, None, "learn", "Admin"], "scope": "review", "realm_access": []},
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_tenant_and_scopes_come_from_the_claims(shape, provider, configure):
    claim, claims = SHAPES[shape]
    configure(oidc_tenant_claim=claim)
    actor = actor_of(provider.token(sub="auth0|42", **claims, **{claim: "blue"}))
    assert (actor.name, actor.tenant, actor.scopes) == (
        "oidc:auth0|42",
        "blue",
        ["learn", "review"],
    )


def test_a_token_acts_in_its_own_tenant_under_its_own_name(provider, admin, outsider):
    headers = {"Authorization": f"Bearer {provider.token(scp='admin')}", "X-Tenant-Id": "rival"}
    Client().post("/v1/admin/api-keys", {"name": "ci"}, "application/json", headers=headers)
    assert admin.get("/v1/admin/audit")[0]["actor"] == "oidc:ada"
    assert len(outsider.get("/v1/admin/api-keys")) == 1
    assert call(provider.token(scp="admin")).json() == {"detail": "missing scope: learn"}


@pytest.mark.parametrize(("key", "name"), [("rsa", "RS256"), ("rsa", "PS256"), ("ec", "ES256")])
def test_each_algorithm_is_accepted(key, name, provider):
    assert call(provider.token(key=key, algorithm=name, scp="learn")).status_code == 200


@pytest.mark.parametrize(
    "fault",
    [
        {"exp": None},
        {"exp": "soon"},
        {"iss": None},
        {"iss": "https://other.example.com"},
        {"sub": None},
        {"sub": ""},
        {"sub": 7},
        {"sub": "a\0b"},
        {"sub": "a\ud83d"},
        {"sub": "a" * 600},
        {"aud": None},
        {"aud": "account"},
        {"aud": AUDIENCE + "2"},
        {"nbf": 2**40},
        {"algorithm": "RS512"},
        {"key": "rsa-unpublished"},
        {"key": "rsa-unpublished", "headers": {"kid": "rsa"}},
        {"headers": {"kid": "ec"}},
        {"headers": {}},
    ],
    ids=lambda fault: ascii(fault)[:50],
)
def test_a_faulty_token_is_refused(fault, provider):
    reply = call(provider.token(scp="learn", **fault))
    assert (reply.status_code, reply["WWW-Authenticate"]) == (401, "Bearer")


def test_the_issuer_must_match_exactly(provider):
    assert status_of(provider.token(iss=provider.url + "/")) == 401
    assert status_of(provider.token(iss=provider.url[:-1])) == 401


def test_a_fast_clock_is_forgiven_but_expiry_is_not(provider):
    now = int(time.time())
    assert status_of(provider.token(iat=now + 20, nbf=now + 20)) == 200
    assert status_of(provider.token(exp=now - 1)) == 401


def test_what_is_not_signed_by_a_public_key_costs_no_fetch(provider):
    claims = jwt.decode(provider.token(scp="learn"), options={"verify_signature": False})
    hmac = jwt.encode(claims, jwt.Key.load("s" * 32, "HS256"), "HS256", {"kid": "rsa"})
    nested = jwt.utils.base64url_encode(b"[" * 5000).decode() + ".e30.e30"
    for token in (hmac, jwt.encode(claims, None, "none"), nested, "a.b", "a.b.c", "é.é.é", "..."):
        assert call(token).status_code == 401
    assert provider.paths == []


@pytest.mark.parametrize("tenant", [None, "", ["acme", "rival"], True, "a\0", "\ud83d", "a" * 200])
def test_a_missing_or_bad_tenant_claim_is_named(tenant, provider):
    reply = call(provider.token(scp="learn", tid=tenant))
    assert reply.status_code == 403
    assert "tid" in reply.json()["detail"]


def test_a_numeric_tenant_is_its_digits(provider):
    assert actor_of(provider.token(tid=17)).tenant == "17"


def test_a_lone_key_need_not_be_named(provider):
    provider.published = ["rsa"]
    assert status_of(provider.token(headers={})) == 200


def test_dev_may_leave_out_issuer_and_audience(provider, configure):
    configure(env="dev", oidc_issuer=None, oidc_audience=None)
    assert status_of(provider.token(iss="anyone")) == 200
    assert status_of(provider.token(key="rsa-unpublished")) == 401


def test_keys_are_fetched_once_however_many_unknown_ones_are_tried(provider):
    for n in range(20):
        assert status_of(provider.token()) == 200
        assert status_of(provider.token(headers={"kid": f"guess-{n}"})) == 401
    assert provider.paths == ["/keys"]


def test_a_new_key_is_picked_up_and_a_withdrawn_one_dropped(provider, monkeypatch):
    monkeypatch.setattr(oidc, "COOLDOWN_SECONDS", 0)
    assert status_of(provider.token()) == 200
    provider.published = ["rsa", "ec-next"]
    assert status_of(provider.token(key="ec-next", algorithm="ES256")) == 200
    provider.published = ["ec-next"]
    monkeypatch.setattr(oidc, "REFRESH_SECONDS", 0)
    assert status_of(provider.token()) == 401


@pytest.mark.parametrize(
    "fault", [(500, b""), (200, b"<html>"), (200, b"[]"), (200, b'{"keys": []}'), (200, b"\xff")]
)
def test_an_outage_lets_nobody_in_and_ends_by_itself(fault, provider, agent, monkeypatch):
    provider.fault = fault
    token = provider.token(scp="learn")
    for _ in range(3):
        reply = call(token)
        assert (reply.status_code, reply["Retry-After"]) == (503, "5")
    assert provider.paths == ["/keys"]
    agent.get("/v1/skills")
    provider.fault = None
    monkeypatch.setattr(oidc, "COOLDOWN_SECONDS", 0)
    assert call(token).status_code == 200


def test_known_keys_outlast_an_outage_for_a_while(provider, monkeypatch):
    assert status_of(provider.token()) == 200
    provider.fault = (500, b"")
    monkeypatch.setattr(oidc, "COOLDOWN_SECONDS", 0)
    monkeypatch.setattr(oidc, "REFRESH_SECONDS", 0)
    assert status_of(provider.token()) == 200
    assert status_of(provider.token(key="rsa-unpublished", headers={"kid": "rsa"})) == 401
    monkeypatch.setattr(oidc, "TRUST_SECONDS", 0)
    assert status_of(provider.token()) == 503


def test_a_provider_that_hangs_is_asked_once_and_given_up_on(provider, monkeypatch):
    monkeypatch.setattr(oidc, "TIMEOUT_SECONDS", 0.2)
    provider.is_answering.clear()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(status_of, [provider.token()] * 12, timeout=20)) == [503] * 12
    assert provider.paths == ["/keys"]


def test_a_known_key_does_not_wait_for_a_refresh(provider, monkeypatch):
    token = provider.token()
    assert status_of(token) == 200
    monkeypatch.setattr(oidc, "COOLDOWN_SECONDS", 0)
    monkeypatch.setattr(oidc, "REFRESH_SECONDS", 0)
    provider.is_answering.clear()
    with ThreadPoolExecutor(1) as pool:
        refreshing = pool.submit(status_of, token)
        wait_until(lambda: len(provider.paths) == 2)
        assert status_of(token) == 200
        assert not refreshing.done()
        provider.is_answering.set()


def test_each_subject_has_its_own_rate_limit(provider, configure):
    configure(rate_limit_per_minute=1)
    assert 429 in [call(provider.token(scp="learn", jti=str(n))).status_code for n in range(3)]
    assert call(provider.token(scp="learn", sub="bob")).status_code == 200
