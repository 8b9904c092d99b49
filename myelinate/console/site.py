"""The admin site: every view runs in its user's tenant, and has no route but those listed."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import render
from django.template.response import TemplateResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_protect
from unfold.sites import UnfoldAdminSite

from accounts.actors import Actor
from myelinate.console.navigation import navigation
from myelinate.console.session import actor_of
from myelinate.core.errors import NotFound, Refusal

View = Callable[..., HttpResponseBase]


class Request(HttpRequest):
    """A request that has passed `admin_view`."""

    actor: Actor


class Console(UnfoldAdminSite):
    def has_permission(self, request: HttpRequest) -> bool:
        return hasattr(request, "actor")

    def admin_view(self, view: View, cacheable: bool = False) -> View:
        @wraps(view)
        def scoped(request: Request, **arguments: str) -> HttpResponseBase:
            if not (actor := actor_of(request)):
                return redirect_to_login(request.get_full_path())
            request.actor = actor
            with actor.in_scope():
                try:
                    response = view(request, **arguments)
                except Refusal as refusal:
                    return self._refused(request, refusal)
                return response.render() if isinstance(response, TemplateResponse) else response

        return never_cache(csrf_protect(scoped))

    def _refused(self, request: Request, refusal: Refusal) -> HttpResponseBase:
        is_missing = isinstance(refusal, NotFound)
        context = self.each_context(request) | {
            "title": "Not found" if is_missing else "Not allowed",
            "reason": "This tenant has nothing at this address." if is_missing else str(refusal),
        }
        return render(request, "console/refused.html", context, status=refusal.status)

    def get_app_list(self, request: HttpRequest, app_label: str | None = None) -> list[Any]:
        return []

    def theme_context(self, request: HttpRequest) -> dict[str, Any]:
        context: dict[str, Any] = super().each_context(request)
        return context

    def each_context(self, request: Request) -> dict[str, Any]:
        return self.theme_context(request) | {"navigation": navigation(request.actor, request.path)}


site = Console()
site.disable_action("delete_selected")
