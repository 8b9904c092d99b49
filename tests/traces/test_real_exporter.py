"""The OpenTelemetry SDK's exporter and real instrumentation, against real gunicorn."""

import json
import os
import subprocess
import sys

from tests.client.tool_model import ANSWER, tool_model
from tests.traces import real_agents
from tests.traces.real_agents import AGENTS, CHAT, QUESTION


def test_real_agents_complete_the_loop(deployment):
    server = deployment.serve("--workers", "2")
    key = server.mint("learn", "review")
    with server.client(key) as api, tool_model({"number": 17}) as model:
        agent_ids = {name: name for name in AGENTS} | {"pydantic_ai": "support-agent"}
        attributes = {}
        for name, agent_id in agent_ids.items():
            skill = {"name": "orders", "description": "Say where an order is", "body": "- Be kind."}
            api.post("/v1/skills", json={"agent_id": agent_id, **skill}).raise_for_status()
            recall = api.post(
                "/v1/recall", json={"scope": {"agent_id": agent_id}, "query": QUESTION}
            )
            attributes[name] = {
                "myelinate.recall_id": recall.json()["recall_id"],
                "myelinate.user_id": "ada",
                "myelinate.verification.passed": True,
            } | ({"myelinate.agent_id": name} if name == agent_id else {})
        variables = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": server.url,
            "OTEL_EXPORTER_OTLP_HEADERS": f"Authorization=Bearer%20{key}",
            "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip",
        }
        for vendor in ("ANTHROPIC", "OPENAI"):
            variables |= {f"{vendor}_BASE_URL": model.url, f"{vendor}_API_KEY": "unused"}
        done = subprocess.run(
            [sys.executable, real_agents.__file__, json.dumps(attributes)],
            env=os.environ | variables,
            capture_output=True,
            text=True,
            timeout=180,
        )
        assert (done.returncode, "Failed to export" in done.stderr) == (0, False), done.stderr

        for agent_id in agent_ids.values():
            episode = api.get(f"/v1/agents/{agent_id}/export").json()
            assert episode["messages"] == [*CHAT, {"role": "assistant", "content": ANSWER}]
            assert (episode["task"], episode["scope"]["user_id"]) == (QUESTION, "ada")
            [call] = episode["tool_calls"]
            assert (call["name"], call["result"]) == ("find_order", "packed")
            assert json.loads(call["arguments"]) == {"number": 17}
            skill = api.get("/v1/skills/orders", params={"agent_id": agent_id}).json()
            assert (skill["uses"], skill["success_rate"]) == (1, 0.667)
        assert api.get("/v1/agents/default/export").text == ""
