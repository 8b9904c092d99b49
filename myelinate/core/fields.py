"""The types of the values that callers send."""

import re
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, HttpUrl, model_validator
from pydantic_core import PydanticCustomError

SHARED_AGENT = "*"

_AGENT = r"[A-Za-z0-9][A-Za-z0-9._:@/-]{0,127}"
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_NOT_IN_AN_ID = re.compile("[\0-\x1f\x7f\ufffd]")


def text_clean(text: str) -> str:
    """Put U+FFFD in place of what no database stores: NUL and half a surrogate pair."""
    if text.isascii() and "\0" not in text:
        return text
    return _UNSTORABLE.sub("\ufffd", text)


def _intact(text: str) -> str:
    # Cleaning an id could make two ids one, so it is refused instead.
    if _NOT_IN_AN_ID.search(text):
        raise PydanticCustomError(
            "string_pattern_mismatch", "An id cannot hold control characters or broken Unicode"
        )
    return text


def _not_blank(text: str) -> str:
    if not text.strip():
        raise PydanticCustomError("string_too_short", "Text cannot be blank")
    return text


def _in_utc(moment: datetime) -> datetime:
    if not 1970 <= moment.year <= 9000:
        raise PydanticCustomError("datetime_range", "The year must be from 1970 to 9000")
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def _checked_url(text: str) -> str:
    HttpUrl(text)
    return text


Url = Annotated[str, AfterValidator(_checked_url)]
NotBlank = AfterValidator(_not_blank)
AgentId = Annotated[str, Field(pattern=f"^{_AGENT}$")]
AgentIdOrShared = Annotated[str, Field(pattern=rf"^(\*|{_AGENT})$")]
SkillName = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9-]{1,63}$")]
ShortId = Annotated[str, Field(max_length=64), AfterValidator(_intact)]
CallerId = Annotated[str, Field(max_length=256), AfterValidator(_intact)]
TenantId = Annotated[str, Field(min_length=1, max_length=128), AfterValidator(_intact)]
Moment = Annotated[datetime, AfterValidator(_in_utc)]
Remark = Annotated[str, Field(max_length=20_000)]


class Input(BaseModel):
    """A request. Unknown fields are ignored, and null stands for an optional field's default."""

    model_config = ConfigDict(allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, data: Any) -> Any:
        if isinstance(data, dict):
            return {name: value for name, value in data.items() if value is not None}
        return data


class Scope(Input):
    agent_id: AgentId = "default"
    user_id: CallerId = ""


def iso(moment: datetime | None) -> str | None:
    return moment.isoformat(timespec="microseconds") if moment else None
