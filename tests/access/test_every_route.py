"""Who may call each route, and what the right caller gets."""

from functools import cache

import pytest
from pydantic import TypeAdapter

from accounts.actors import SCOPES
from myelinate.access.replies import REPLIES
from tests.access.routes import AGENT, OPERATIONS, SAMPLES, SECRET, rows_of, sample_of
from tests.support.api import TENANT, Caller

adapter_of = cache(TypeAdapter)


def test_no_sample_or_reply_is_missing_or_left_over():
    assert REPLIES.keys() == OPERATIONS.keys(), "see myelinate/access/replies"
    assert SAMPLES.keys() <= OPERATIONS.keys()


def test_admin_routes_and_no_others_need_the_admin_scope():
    for wanted in OPERATIONS.values():
        assert wanted.path.startswith("/v1/admin/") == (wanted.scope == "admin"), wanted.path


@pytest.mark.parametrize("route", OPERATIONS)
def test_only_the_right_caller_gets_through(route, world, outsider):
    sample, scope = sample_of(route, world), OPERATIONS[route].scope
    others = [name for name in SCOPES if name != scope]
    wrong_scopes = [Caller(*scopes) for scopes in (others[:1], others[1:], others)]
    bound_elsewhere = Caller("learn", "review", agent_ids=["another-agent"])
    before = rows_of(TENANT)

    for key in (None, "myl_" + "a" * 43):
        assert sample.send(key).status_code == 401
    for caller in wrong_scopes:
        reply = sample.send(caller.key)
        assert (reply.status_code, reply.json()) == (403, {"detail": f"missing scope: {scope}"})

    reply = sample.send(bound_elsewhere.key)
    assert reply.status_code in (403, 404) or reply.json() == []

    reply = sample.send(outsider.key, **{"X-Tenant-Id": TENANT})
    assert reply.status_code in ((404,) if sample.names_an_object else (200, 202, 404))
    seen = reply.getvalue().decode()
    ids = [str(row["id"]) for rows in before.values() for row in rows if "_" in str(row.get("id"))]
    assert reply.status_code == 404 or not any(private in seen for private in (SECRET, *ids))

    assert rows_of(TENANT) == before
    right = Caller(scope, agent_ids=None if scope == "admin" else [AGENT])
    check_against_its_schema(route, sample.send(right.key))


def check_against_its_schema(route, reply):
    promised, body = REPLIES[route], reply.getvalue()
    assert reply.status_code == promised.status, body
    if promised.shape is None:
        assert not body
    else:
        assert reply["Content-Type"].partition(";")[0] == promised.media_type
    for line in body.splitlines() if "json" in promised.media_type else ():
        # Stricter than the published schema, so that no field goes undocumented.
        adapter_of(promised.shape).validate_json(line, strict=True, extra="forbid")
