from datetime import datetime
from typing import Any, Literal, NamedTuple, NotRequired

from typing_extensions import TypedDict

JSON = "application/json"


class Reply(NamedTuple):
    summary: str
    shape: Any = None
    status: int = 200
    media_type: str = JSON


def no_content(summary: str) -> Reply:
    return Reply(summary, status=204)


class Refused(TypedDict):
    detail: str


class Problem(TypedDict):
    type: str
    loc: list[str | int]
    msg: str
    input: Any
    ctx: NotRequired[dict[str, Any]]


class InvalidInput(TypedDict):
    detail: list[Problem]


class Scheduled(TypedDict):
    status: Literal["scheduled"]


class Verdict(TypedDict):
    passed: bool
    details: str | None
    source: str


class Created(TypedDict):
    created_at: datetime
