"""OTLP/HTTP. Replies and failures are in the encoding of the request."""

import json

from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt
from rest_framework.exceptions import MethodNotAllowed, UnsupportedMediaType

from accounts.api.base import request_actor
from accounts.api.errors import error_response
from episodes.traces import otlp_json, otlp_protobuf
from episodes.traces.ingest import spans_ingest
from episodes.traces.runs import is_agent_id
from myelinate.core.errors import Refusal

_JSON = "application/json"
_PROTOBUF = ("application/x-protobuf", "application/protobuf")


@csrf_exempt
def export(request: HttpRequest) -> HttpResponse:
    media_type = request.content_type or ""
    encoding = otlp_protobuf if media_type in _PROTOBUF else otlp_json
    try:
        if request.method != "POST":
            raise MethodNotAllowed(request.method or "")
        actor = request_actor(request)
        actor.require("learn")
        if media_type not in (_JSON, *_PROTOBUF):
            raise UnsupportedMediaType(media_type, f"send {_PROTOBUF[0]} or {_JSON}")
        agent_id = _named_agent(request)
        spans = encoding.spans_read(request.body)
        with actor.in_scope():
            report = spans_ingest(spans, agent_id=agent_id, actor=actor)
        response = HttpResponse(encoding.reply(report))
    except Exception as error:
        response = error_response(error)
        response.content = encoding.failure(str(json.loads(response.content)["detail"]))
        response["Allow"] = "POST"
    response["Content-Type"] = media_type if media_type in _PROTOBUF else _JSON
    response["Content-Length"] = len(response.content)
    return response


def _named_agent(request: HttpRequest) -> str:
    given = request.headers.get("X-Agent-Id", "").strip()
    if given and not is_agent_id(given):
        raise Refusal("X-Agent-Id: send a letter or digit, then up to 127 of those or . _ : @ / -")
    return given
