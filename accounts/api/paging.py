"""Lists are bare arrays. The next page, if there is one, is in the `Link` header."""

from collections.abc import Callable
from typing import Annotated, Any

from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.http import HttpResponse
from pydantic import Field
from rest_framework.exceptions import NotFound
from rest_framework.pagination import CursorPagination
from rest_framework.request import Request

from accounts.api.base import json_response
from myelinate.core.config import config
from myelinate.core.errors import BadField
from myelinate.core.fields import Input, text_clean


class Page(Input):
    limit: Annotated[int, Field(ge=1, le=1000)] = 200
    cursor: Annotated[str, Field(max_length=512)] = ""


class WholePage(Page):
    """For the lists that clients expect in one piece."""

    limit: Annotated[int, Field(ge=1, le=10_000)] = 10_000


def paged(
    request: Request,
    rows: QuerySet[Any, Any],
    page: Page,
    *,
    order: tuple[str, ...],
    show: Callable[[list[Any]], list[Any]],
) -> HttpResponse:
    """`show` turns a whole page into JSON data, so that it can fetch for all rows at once."""
    paginator = CursorPagination()
    paginator.page_size, paginator.ordering = page.limit, order
    # Rows that tie on the first key are counted past, and DRF would go round at the 1,000th.
    paginator.offset_cutoff = 2**31
    try:
        cursor = paginator.decode_cursor(request)
        if cursor and str(cursor.position) != text_clean(str(cursor.position)):
            raise NotFound
        found = paginator.paginate_queryset(rows, request) or []
    except (NotFound, ValidationError, ValueError, OverflowError):
        raise BadField(("query", "cursor"), "Use the cursor of a Link header") from None
    if public_url := config().public_url:
        paginator.base_url = public_url.rstrip("/") + request.get_full_path()
    link = paginator.get_next_link()
    response = json_response(show(found))
    if link:
        response["Link"] = f'<{link}>; rel="next"'
    return response


def each(show_one: Callable[[Any], Any]) -> Callable[[list[Any]], list[Any]]:
    return lambda rows: [show_one(row) for row in rows]
