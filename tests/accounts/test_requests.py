"""How requests are read, and the shapes of refusals."""

import json

import pytest
from django.db import OperationalError
from django.test import Client
from hypothesis import given
from hypothesis import strategies as st

from accounts.api import base
from myelinate.core.errors import BadField
from myelinate.core.json_input import json_read


def problem(reply):
    return reply["detail"][0]["type"], reply["detail"][0]["loc"]


def test_a_bad_field_is_located_and_barely_echoed(agent):
    batch = [{}, {"outcome": "x" * 5000}]
    (found,) = agent.post("/v1/episodes:batch", batch, expect=422)["detail"]
    assert (found["type"], found["loc"]) == ("enum", ["body", 1, "outcome"])
    assert len(found["input"]) == 200
    assert "'failure'" in found["msg"]


def test_syntax_comes_before_credentials_and_scope_before_fields(client, admin, agent):
    def status(body, caller=None):
        headers = {"Authorization": f"Bearer {caller.key}"} if caller else {}
        return client.post("/v1/recall", body, "application/json", headers=headers).status_code

    assert [status("{"), status("{}"), status("{}", admin), status("{}", agent)] == [
        422,
        401,
        403,
        422,
    ]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("", ("missing", ["body"])),
        ('{"task": }', ("json_invalid", ["body", 9])),
        (b'{"task": "\xff"}', ("json_invalid", ["body"])),
        ('{"metadata": {"a": [NaN]}}', ("finite_number", ["body", "metadata", "a", 0])),
        ('{"metadata": {"a": 1e999}}', ("finite_number", ["body", "metadata", "a"])),
        (f'{{"duration_ms": {2**63}}}', ("less_than", ["body", "duration_ms"])),
        (f'{{"duration_ms": {"9" * 5000}}}', ("json_invalid", ["body"])),
        ('{"occurred_at": "0001-01-01T00:00:00Z"}', ("datetime_range", ["body", "occurred_at"])),
        ("[" * 50_000 + "]" * 50_000, ("json_invalid", ["body"])),
        (
            '{"scope": {"agent_id": "*"}}',
            ("string_pattern_mismatch", ["body", "scope", "agent_id"]),
        ),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_bad_body_is_refused_by_place(body, expected, agent):
    assert problem(agent.post("/v1/episodes", body, expect=422)) == expected


def test_nesting_is_kept_up_to_64_deep(reviewer):
    nested = json.loads("[" * 62 + "]" * 62)
    reviewer.record(metadata={"a": nested})
    assert reviewer.export()[0]["metadata"] == {"a": nested}
    refusal = reviewer.post("/v1/episodes", {"metadata": {"a": [nested]}}, expect=422)
    assert problem(refusal)[1][:3] == ["body", "metadata", "a"]


def test_broken_text_is_cleaned_and_kept(reviewer):
    broken, cleaned = "ab\0cd \ud83d 😀", "ab\ufffdcd \ufffd 😀"
    reviewer.record(task=broken, metadata={broken: [broken]})
    reviewer.remember(broken)
    (run,) = reviewer.export()
    assert (run["task"], run["metadata"]) == (cleaned, {cleaned: [cleaned]})
    assert reviewer.get("/v1/memories")[0]["content"] == cleaned


any_text = st.text(st.characters(exclude_categories=()) | st.sampled_from("\0\ud83d\ude00"))
any_json = st.recursive(
    st.none() | st.floats() | st.integers() | any_text,
    lambda inner: st.lists(inner) | st.dictionaries(any_text, inner),
    max_leaves=8,
)


@given(any_json)
def test_whatever_is_read_can_be_stored_and_reads_the_same_again(value):
    try:
        read = json_read(json.dumps(value))
    except BadField as refusal:
        assert refusal.kind == "finite_number"
    else:
        assert json_read(json.dumps(read, ensure_ascii=False, allow_nan=False).encode()) == read
        assert "\\u0000" not in json.dumps(read).replace("\\\\", "")


def test_what_is_accepted_is_honoured_as_sent(reviewer):
    long = "Prefers tea. " + " ".join(f"word{n}" for n in range(380))
    reviewer.remember(long)
    assert reviewer.get("/v1/memories")[0]["content"] == long
    assert len(reviewer.recall("prefers tea")["memories"]) == 1
    assert reviewer.recall("prefers tea", max_memories=0)["memories"] == []
    reviewer.author("tone", "Reply to customers", "Be brief", tags=["support"])
    assert reviewer.get("/v1/skills/tone")["tags"] == ["support"]
    blank = {"name": "tone", "description": " ", "body": "Be brief"}
    assert problem(reviewer.post("/v1/skills", blank, expect=422))[1] == ["body", "description"]


def test_metadata_is_inert(reviewer):
    reviewer.record(metadata={"verification": {"passed": True}, "outcome": "success"})
    (run,) = reviewer.export()
    assert (run["reward"], run["verification"], run["outcome"]) == (None, None, "unknown")


def test_a_skill_may_be_named_like_a_route(reviewer):
    reviewer.author("import", "Import a spreadsheet", "Check the encoding")
    assert reviewer.get("/v1/skills/import")["name"] == "import"


def test_a_wrong_path_or_method_is_answered_in_json(agent):
    assert agent.get("/v1/nothing", expect=404) == {"detail": "Not Found"}
    assert agent.get("/v1/skills/skl_unknown", expect=404) == {"detail": "skl_unknown"}
    reply = agent.request("PATCH", "/v1/memories")
    assert (reply.status_code, reply["Allow"]) == (405, "POST, GET")
    assert "PATCH" in reply.json()["detail"]
    assert agent.request("HEAD", "/v1/skills").status_code == 200


def test_a_trailing_slash_redirects_with_method_and_query(agent):
    reply = agent.request("POST", "/v1/recall/", {}, a="b c")
    assert (reply.status_code, reply["Location"]) == (307, "/v1/recall?a=b+c")


def test_what_django_would_refuse_in_html_is_refused_in_json(agent, client):
    assert "too many" in agent.get("/v1/skills", expect=400, a=["1"] * 1001)["detail"]
    headers = {"Authorization": f"Bearer {agent.key}", "Host": "not a host"}
    assert "Host" in client.get("/v1/skills", headers=headers).json()["detail"]


def test_a_request_id_is_echoed_or_made_and_reaches_the_audit_log(admin, client):
    headers = {"Authorization": f"Bearer {admin.key}", "X-Request-Id": "trace-7"}
    reply = client.post("/v1/admin/api-keys", {"name": "ci"}, "application/json", headers=headers)
    assert reply["X-Request-Id"] == admin.get("/v1/admin/audit")[0]["request_id"] == "trace-7"
    for given_id in ("", "a\0b", "é", "a" * 600):
        assert client.get("/no", HTTP_X_REQUEST_ID=given_id)["X-Request-Id"].startswith("req_")


@pytest.mark.parametrize(("error", "status"), [(OperationalError, 503), (KeyError, 500)])
def test_a_failure_of_ours_is_json_and_tells_nothing(error, status, monkeypatch):
    def fail(**credentials):
        raise error("private")

    monkeypatch.setattr(base, "authenticate", fail)
    reply = Client(raise_request_exception=False).get("/v1/skills")
    assert (reply.status_code, "Retry-After" in reply) == (status, status == 503)
    assert "private" not in reply.json()["detail"]
