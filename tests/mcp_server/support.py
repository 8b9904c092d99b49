"""JSON-RPC to `/mcp`, through Django's test client."""

import json

from tests.support.api import _thread

ARGUMENTS = {
    "recall": {"query": "refund an order"},
    "skill_view": {"name": "refunds"},
    "remember": {"content": "The shop closes at six."},
    "record_episode": {"task": "Refund order 17", "outcome": "success", "summary": "Refunded."},
    "feedback": {"score": 1},
    "ask": {"question": "When does the shop close?"},
}


def request(caller, body, *, path="/mcp", verb="POST", **headers):
    usual = {"Host": "localhost:8080", "Accept": "application/json, text/event-stream"}
    if caller:
        usual["Authorization"] = f"Bearer {caller.key}"
    data = body if isinstance(body, str) else json.dumps({"jsonrpc": "2.0", **body})
    return _thread.client.generic(
        verb, path, data, CONTENT_TYPE="application/json", headers=usual | headers
    )


def rpc(caller, method, params=None, **options):
    return request(caller, {"id": 1, "method": method, "params": params or {}}, **options)


def _result(caller, tool, arguments):
    result = rpc(caller, "tools/call", {"name": tool, "arguments": arguments}).json()["result"]
    return result, result["content"][0]["text"]


def call(caller, tool, /, **arguments):
    """The tool's text or object."""
    result, text = _result(caller, tool, arguments)
    assert not result["isError"], text
    structured = result["structuredContent"]
    assert structured == ({"result": text} if "result" in structured else json.loads(text))
    return structured.get("result", structured)


def refused(caller, tool, /, **arguments):
    result, text = _result(caller, tool, arguments)
    assert result["isError"], text
    return text
