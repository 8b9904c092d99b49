"""Runs the official SDK's stateless transport inside one Django request."""

import logging
from collections.abc import MutableMapping
from importlib.metadata import version
from typing import Any
from urllib.parse import urlsplit

import anyio
from asgiref.sync import async_to_sync, sync_to_async
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecuritySettings

from accounts.actors import Actor
from myelinate.core.config import config
from myelinate.core.errors import Refusal
from myelinate.mcp.tools import INSTRUCTIONS, TOOLS, Text, tool_call

log = logging.getLogger("myelinate.mcp")

AsgiMessage = MutableMapping[str, Any]

_LISTED = [
    types.Tool(
        name=name,
        description=tool.description,
        input_schema=tool.arguments.model_json_schema(),
        output_schema=tool.result.model_json_schema(),
        annotations=types.ToolAnnotations(
            read_only_hint=tool.read_only, destructive_hint=False, open_world_hint=False
        ),
    )
    for name, tool in TOOLS.items()
]


async def _list_tools(*_: object) -> types.ListToolsResult:
    return types.ListToolsResult(tools=_LISTED)


async def _list_resources(*_: object) -> types.ListResourcesResult:
    return types.ListResourcesResult(resources=[])


async def _list_templates(*_: object) -> types.ListResourceTemplatesResult:
    return types.ListResourceTemplatesResult(resource_templates=[])


async def _list_prompts(*_: object) -> types.ListPromptsResult:
    return types.ListPromptsResult(prompts=[])


async def _call_tool(
    context: ServerRequestContext[Any, Any], params: types.CallToolRequestParams
) -> types.CallToolResult:
    assert context.request is not None
    try:
        # This goes back to the request's own thread, and so to its database connection.
        result = await sync_to_async(tool_call)(
            params.name, params.arguments or {}, actor=context.request.scope["actor"]
        )
    except Refusal as refusal:
        return _failed(str(refusal))
    except (OperationalError, InterfaceError) as error:
        log.error("database unavailable: %s", error)
        return _failed("The database is unavailable. Go on without this tool, or try again later.")
    except Exception:
        log.exception("tool %s failed", params.name)  # The SDK would tell the caller the details.
        return _failed("The server failed. Its log has the cause.")
    text = result.result if isinstance(result, Text) else result.model_dump_json()
    return types.CallToolResult(
        content=[types.TextContent(text=text)], structured_content=result.model_dump()
    )


def _failed(reason: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=reason)], is_error=True)


_server: Server[Any] = Server(
    "myelinate",
    version=version("myelinate-server"),
    instructions=INSTRUCTIONS,
    on_list_tools=_list_tools,
    on_call_tool=_call_tool,
    on_list_resources=_list_resources,
    on_list_resource_templates=_list_templates,
    on_list_prompts=_list_prompts,
)


def _security() -> TransportSecuritySettings:
    public_host = urlsplit(config().public_url or "").netloc
    return TransportSecuritySettings(
        allowed_hosts=[*config().mcp_allowed_hosts, *filter(None, [public_host])],
        allowed_origins=config().cors_origins,
    )


@async_to_sync
async def exchange(request: HttpRequest, body: bytes, actor: Actor) -> HttpResponse:
    headers = {name.lower(): value for name, value in request.headers.items()}
    headers["content-length"] = str(len(body))
    scope = {
        "type": "http",
        "method": request.method,
        "path": request.path,
        "headers": [(name.encode(), value.encode("latin-1")) for name, value in headers.items()],
        "actor": actor,
    }
    unread: list[AsgiMessage] = [{"type": "http.request", "body": body}]
    response = HttpResponse()

    async def receive() -> AsgiMessage:
        if not unread:
            await anyio.sleep_forever()  # The next message would say that the client has left.
        return unread.pop()

    async def send(message: AsgiMessage) -> None:
        if message["type"] == "http.response.start":
            response.status_code = message["status"]
            response["Content-Type"] = "text/plain"
            for name, value in message["headers"]:
                response[name.decode()] = value.decode("latin-1")
        else:
            response.write(message.get("body", b""))

    # A manager runs only once. The body's limit has been applied before Django saw it.
    manager = StreamableHTTPSessionManager(
        _server,
        stateless=True,
        json_response=True,
        security_settings=_security(),
        max_request_body_size=len(body) + 1,
    )
    async with manager.run():
        await manager.handle_request(scope, receive, send)
    return response
