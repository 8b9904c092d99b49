"""Failures, in the shapes that clients expect."""

import logging
from typing import Any

from django.core.exceptions import DisallowedHost, TooManyFieldsSent
from django.db import InterfaceError, OperationalError
from django.http import HttpResponse, JsonResponse
from pydantic import ValidationError
from rest_framework.exceptions import APIException

from myelinate.core.errors import BadField, Refusal, Unauthenticated

log = logging.getLogger("myelinate.api")

MAX_PROBLEMS = 50
MAX_ECHO_CHARS = 200


class Invalid(Exception):
    """Pydantic's findings about one part of a request."""

    def __init__(self, error: ValidationError, *place: str) -> None:
        self.problems = [
            {
                "type": problem["type"],
                "loc": [*place, *problem["loc"]],
                "msg": problem["msg"],
                "input": _echo(problem["input"]),
            }
            | ({"ctx": _plain(problem["ctx"])} if "ctx" in problem else {})
            for problem in error.errors(include_url=False)[:MAX_PROBLEMS]
        ]


def _echo(value: Any) -> Any:
    if isinstance(value, str):
        return value[:MAX_ECHO_CHARS]
    return value if isinstance(value, int | float) else None


def _plain(context: dict[str, Any]) -> dict[str, Any]:
    return {k: v if isinstance(v, int | float) else str(v) for k, v in context.items()}


def database_unavailable() -> HttpResponse:
    return JsonResponse(
        {"detail": "the database is unavailable"}, status=503, headers={"Retry-After": "5"}
    )


def error_response(error: Exception) -> HttpResponse:
    """Raises the error again if it is a bug."""
    match error:
        case Invalid():
            return JsonResponse({"detail": error.problems}, status=422)
        case BadField():
            problem = {"type": error.kind, "loc": error.loc, "msg": str(error), "input": None}
            return JsonResponse({"detail": [problem]}, status=422)
        case Unauthenticated():
            challenge = {"WWW-Authenticate": "Bearer"}
            return JsonResponse({"detail": str(error)}, status=401, headers=challenge)
        case Refusal():
            wait = {} if error.retry_after is None else {"Retry-After": str(error.retry_after)}
            return JsonResponse({"detail": str(error)}, status=error.status, headers=wait)
        case APIException():
            return JsonResponse({"detail": error.detail}, status=error.status_code)
        case DisallowedHost():
            return JsonResponse({"detail": "the Host header is not valid"}, status=400)
        case TooManyFieldsSent():
            return JsonResponse({"detail": "the query string has too many fields"}, status=400)
        case OperationalError() | InterfaceError():
            log.error("database unavailable: %s", error)
            return database_unavailable()
    raise error
