"""Each stated limit is refused quickly, by a server whose memory is capped."""

import gzip
import json
import os
import resource
import sys
from pathlib import Path

import pytest

from tests.support.server import Deployment

HEADROOM_BYTES = 300 * 2**20
# Of the server's own CPU time, so that a busy machine does not fail the test.
MOST_SECONDS = 1.5
RULE = {"content": "Be brief."}
SKILL = {"name": "notes", "description": "Notes", "bullets": [RULE]}

BODIES = [
    ("/v1/episodes", lambda: {"task": "x" * 4_000_000}, 413),
    ("/v1/episodes:batch", lambda: [{}] * 1001, 413),
    ("/v1/episodes:batch", lambda: [{}] * 900_000, 413),
    ("/v1/episodes", lambda: {"idempotency_key": "k" * 257}, 422),
    ("/v1/recall", lambda: {"query": "q" * 100_001}, 422),
    ("/v1/recall", lambda: {"query": "q", "scope": {"agent_id": "a" * 129}}, 422),
    ("/v1/recall", lambda: {"query": "q", "scope": {"user_id": "u" * 257}}, 422),
    ("/v1/memories", lambda: {"content": "m" * 4001}, 422),
    ("/v1/skills/import", lambda: {"markdown": "- " * 100_001}, 422),
    ("/v1/skills", lambda: SKILL | {"name": "n" * 65}, 422),
    ("/v1/skills", lambda: SKILL | {"description": "d" * 1025}, 422),
    ("/v1/skills", lambda: SKILL | {"bullets": [{"content": "r" * 2001}]}, 422),
    ("/v1/skills", lambda: SKILL | {"bullets": [RULE | {"keywords": [0] * 100}] * 10_000}, 422),
    ("/v1/admin/api-keys", lambda: {"name": "k", "scopes": [0] * 1_000_000}, 422),
    ("/v1/agents/default/replay", lambda: {"limit": 5001}, 422),
]


class Capped:
    def __init__(self, server):
        self.client = server.client()
        self.client.headers["Content-Type"] = "application/json"
        self.client.post("/v1/recall", json={"query": "warm up"}).raise_for_status()
        parent = server.process.pid
        self._pid = int(Path(f"/proc/{parent}/task/{parent}/children").read_text())
        data = int(Path(f"/proc/{self._pid}/statm").read_text().split()[5]) * resource.getpagesize()
        resource.prlimit(self._pid, resource.RLIMIT_DATA, (data + HEADROOM_BYTES,) * 2)

    def _cpu_seconds(self):
        stat = Path(f"/proc/{self._pid}/stat").read_text().rpartition(")")[2].split()
        return (int(stat[11]) + int(stat[12])) / os.sysconf("SC_CLK_TCK")

    def status(self, method, path, **request):
        before = self._cpu_seconds()
        response = self.client.request(method, path, **request)
        assert self._cpu_seconds() - before < MOST_SECONDS
        assert response.json()["detail"] and len(response.content) < 20_000
        return response.status_code


@pytest.fixture(scope="module")
def capped(once, tmp_path_factory):
    if sys.platform != "linux":
        pytest.skip("the cap needs Linux")
    deployment = Deployment(tmp_path_factory.mktemp("capped"))
    try:
        server = Capped(deployment.serve())
        yield server
        server.client.close()
    finally:
        deployment.stop()


@pytest.mark.parametrize(("path", "body", "status"), BODIES)
def test_a_body_over_a_limit(capped, path, body, status):
    assert capped.status("POST", path, content=json.dumps(body())) == status


def test_a_chunked_body_over_the_limit(capped):
    assert capped.status("POST", "/v1/episodes", content=iter([b" " * 100_000] * 45)) == 413


@pytest.mark.parametrize("path", ["/v1/episodes", "/v1/traces", "/mcp"])
def test_a_body_that_inflates_to_a_gigabyte(capped, path):
    bomb = gzip.compress(b" " * 10_000_000) * 100
    assert capped.status("POST", path, content=bomb, headers={"Content-Encoding": "gzip"}) == 413


def test_json_nested_too_deep(capped):
    assert capped.status("POST", "/v1/episodes", content="[" * 50_000 + "]" * 50_000) == 422


@pytest.mark.parametrize(
    "path",
    [
        "/v1/memories?limit=1001",
        "/v1/changesets?limit=501",
        "/v1/admin/audit?limit=1001",
        "/v1/agents/default/export?limit=100001",
    ],
)
def test_a_page_over_its_limit(capped, path):
    assert capped.status("GET", path) == 422
