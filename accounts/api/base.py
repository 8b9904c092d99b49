"""The base of every viewset: JSON, credentials, tenant scope and validation, in that order."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, get_type_hints

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.urls import URLPattern, re_path
from django.views.decorators.csrf import csrf_exempt
from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json
from rest_framework.exceptions import MethodNotAllowed
from rest_framework.request import Request
from rest_framework.viewsets import ViewSet

from accounts.actors import Actor
from accounts.api.errors import Invalid, error_response
from accounts.keys import authenticate
from accounts.limits import RateLimited, is_over_limit
from myelinate.core.config import config
from myelinate.core.errors import BadField, Forbidden
from myelinate.core.json_input import json_read

Handler = TypeVar("Handler", bound=Callable[..., Any])


@dataclass(frozen=True)
class Operation:
    method: str
    path: str
    scope: str
    handler: Callable[..., Any]
    inputs: dict[str, TypeAdapter]
    """By parameter: `body`, `query`, or a part of the path."""
    needs_body: bool


def operation(method: str, path: str, *, scope: str) -> Callable[[Handler], Handler]:
    """Route to a viewset method, whose annotated parameters say what is validated.

    It returns a response, None for 204, or data for a JSON 200.
    """

    def mark(handler: Handler) -> Handler:
        hints = get_type_hints(handler, include_extras=True)
        inputs = {name: TypeAdapter(hint) for name, hint in hints.items() if name != "return"}
        needs_body = "body" in inputs and not handler.__defaults__
        handler.operation = Operation(method, path, scope, handler, inputs, needs_body)  # type: ignore[attr-defined]
        return handler

    return mark


def json_response(data: Any, *, status: int = 200, **headers: str) -> HttpResponse:
    body = to_json(data)
    headers["Content-Length"] = str(len(body))
    return HttpResponse(body, status=status, content_type="application/json", headers=headers)


class ApiViewSet(ViewSet):
    # Credentials are checked in `perform`, because the body's syntax is checked before them.
    authentication_classes = ()
    permission_classes = ()
    parser_classes = ()

    actor: Actor

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        """Every reply is JSON whatever `Accept` says, so there is nothing to negotiate."""

    def handle_exception(self, exc: Exception) -> Any:
        return error_response(exc)

    def perform(self, request: Request, *, wanted: Operation, **path: str) -> HttpResponseBase:
        given: dict[str, Any] = dict(path)
        if wanted.needs_body or ("body" in wanted.inputs and request.body):
            given["body"] = _json_body(request)
        if "query" in wanted.inputs:
            given["query"] = request.query_params.dict()
        self.actor = request_actor(request._request)
        self.actor.require(wanted.scope)
        arguments = {name: _validated(wanted, name, value) for name, value in given.items()}
        with self.actor.in_scope():
            result = wanted.handler(self, **arguments)
        if isinstance(result, HttpResponseBase):
            return result
        return HttpResponse(status=204) if result is None else json_response(result)


def _json_body(request: Request) -> Any:
    media_type = request.content_type.partition(";")[0].strip().lower()
    if request.body and (media_type == "application/json" or media_type.endswith("+json")):
        return json_read(request.body)
    return None


def request_actor(request: HttpRequest) -> Actor:
    """Who is calling, counted against their rate limit. Raises a Refusal."""
    origin = request.META.get("HTTP_ORIGIN")
    if origin and config().is_open and origin.partition("://")[2] != request.get_host():
        raise Forbidden("with no credentials configured, other web pages may not call the API")
    actor = authenticate(
        authorization=_header(request, "HTTP_AUTHORIZATION"),
        tenant=_header(request, "HTTP_X_TENANT_ID").strip(),
    )
    if is_over_limit("principal", actor.name, config().rate_limit_per_minute):
        raise RateLimited
    return actor


def _header(request: HttpRequest, name: str) -> str:
    value: str = request.META.get(name, "")
    return value.encode("latin-1", "replace").decode(errors="replace")  # WSGI hands on bytes.


def _validated(wanted: Operation, name: str, value: Any) -> Any:
    if name == "body" and value is None:
        raise BadField(("body",), "Send a JSON body with Content-Type: application/json", "missing")
    try:
        return wanted.inputs[name].validate_python(value)
    except ValidationError as error:
        place = (name,) if name in ("body", "query") else ("path", name)
        raise Invalid(error, *place) from None


def operations_of(viewset: type[ApiViewSet]) -> list[Operation]:
    return [member.operation for member in vars(viewset).values() if hasattr(member, "operation")]


def routes(*viewsets: type[ApiViewSet]) -> list[URLPattern]:
    """One pattern a path, though its methods may belong to viewsets of different apps."""
    paths: dict[str, dict[str, tuple[Callable[..., Any], Operation]]] = {}
    for viewset in viewsets:
        for wanted in operations_of(viewset):
            view = viewset.as_view({wanted.method.lower(): "perform"})
            paths.setdefault(wanted.path, {})[wanted.method] = (view, wanted)
    return [re_path(_pattern(path), _by_method(methods)) for path, methods in paths.items()]


def _pattern(path: str) -> str:
    def group(name: re.Match[str]) -> str:
        # WSGI decodes %2F before routing, and an agent's id may hold slashes.
        return f"(?P<{name[1]}>{'[^?]+' if name[1] == 'agent_id' else '[^/]+'})"

    return "^" + re.sub(r"\{(\w+)\}", group, path.lstrip("/").replace(".", r"\.")) + r"\Z"


def _by_method(methods: dict[str, tuple[Callable[..., Any], Operation]]) -> Callable[..., Any]:
    @csrf_exempt
    def dispatch(request: HttpRequest, **path: str) -> Any:
        method = "GET" if request.method == "HEAD" else request.method or ""
        if method not in methods:
            refusal = error_response(MethodNotAllowed(method))
            refusal["Allow"] = ", ".join(methods)
            return refusal
        view, wanted = methods[method]
        return view(request, wanted=wanted, **path)

    return dispatch
