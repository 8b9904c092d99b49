"""What every request gets, API and console alike."""

import re
from collections.abc import Callable

from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponseBase, JsonResponse

from accounts.api.errors import error_response
from accounts.api.paths import path_as_sent
from accounts.audit import request_id
from myelinate.body import BODY_REFUSAL
from myelinate.core.config import config
from myelinate.core.ids import new_id

Handler = Callable[[HttpRequest], HttpResponseBase]

_PRINTABLE_ID = re.compile(r"[!-~]{1,128}")


def request_frame(get_response: Handler) -> Handler:
    def handle(request: HttpRequest) -> HttpResponseBase:
        request.path_info = path_as_sent(request)
        given = request.META.get("HTTP_X_REQUEST_ID", "")
        token = request_id.set(given if _PRINTABLE_ID.fullmatch(given) else new_id("req"))
        try:
            response = _refuse_foreign_host(request) or get_response(request)
            response["X-Request-Id"] = request_id.get()
        finally:
            request_id.reset(token)
        if request.is_secure():
            for cookie in response.cookies.values():
                cookie["secure"] = True
        return response

    return handle


def refuse_bad_body(get_response: Handler) -> Handler:
    """Answers from inside Django, so that the refusal is counted and has the usual headers."""

    def handle(request: HttpRequest) -> HttpResponseBase:
        refusal = request.META.get(BODY_REFUSAL)
        return error_response(refusal) if refusal else get_response(request)

    return handle


def _refuse_foreign_host(request: HttpRequest) -> HttpResponseBase | None:
    if config().is_open:
        try:
            request.get_host()
        except DisallowedHost:
            detail = "with no credentials configured, only loopback host names are answered"
            return JsonResponse({"detail": detail}, status=400)
    return None
