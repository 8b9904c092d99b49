"""The base of every list: the admin's search, filters and bulk actions, and nothing that edits."""

from collections.abc import Callable, Iterable
from typing import Any, ClassVar, cast

from django.contrib import admin
from django.contrib.admin.views.main import ChangeList
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse

from accounts.models import Agent
from myelinate.console.pages import Context
from myelinate.console.site import Request, View

Choices = Iterable[tuple[str, Any]]
_LAST_PAGE = 10**6
_SEARCH_CHARS = 200


class UncountedList(ChangeList):
    """Reads one row beyond the page instead of counting, which on a large table is the cost."""

    def get_results(self, request: HttpRequest) -> None:
        self.page_num = min(max(self.page_num, 1), _LAST_PAGE)
        start = (self.page_num - 1) * self.list_per_page
        rows = list(self.queryset[start : start + self.list_per_page + 1])
        self.result_list = rows[: self.list_per_page]
        self.result_count = len(self.result_list)
        self.previous_url = self.page_num > 1 and self.get_query_string({"p": self.page_num - 1})
        has_more = len(rows) > self.list_per_page
        self.next_url = has_more and self.get_query_string({"p": self.page_num + 1})


class Choice(admin.SimpleListFilter):
    """A menu above the list. By default it compares the field of its name."""

    def has_output(self) -> bool:
        return True

    def queryset(self, request: HttpRequest, queryset: QuerySet) -> QuerySet:
        if not (value := self.value()):
            return queryset
        is_known = value in dict(self.lookup_choices)
        return queryset.filter(self.condition(value)) if is_known else queryset.none()

    def condition(self, value: str) -> Q:
        return Q((str(self.parameter_name), value))


def choice(field: str, title: str, choices: Callable[[], Choices]) -> type[Choice]:
    members = {"parameter_name": field, "title": title, "lookups": lambda *_: list(choices())}
    return type("Choice", (Choice,), members)


class Tabs(Choice):
    """The `status` in the address. Its choices are the page's tabs, not a menu."""

    title, parameter_name = "Status", "status"
    beyond_status: ClassVar[dict[str, Q]] = {"all": Q()}

    def lookups(self, request: HttpRequest, model_admin: admin.ModelAdmin) -> Choices:
        return ()

    def queryset(self, request: HttpRequest, queryset: QuerySet) -> QuerySet:
        tab = tab_of(request)
        return queryset.filter(self.beyond_status.get(tab, Q(status=tab)))


def tab_of(request: HttpRequest) -> str:
    """What waits for review comes first, but a search looks everywhere."""
    return request.GET.get("status") or ("all" if request.GET.get("q") else "pending")


def agent_ids() -> list[str]:
    return list(Agent.objects.order_by("agent_id").values_list("agent_id", flat=True))


by_agent = choice("agent_id", "Agent", lambda: ((name, name) for name in agent_ids()))


class Listing(admin.ModelAdmin):
    scope: ClassVar[str]
    title: ClassVar[str]
    pages: ClassVar[dict[str, View]] = {}
    """The routes below the list."""
    lookups: ClassVar[tuple[str, ...]] = ()
    """The fields, beyond those of `list_filter`, that an address may filter by."""

    list_per_page = 25
    show_facets = admin.ShowFacets.NEVER
    sortable_by = ()

    def routes(self) -> dict[str, View]:
        views = {"": self.changelist_view, **self.pages}
        if detail := self.pages.get("<id>/"):
            views["<id>/change/"] = detail
        prefix = f"{self.opts.app_label}/{self.opts.model_name}/"
        return {prefix + route: view for route, view in views.items()}

    def get_changelist(self, request: HttpRequest, **options: Any) -> type[ChangeList]:
        return UncountedList

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        request = cast(Request, request)
        request.actor.require(self.scope)
        response = super().changelist_view(request, {"title": self.title})
        if (context := getattr(response, "context_data", None)) and "cl" in context:
            # The theme takes `cl` for one of its own lists.
            context["list"] = context.pop("cl")
            del context["opts"]
            context["is_filtered"] = any(v for k, v in request.GET.items() if k != "status")
            context |= self.list_context(request, context["list"].result_list)
        return response

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet, search_term: str
    ) -> tuple[QuerySet, bool]:
        return super().get_search_results(request, queryset, search_term[:_SEARCH_CHARS])

    def list_context(self, request: Request, rows: list[Any]) -> Context:
        return {}

    def lookup_allowed(self, lookup: str, value: Any, request: Any = None) -> bool:
        menus = [cast(Choice, menu).parameter_name for menu in self.list_filter]
        return lookup in (*menus, *self.lookups)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.scope in cast(Request, request).actor.scopes

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False
