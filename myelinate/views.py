"""Probes, and the answers for requests that reach no view."""

from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect, JsonResponse
from django.urls import is_valid_path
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
    if request.path_info.endswith("/") and is_valid_path(request.path_info[:-1]):
        path, mark, query = request.META.get("RAW_URI", request.get_full_path()).partition("?")
        return HttpResponseRedirect(path.removesuffix("/") + mark + query, preserve_request=True)
    return JsonResponse({"detail": "Not Found"}, status=404)


def server_error(request: HttpRequest) -> HttpResponse:
    if request.path.startswith("/admin/"):
        return defaults.server_error(request)
    return JsonResponse({"detail": "Internal Server Error"}, status=500)
