"""Sessions, static files and browser protections, which API requests pass by."""

from typing import cast

from django.contrib.auth.middleware import AuthenticationMiddleware
from django.contrib.messages.middleware import MessageMiddleware
from django.contrib.sessions.middleware import SessionMiddleware
from django.http import HttpRequest, HttpResponseBadRequest, HttpResponseBase
from whitenoise.middleware import WhiteNoiseMiddleware  # type: ignore[import-untyped]

from myelinate.middleware import Handler

# The theme's Alpine.js evaluates attributes, and it sets its colours in a style element.
CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self' 'unsafe-eval'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data:; font-src 'self'; connect-src 'self'; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'"
)


def browser_only(get_response: Handler) -> Handler:
    static_files: Handler = WhiteNoiseMiddleware(get_response)
    with_session = get_response
    for layer in (MessageMiddleware, AuthenticationMiddleware, SessionMiddleware):
        with_session = cast(Handler, layer(with_session))

    def handle(request: HttpRequest) -> HttpResponseBase:
        if request.path.startswith("/static/"):
            return static_files(request)
        if not request.path.startswith(("/admin/", "/oidc/")):
            return get_response(request)
        if "\0" in request.path or "%00" in request.META.get("QUERY_STRING", ""):
            return HttpResponseBadRequest("An address cannot hold a NUL.", "text/plain")
        response = with_session(request)
        response["Content-Security-Policy"] = CONTENT_SECURITY_POLICY
        response["X-Frame-Options"] = "DENY"
        return response

    return handle
