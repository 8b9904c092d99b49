from datetime import timedelta

import pytest
from django.utils import timezone

from accounts.models import ApiKey
from tests.access.routes import rows_of
from tests.support.api import TENANT, Caller
from tests.support.server import BOOTSTRAP_KEY

KEYS = "/v1/admin/api-keys"


def ask(client, authorization, path="/v1/skills", **headers):
    return client.get(path, headers={"Authorization": authorization, **headers})


def test_a_key_is_shown_once_and_stored_nowhere(admin, client):
    minted = admin.post(KEYS, {"name": "support"})
    assert (len(minted["key"]), minted["key"][:4], minted["scopes"]) == (47, "myl_", ["learn"])
    assert ask(client, f"Bearer {minted['key']}").status_code == 200
    listed = admin.get(KEYS)[0]
    assert listed == {name: minted[name] for name in minted.keys() - {"key", "note"}}
    assert minted["key"] not in str(rows_of(TENANT))
    entry = admin.get("/v1/admin/audit")[0]
    assert (entry["action"], entry["resource"]) == ("apikey.created", minted["id"])
    assert entry["actor"] == listed["created_by"] == f"key:{admin.key_id}"


def test_revoking_works_at_once_and_is_audited_once(admin, agent):
    agent.get("/v1/skills")
    for _ in range(2):
        admin.delete(f"{KEYS}/{agent.key_id}", expect=204)
    assert agent.get("/v1/skills", expect=401) == {"detail": "this key was revoked"}
    assert [entry["action"] for entry in admin.get("/v1/admin/audit")].count("apikey.revoked") == 1


def test_a_key_expires(admin, client):
    tomorrow = (timezone.now() + timedelta(days=1)).isoformat()
    key = admin.post(KEYS, {"name": "short", "expires_at": tomorrow})["key"]
    assert ask(client, f"Bearer {key}").status_code == 200
    ApiKey.all_tenants.filter(name="short").update(expires_at=timezone.now())
    assert ask(client, f"Bearer {key}").json() == {"detail": "this key has expired"}


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"scopes": ["root"]}, 400),
        ({"scopes": []}, 400),
        ({"scopes": ["admin"], "agent_ids": ["bot"]}, 400),
        ({"agent_ids": []}, 422),
        ({"agent_ids": ["*"]}, 422),
        ({"expires_at": "2001-01-01T00:00:00Z"}, 422),
        ({"name": " "}, 422),
    ],
)
def test_a_key_that_makes_no_sense_is_not_minted(fields, status, admin):
    admin.post(KEYS, {"name": "new", **fields}, expect=status)
    assert len(admin.get(KEYS)) == 1


def test_a_bound_key_reads_tenant_wide_skills_but_cannot_change_them(reviewer):
    reviewer.author("tone", "Reply to customers", "Be brief", agent_id="*")
    bound = Caller("learn", "review", agent_ids=["bot"])
    (skill,) = bound.get("/v1/skills", agent_id="bot")
    bound.post(f"/v1/skills/{skill['id']}/disable", expect=403)
    bound.post(
        "/v1/skills",
        {"agent_id": "*", "name": "tone", "description": "x", "body": "Be long"},
        expect=403,
    )


def test_a_batch_with_one_run_for_another_agent_is_refused_whole(reviewer):
    bound = Caller("learn", agent_ids=["bot"])
    runs = [{"scope": {"agent_id": name}, "task": "Reply"} for name in ("bot", "other")]
    bound.post("/v1/episodes:batch", runs, expect=403)
    assert reviewer.export("bot") == []


def test_the_bootstrap_key_acts_in_the_tenant_that_it_names(admin, client):
    bearer = f"Bearer {BOOTSTRAP_KEY}"
    reply = ask(client, bearer)
    assert reply.status_code == 400
    assert reply.json() == {"detail": "bootstrap admin key requires X-Tenant-Id"}
    assert len(ask(client, bearer, KEYS, X_Tenant_Id=TENANT).json()) == 1
    assert ask(client, bearer, KEYS, X_Tenant_Id="rival").json() == []
    for tenant in ("a" * 600, "a\0", "\xff"):
        assert ask(client, bearer, X_Tenant_Id=tenant).status_code == 400


@pytest.mark.parametrize(
    "header", ["", "Bearer", "Bearer ", "Basic {key}", "{key}", "Bearer {key}x", "Bearer é\xff\0"]
)
def test_a_bad_credential_is_challenged(header, agent, client):
    reply = ask(client, header.format(key=agent.key))
    assert (reply.status_code, reply["WWW-Authenticate"]) == (401, "Bearer")


def test_case_and_spacing_of_the_scheme_do_not_matter(agent, client):
    assert ask(client, f"bearer  {agent.key} ").status_code == 200


def test_a_credential_costs_one_query(agent, configure, django_assert_num_queries):
    configure(rate_limit_per_minute=100, ip_rate_limit_per_minute=100)
    with django_assert_num_queries(1):
        agent.get(KEYS, expect=403)
