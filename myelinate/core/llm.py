"""The client of the model provider."""

from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from pydantic import BaseModel

from myelinate.core.config import config

if TYPE_CHECKING:
    import anthropic

TIMEOUT_SECONDS = 600


class ModelFailed(Exception):
    """The model gave no usable answer."""


@dataclass(frozen=True)
class Reply:
    text: str
    stop_reason: str
    input_tokens: int
    output_tokens: int


@lru_cache(maxsize=1)
def _client(api_key: str) -> "anthropic.Anthropic":
    import anthropic

    return anthropic.Anthropic(api_key=api_key, timeout=TIMEOUT_SECONDS)


def complete(*, system: str, prompt: str, schema: type[BaseModel]) -> Reply:
    """Ask for JSON of the given shape. A cut or refused reply is returned, for its usage."""
    import anthropic  # Takes seconds, and most processes never need it.

    settings = config()
    if settings.anthropic_api_key is None:
        raise ModelFailed("the anthropic provider needs ANTHROPIC_API_KEY")
    try:
        # `messages.parse` raises on a cut reply, which would lose the usage and the reason.
        message = _client(settings.anthropic_api_key.get_secret_value()).messages.create(
            model=settings.llm_model,
            max_tokens=settings.llm_max_tokens,
            system=[{"type": "text", "text": system, "cache_control": {"type": "ephemeral"}}],
            messages=[{"role": "user", "content": prompt}],
            output_config={
                "effort": settings.llm_effort,
                "format": {"type": "json_schema", "schema": anthropic.transform_schema(schema)},
            },
        )
    except anthropic.APIError as error:
        raise ModelFailed(f"the model call failed: {error}") from error
    usage = message.usage
    cached = (usage.cache_creation_input_tokens or 0) + (usage.cache_read_input_tokens or 0)
    return Reply(
        text="".join(block.text for block in message.content if block.type == "text"),
        stop_reason=message.stop_reason or "unknown",
        input_tokens=usage.input_tokens + cached,
        output_tokens=usage.output_tokens,
    )
