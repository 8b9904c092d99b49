"""What only a real server shows: bodies and paths as they come off the wire."""

import gzip
import json
import os
import socket
from urllib.parse import quote

import pytest

from tests.support.server import Deployment, new_database

LIMIT = 100_000
JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with new_database(os.environ.get("TEST_DATABASE_URL")) as url:
        deployment = Deployment(tmp_path_factory.mktemp("server"), database_url=url)
        try:
            yield deployment.serve(max_request_bytes=LIMIT)
        finally:
            deployment.stop()
    assert "Traceback" not in deployment.log()


@pytest.fixture
def api(server):
    with server.client() as client:
        yield client


def run_of(size):
    return json.dumps({"task": "Deploy", "metadata": {"last": True}}).encode().rjust(size)


def send(api, body, *, chunked, encoding):
    content = iter([body[n : n + 999] for n in range(0, len(body), 999)]) if chunked else body
    return api.post("/v1/episodes", content=content, headers=JSON | {"Content-Encoding": encoding})


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize(("encoding", "encode"), [("identity", bytes), ("gzip", gzip.compress)])
def test_a_body_is_read_whole_up_to_the_limit(chunked, encoding, encode, api):
    episode_id = send(api, encode(run_of(LIMIT)), chunked=chunked, encoding=encoding).json()
    assert api.get(f"/v1/episodes/{episode_id['episode_id']}").json()["metadata"] == {"last": True}
    for size in (LIMIT + 1, 100 * LIMIT):
        reply = send(api, encode(run_of(size)), chunked=chunked, encoding=encoding)
        assert reply.status_code == 413
        assert reply.json() == {"detail": f"request body is larger than {LIMIT} bytes"}
        assert reply.headers["X-Request-Id"]
        assert reply.headers["Connection"] == "close"
        assert api.get("/healthz").status_code == 200


@pytest.mark.parametrize("chunked", [False, True])
def test_a_body_that_cannot_be_inflated_is_refused(chunked, api):
    whole = gzip.compress(run_of(5000))
    for body in (run_of(100), whole[:-5], whole[:12] + b"\xff" * 20, whole + b"junk"):
        reply = send(api, body, chunked=chunked, encoding="gzip")
        assert (reply.status_code, reply.json()) == (
            400,
            {"detail": "request body is not valid gzip"},
        )
    assert send(api, whole, chunked=chunked, encoding="br").status_code == 415


@pytest.mark.parametrize(
    "rest",
    [
        b"Content-Length: 50\r\n\r\n{}",
        b"Transfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n",
        b"Transfer-Encoding: chunked\r\n\r\nzz\r\n{}\r\n0\r\n\r\n",
    ],
)
def test_a_body_that_breaks_off_is_not_taken_for_a_whole_one(rest, api):
    with socket.create_connection((api.base_url.host, api.base_url.port), timeout=30) as wire:
        wire.sendall(b"POST /v1/episodes HTTP/1.1\r\nHost: localhost\r\n" + rest)
        wire.shutdown(socket.SHUT_WR)
        assert wire.makefile("rb").readline().split()[1] == b"400"


@pytest.mark.parametrize("agent_id", ["team/bot", "a/export", "a//b/"])
def test_an_id_with_slashes_works_encoded_or_bare(agent_id, api):
    for written in (quote(agent_id, safe=""), agent_id):
        assert api.get(f"/v1/agents/{written}/insights").json()["agent_id"] == agent_id


def test_a_redirect_keeps_the_encoding(api):
    reply = api.get("/v1/agents/team%2Fbot/insights/?a=%26")
    assert reply.headers["Location"] == "/v1/agents/team%2Fbot/insights?a=%26"


@pytest.mark.parametrize("broken", ["a%00b", "a%ED%A0%BD", "a%FF", "a%0Ab"])
def test_a_broken_id_is_refused_in_a_path_or_a_query(broken, api):
    assert api.get(f"/v1/skills/{broken}").json()["detail"][0]["loc"] == ["path", "ref"]
    assert api.get(f"/v1/memories?user_id={broken}").json()["detail"][0]["loc"][1] == "user_id"
    assert api.get(f"/{broken}").status_code == 404


def test_headers_are_read_as_utf_8(api):
    assert (
        api.get("/v1/skills", headers={"Authorization": "Bearer ключ".encode()}).status_code == 401
    )
    assert api.get("/v1/skills", headers={"X-Tenant-Id": "büro".encode()}).status_code == 200


@pytest.mark.parametrize(
    ("content_type", "status"),
    [
        ("Application/JSON; charset=utf-8", 200),
        ("application/vnd.api+json", 200),
        ("application/json; charset=rot13", 200),
        ("application/json; charset*=bogus''%41", 200),
        ("text/plain", 422),
    ],
)
def test_a_body_with_a_bom_needs_only_a_json_content_type(content_type, status, api):
    headers = {"Content-Type": content_type}
    reply = api.put("/v1/admin/policy?agent_id=b%6Ft", content="\ufeff{}", headers=headers)
    assert reply.status_code == status
