"""Lists of rows that pile up without end. A page costs the same however many there are."""

from datetime import MAXYEAR, MINYEAR, datetime
from typing import Any, ClassVar

from django.contrib.admin.views.main import PAGE_VAR, ChangeList
from django.db.models import Q, QuerySet
from django.http import HttpRequest

from myelinate.console.lists import Listing
from myelinate.console.tags import url_of

ROWS_SEARCHED = 25_000


def _cursor_read(cursor: str) -> tuple[datetime, str] | None:
    """The time and id of the last row seen. Anything else is the first page."""
    text, _, id = cursor.partition("_")
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    return (moment, id) if moment.tzinfo and MINYEAR < moment.year < MAXYEAR else None


class TimelineList(ChangeList):
    """Goes on from the last row seen, so new rows never push old ones onto the next page."""

    model_admin: "Timeline"
    searched_to: datetime | None = None

    def get_results(self, request: HttpRequest) -> None:
        clock, older = self.model_admin.clock, Q()
        if cursor := _cursor_read(request.GET.get(PAGE_VAR, "")):
            moment, id = cursor
            older = Q((f"{clock}__lte", moment)) & (Q((f"{clock}__lt", moment)) | Q(pk__lt=id))
        matches = self.queryset.filter(older)
        if edge := self._edge(request, self.root_queryset.filter(older)):
            matches = matches.filter((f"{clock}__gte", edge))
        rows = list(matches[: self.list_per_page + 1])
        self.result_list = rows[: self.list_per_page]
        self.result_count = len(self.result_list)
        self.previous_url = cursor and self.get_query_string(remove=[PAGE_VAR])
        self.next_url = None
        if len(rows) > self.list_per_page:
            self.next_url = self._url_after(getattr(rows[-2], clock), rows[-2].pk)
        elif edge:
            self.searched_to, self.next_url = edge, self._url_after(edge, "")

    def _edge(self, request: HttpRequest, rows: QuerySet) -> datetime | None:
        """Where a search or filter that no index serves stops. One for an id never does."""
        asked = {name: value for name, value in request.GET.items() if value and name != PAGE_VAR}
        indexed = {name: asked[name] for name in self.model_admin.indexed if name in asked}
        if asked == indexed or url_of(self.query.strip()):
            return None
        clock = self.model_admin.clock
        moments = rows.filter(**indexed).order_by(f"-{clock}").values_list(clock, flat=True)
        return next(iter(moments[ROWS_SEARCHED : ROWS_SEARCHED + 1]), None)

    def _url_after(self, moment: datetime, id: str) -> str:
        return self.get_query_string({PAGE_VAR: f"{moment.isoformat()}_{id}"})


class Timeline(Listing):
    clock: ClassVar[str]
    indexed: ClassVar[tuple[str, ...]]
    """The filters that an index serves."""

    def get_ordering(self, request: HttpRequest) -> list[str]:
        return [f"-{self.clock}", "-pk"]

    def get_changelist(self, request: HttpRequest, **options: Any) -> type[ChangeList]:
        return TimelineList
