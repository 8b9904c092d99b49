"""Paths with ids in them. An agent's or a user's id may hold slashes."""

import re
from urllib.parse import unquote_to_bytes

from django.http import HttpRequest

# Stands for %2F while routing. No decoding gives half a surrogate pair, so no caller can send it.
_ENCODED_SLASH = "\udc2f"
# Bare slashes are accepted too, since some proxies decode the path.
_PARTS = {"agent_id": r"[\s\S]+?", "user_id": r"[\s\S]*[^/]"}


def path_pattern(path: str) -> str:
    def group(name: re.Match[str]) -> str:
        return f"(?P<{name[1]}>{_PARTS.get(name[1], '[^/]+')})"

    return "^" + re.sub(r"\{(\w+)\}", group, path.lstrip("/").replace(".", r"\.")) + r"\Z"


def path_as_sent(request: HttpRequest) -> str:
    """The path to route by. WSGI's own has lost the difference between / and %2F."""
    raw = request.META.get("RAW_URI", "").partition("?")[0]
    if "%" not in raw or not raw.startswith("/v1/"):
        return request.path_info
    parts = (unquote_to_bytes(part.encode("latin-1")) for part in raw.split("/"))
    return "/".join(part.decode(errors="replace").replace("/", _ENCODED_SLASH) for part in parts)


def path_ids(matched: dict[str, str]) -> dict[str, str]:
    return {name: value.replace(_ENCODED_SLASH, "/") for name, value in matched.items()}
