"""What an agent sends to recall, record and give feedback, through any interface."""

from typing import Annotated, Any, NotRequired

from pydantic import AfterValidator, ConfigDict, FailFast, Field, with_config
from pydantic_core import PydanticCustomError
from typing_extensions import TypedDict

from episodes.models import Episode
from myelinate.core.fields import CallerId, Input, Moment, Remark, Scope, ShortId

DEFAULT_MAX_CHARS = 24_000
_STANDS_FOR_CONTENT = {"content", "tool_calls", "function_call", "refusal", "parts"}


class RecallRequest(Input):
    scope: Scope = Scope()
    query: Annotated[str, Field(max_length=100_000)]
    session_id: CallerId = ""
    max_skills: Annotated[int, Field(ge=0, le=1000)] | None = None
    max_memories: Annotated[int, Field(ge=0, le=1000)] | None = None
    max_chars: Annotated[int, Field(ge=0, le=10_000_000)] = DEFAULT_MAX_CHARS
    as_of: Moment | None = None
    include_profile: bool = True


@with_config(ConfigDict(extra="allow"))
class Message(TypedDict):
    role: str
    content: NotRequired[str | list[Any] | None]


def _says_something(message: Message) -> Message:
    if _STANDS_FOR_CONTENT.isdisjoint(message):
        raise PydanticCustomError("missing", "A message needs `content` or `tool_calls`")
    return message


class ToolCall(Input):
    name: str
    arguments: Any = None
    result: Any = None
    error: str | None = None


class Verification(Input):
    passed: bool
    details: str | None = None
    source: Annotated[str, Field(max_length=200)] = "verifier"


class NewEpisode(Input):
    scope: Scope = Scope()
    idempotency_key: CallerId = ""
    session_id: CallerId = ""
    recall_id: ShortId = ""
    task: str = ""
    # A report of every bad item in a long list would take a hundred times the body's size.
    messages: Annotated[list[Annotated[Message, AfterValidator(_says_something)]], FailFast()] = []
    tool_calls: Annotated[list[ToolCall], FailFast()] = []
    outcome: Episode.Outcome = Episode.Outcome.UNKNOWN
    verification: Verification | None = None
    error: str = ""
    duration_ms: Annotated[int, Field(ge=0, lt=2**53)] | None = None
    framework: Annotated[str, Field(max_length=64)] = ""
    skills_loaded: Annotated[list[CallerId], Field(max_length=100)] = []
    metadata: dict[str, Any] = {}
    occurred_at: Moment | None = None


class NewFeedback(Input):
    episode_id: ShortId
    score: Annotated[float, Field(ge=0, le=1)]
    comment: Remark = ""
    correction: Remark = ""
    source: Annotated[str, Field(max_length=64)] = "user"
