"""A page: a function that gives its template data, and the actions that its buttons post."""

from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from typing import Any, TypeVar

from django.contrib import messages
from django.http import HttpResponseBase, HttpResponseRedirect, StreamingHttpResponse
from django.shortcuts import render
from django.utils.http import content_disposition_header
from pydantic import BaseModel, ValidationError

from myelinate.console.site import Request, View, site
from myelinate.core.config import config
from myelinate.core.errors import BadField, NotFound, Refusal
from myelinate.core.fields import text_clean

Context = dict[str, Any]
Action = Callable[..., str | Context | HttpResponseBase | None]
"""Returns where to go next, more data for the page, or a download. None reloads the page."""

Fields = TypeVar("Fields", bound=BaseModel)


def page(
    template: str, *, scope: str | None, actions: Iterable[Action] = ()
) -> Callable[[Callable[..., Context]], View]:
    """A button named `do` names its action. After a refusal the page keeps what was typed."""
    by_name = {action.__name__: action for action in actions}

    def decorate(read: Callable[..., Context]) -> View:
        @wraps(read)
        def view(request: Request, **arguments: str) -> HttpResponseBase:
            if scope:
                request.actor.require(scope)
            extra, status = {}, 200
            if request.method == "POST":
                try:
                    if not (action := by_name.get(request.POST.get("do", ""))):
                        raise Refusal("this page has no such action")
                    result = action(request, **arguments) or request.get_full_path()
                except NotFound:
                    raise
                except Refusal as refusal:
                    messages.error(request, refusal_words(refusal))
                    result, status = {"posted": request.POST}, refusal.status
                if isinstance(result, str):
                    return HttpResponseRedirect(result)
                if not isinstance(result, dict):
                    return result
                extra = result
            context = read(request, **arguments) | site.each_context(request) | extra
            return render(request, f"console/{template}.html", context, status=status)

        return view

    return decorate


def refusal_words(refusal: Refusal) -> str:
    words = str(refusal)
    if isinstance(refusal, BadField):
        names = [part for part in refusal.loc[1:] if isinstance(part, str) and not part.isdigit()]
        words = f"{names[-1].replace('_', ' ')}: {words}" if names else words
    return words[:1].upper() + words[1:].removesuffix(".") + "."


def fields_read(model: type[Fields], data: Mapping[str, Any], **given: Any) -> Fields:
    """A form's values as the API's type for them. An empty input is absent. Raises BadField."""
    typed = {name: typed_text(data[name]) for name in model.model_fields if data.get(name)}
    try:
        return model.model_validate(typed | given)
    except ValidationError as error:
        first = error.errors()[0]
        raise BadField(("form", *first["loc"]), first["msg"]) from None


def typed_text(text: str) -> str:
    """Browsers send every line break of a form as CRLF."""
    return text_clean(text).replace("\r\n", "\n")


def base_url(request: Request) -> str:
    return (config().public_url or request.build_absolute_uri("/")).rstrip("/")


def download(content: str | Iterable[str], *, name: str, media_type: str) -> HttpResponseBase:
    return StreamingHttpResponse(
        [content] if isinstance(content, str) else content,
        content_type=f"{media_type}; charset=utf-8",
        headers={"Content-Disposition": content_disposition_header(True, name)},
    )
