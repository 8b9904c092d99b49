"""The door of `/mcp`: credentials and clean JSON, then the SDK."""

from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt
from pydantic_core import to_json

from accounts.api.base import json_response, request_actor
from accounts.api.errors import error_response
from myelinate.core.errors import BadField
from myelinate.core.json_input import json_read

_PARSE_ERROR = -32700


@csrf_exempt
def mcp(request: HttpRequest) -> HttpResponse:
    try:
        actor = request_actor(request)
    except Exception as error:
        return error_response(error)
    try:
        # The SDK would refuse a whole call for half an emoji, and let a NUL through.
        body = to_json(json_read(request.body)) if request.body else b""
    except BadField as error:
        place = ".".join(map(str, error.loc))
        problem = {"code": _PARSE_ERROR, "message": f"{place}: {error}"}
        return json_response({"jsonrpc": "2.0", "id": None, "error": problem}, status=400)

    # The SDK takes about a second and 40 MB to import, which only its users should pay.
    from myelinate.mcp.protocol import exchange

    return exchange(request, body, actor)
