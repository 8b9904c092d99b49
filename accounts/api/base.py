"""The base of every viewset: JSON, credentials, tenant scope and validation, in that order."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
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
from accounts.api.paths import path_ids, path_pattern
from accounts.keys import authenticate
from accounts.limits import RateLimited, is_over_limit
from myelinate.core.config import config
from myelinate.core.errors import BadField, Forbidden
from myelinate.core.fields import text_clean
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
    return whole_response(to_json(data), "application/json", status=status, **headers)


def whole_response(body: bytes, kind: str, *, status: int = 200, **headers: str) -> HttpResponse:
    """With its length, or gunicorn sends it in chunks."""
    headers["Content-Length"] = str(len(body))
    return HttpResponse(body, status=status, content_type=kind, headers=headers)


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
        given: dict[str, Any] = path_ids(path)
        if wanted.needs_body or ("body" in wanted.inputs and request.body):
            given["body"] = _json_body(request)
        if "query" in wanted.inputs:
            given["query"] = {k: text_clean(v) for k, v in request.query_params.dict().items()}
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
    origin = request.META.get("HTTP_ORIGIN", "")
    is_unlisted = origin and config().is_open and origin not in config().cors_origins
    if is_unlisted and origin.partition("://")[2] != request.get_host():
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


Methods = dict[str, tuple[Callable[..., Any], Operation]]


def routes(*viewsets: type[ApiViewSet]) -> list[URLPattern]:
    """One pattern a path, though its methods may belong to viewsets of different apps."""
    table: dict[str, Methods] = {}
    for viewset in viewsets:
        for wanted in operations_of(viewset):
            view = viewset.as_view({wanted.method.lower(): "perform"})
            table.setdefault(path_pattern(wanted.path), {})[wanted.method] = (view, wanted)
    return [re_path(pattern, _by_method(methods, table)) for pattern, methods in table.items()]


def _by_method(methods: Methods, table: dict[str, Methods]) -> Callable[..., Any]:
    @csrf_exempt
    def dispatch(request: HttpRequest, **path: str) -> Any:
        method = "GET" if request.method == "HEAD" else request.method or ""
        allowed: list[str] = []
        for offered, ids in chain([(methods, path)], _matches(request, table)):
            if method in offered:
                view, wanted = offered[method]
                return view(request, wanted=wanted, **ids)
            allowed += offered
        refusal = error_response(MethodNotAllowed(method))
        refusal["Allow"] = ", ".join(dict.fromkeys(allowed))
        return refusal

    return dispatch


def _matches(
    request: HttpRequest, table: dict[str, Methods]
) -> Iterator[tuple[Methods, dict[str, str]]]:
    """A later path may fit as well: a skill can be named `import`."""
    for pattern, methods in table.items():
        if match := re.match(pattern, request.path_info[1:]):
            yield methods, match.groupdict()
