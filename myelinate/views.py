"""Probes, and the answers for requests that reach no view."""

from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect, JsonResponse
from django.urls import is_valid_path
from django.utils.encoding import escape_uri_path
from django.views import defaults

from accounts.api.errors import database_unavailable
from accounts.models import Installation


def healthz(request: HttpRequest) -> HttpResponse:
    return JsonResponse({"status": "ok"})


def readyz(request: HttpRequest) -> HttpResponse:
    try:
        Installation.objects.exists()
    except DatabaseError:
        return database_unavailable()
    return JsonResponse({"status": "ready"})


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    if request.path.startswith("/admin/"):
        return defaults.page_not_found(request, exception)
    if request.path.endswith("/") and is_valid_path(request.path[:-1]):
        query = request.META.get("QUERY_STRING")
        target = escape_uri_path(request.path[:-1]) + (f"?{query}" if query else "")
        return HttpResponseRedirect(target, preserve_request=True)
    return JsonResponse({"detail": "Not Found"}, status=404)


def server_error(request: HttpRequest) -> HttpResponse:
    if request.path.startswith("/admin/"):
        return defaults.server_error(request)
    return JsonResponse({"detail": "Internal Server Error"}, status=500)
