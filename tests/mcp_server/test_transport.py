"""The endpoint: protocols, host and origin checks, and real clients."""

import asyncio
import subprocess
import sys

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.mcp_server.support import ARGUMENTS, request, rpc
from tests.support.server import ROOT


def initialize(caller, version="2025-11-25", **options):
    client = {"name": "test", "version": "1"}
    params = {"protocolVersion": version, "capabilities": {}, "clientInfo": client}
    return rpc(caller, "initialize", params, **options)


@pytest.mark.parametrize("version", ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "1"])
def test_the_handshake_agrees_on_a_version_and_opens_no_session(agent, version):
    response = initialize(agent, version)
    result = response.json()["result"]
    assert result["protocolVersion"] == ("2025-11-25" if version == "1" else version)
    assert result["serverInfo"]["name"] == "myelinate"
    assert "Mcp-Session-Id" not in response


def test_discovery_needs_no_handshake(agent):
    meta = {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    }
    headers = {"Mcp-Protocol-Version": "2026-07-28", "Mcp-Method": "server/discover"}
    result = rpc(agent, "server/discover", {"_meta": meta}, **headers).json()["result"]
    assert "2026-07-28" in result["supportedVersions"] and "recall" in result["instructions"]
    assert (result["ttlMs"], result["cacheScope"]) == (0, "private")


def test_statuses(agent):
    assert initialize(agent, path="/mcp/").status_code == 200
    assert request(agent, {"method": "notifications/initialized"}).status_code == 202
    assert [request(agent, "", verb=verb).status_code for verb in ("GET", "DELETE")] == [405, 405]
    assert initialize(agent, Accept="text/html").status_code == 406
    assert rpc(agent, "no/such").json()["error"]["code"] == -32601
    assert rpc(agent, "resources/list").json()["result"] == {"resources": []}
    assert rpc(agent, "prompts/list").json()["result"] == {"prompts": []}


@pytest.mark.parametrize("body", ["", "{", "[]", "null", "[" * 50_000, '{"a": NaN}'], ids=range(6))
def test_a_bad_body_is_a_json_rpc_error(agent, body):
    response = request(agent, body)
    assert (response.status_code, response.json()["error"]["code"] < 0) == (400, True)


def test_hosts_and_origins(agent, configure):
    def statuses():
        return [
            initialize(agent, **headers).status_code
            for headers in (
                {"Host": "learner.internal:8080"},
                {"Host": "learner.example.com"},
                {"Origin": "https://app.example.com"},
            )
        ]

    assert statuses() == [421, 421, 403]
    configure(
        mcp_allowed_hosts='["learner.internal:*", "localhost:*"]',
        public_url="https://learner.example.com",
        cors_origins='["https://app.example.com"]',
    )
    assert statuses() == [200, 200, 200]


def test_the_callers_rate_limit_is_shared_with_rest(agent, configure):
    configure(rate_limit_per_minute=2)
    agent.recall("anything")
    responses = [initialize(agent) for _ in range(4)]
    limited = next(response for response in responses if response.status_code != 200)
    assert (limited.status_code, limited["Retry-After"]) == (429, "60")


def test_a_server_that_sees_no_mcp_does_not_import_the_sdk():
    script = (
        "import sys, django; django.setup(); import myelinate.urls;"
        "print('myelinate.mcp.views' in sys.modules, 'mcp' in sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script],
        env={"DJANGO_SETTINGS_MODULE": "tests.settings", "PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
    )
    assert done.stdout == "True False\n", done.stderr


async def loop_over_mcp(url, key, mode):
    # With no connection kept, each request goes to whichever process accepts it.
    headers = {"Authorization": f"Bearer {key}", "Connection": "close"}
    async with (
        httpx2.AsyncClient(headers=headers, trust_env=False, timeout=60) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):

        async def call(tool, **more):
            result = await client.call_tool(tool, ARGUMENTS[tool] | more)
            assert not result.is_error, result.content
            return result.structured_content

        assert [tool.name for tool in (await client.list_tools()).tools] == list(ARGUMENTS)
        assert (await call("ask", agent_id="new"))["evidence"] == []
        await call("remember", user_id=mode, kind="preference")
        recalled = await call("recall", user_id=mode)
        assert "Check the total" in recalled["instructions"]
        assert "closes at six" in recalled["instructions"]
        assert "name: refunds" in (await call("skill_view"))["result"]
        recorded = await call("record_episode", recall_id=recalled["recall_id"])
        await call("feedback", episode_id=recorded["episode_id"], score=0)
        return client.protocol_version


def test_the_official_client_completes_the_loop_on_both_protocols(deployment):
    server = deployment.serve("--workers", "2")
    key = server.mint("learn")
    with server.client() as api:
        skill = {"name": "refunds", "description": "Refund an order", "body": "- Check the total."}
        api.post("/v1/skills", json=skill).raise_for_status()
        versions = [
            asyncio.run(loop_over_mcp(server.url + path, key, mode))
            # Not `auto`, which falls back to the handshake if a busy machine answers slowly.
            for mode in ("2026-07-28", "legacy")
            for path in ("/mcp", "/mcp/")
        ]
        assert versions == ["2026-07-28"] * 2 + ["2025-11-25"] * 2
        credited = api.get("/v1/skills/refunds").json()
        assert (credited["uses"], credited["success_rate"]) == (4, round(1 / 6, 3))
    assert "Traceback" not in deployment.log()
