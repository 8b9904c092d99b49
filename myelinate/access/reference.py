"""The API's reference: the document, and two viewers that load nothing from another host."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from accounts.api.base import json_response
from myelinate.access.openapi import openapi_document

_OWN_FILES_ONLY = (
    "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; "
    "worker-src blob:; frame-ancestors 'none'"
)


@require_safe
def document(request: HttpRequest) -> HttpResponse:
    return json_response(openapi_document())


@require_safe
def viewer(request: HttpRequest, *, template: str) -> HttpResponse:
    response = render(request, template)
    response["Content-Security-Policy"] = _OWN_FILES_ONLY
    return response
