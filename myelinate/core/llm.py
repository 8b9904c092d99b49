"""The clients of the model providers. Their SDKs take seconds to import, so that waits for use."""

import json
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import pydantic

from myelinate.core.config import config

if TYPE_CHECKING:
    import anthropic
    import openai

FINISHED = "end_turn"
JOB_SECONDS = 600

# Compatible servers have many words for a normal end (`stop`, `eos`, none), and few for these.
_UNFINISHED = ("length", "content_filter", "refusal", "error", "abort")


class ModelFailed(Exception):
    """The model gave no usable answer."""


@dataclass(frozen=True)
class Request:
    system: str
    prompt: str
    schema: type[pydantic.BaseModel]
    max_tokens: int
    seconds: float | None = None
    """Set when a caller waits: one try, at low effort, for so long."""

    @property
    def client_options(self) -> dict[str, Any]:
        return {"timeout": self.seconds, "max_retries": 0} if self.seconds else {}


@pydantic.dataclasses.dataclass(frozen=True)
class Reply:
    text: str
    stop_reason: str
    input_tokens: pydantic.NonNegativeInt
    output_tokens: pydantic.NonNegativeInt


def complete(request: Request) -> Reply:
    """Ask for JSON of the given shape. A cut or refused reply is returned, for its usage."""
    if not config().has_model:
        raise ModelFailed("no model is configured")
    try:
        return (_ask_anthropic if config().provider == "anthropic" else _ask_openai)(request)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        # The SDKs hand on a 200 unchecked, and a gateway may put anything in one.
        raise ModelFailed(f"the reply is not in the provider's format: {error}") from error


@lru_cache(maxsize=1)
def _anthropic(api_key: str, base_url: str | None) -> "anthropic.Anthropic":
    import anthropic

    return anthropic.Anthropic(api_key=api_key, base_url=base_url, timeout=JOB_SECONDS)


def _ask_anthropic(request: Request) -> Reply:
    import anthropic

    settings = config()
    if settings.anthropic_api_key is None:
        raise ModelFailed("the anthropic provider needs ANTHROPIC_API_KEY")
    client = _anthropic(settings.anthropic_api_key.get_secret_value(), settings.anthropic_base_url)
    try:
        # `messages.parse` raises on a cut reply, which would lose the usage and the reason.
        message = client.with_options(**request.client_options).messages.create(
            model=settings.llm_model,
            max_tokens=request.max_tokens,
            system=[
                {"type": "text", "text": request.system, "cache_control": {"type": "ephemeral"}}
            ],
            messages=[{"role": "user", "content": request.prompt}],
            output_config={
                "effort": "low" if request.seconds else settings.llm_effort,
                "format": {
                    "type": "json_schema",
                    "schema": anthropic.transform_schema(request.schema),
                },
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


@lru_cache(maxsize=2)
def openai_client(api_key: str, base_url: str) -> "openai.OpenAI":
    import openai

    # Local servers need no key, but the SDK wants one, and would take OPENAI_API_KEY for it.
    return openai.OpenAI(api_key=api_key or "none", base_url=base_url, timeout=JOB_SECONDS)


def _ask_openai(request: Request) -> Reply:
    import openai

    settings = config()
    if settings.llm_base_url is None:
        raise ModelFailed("the openai_compatible provider needs MYELINATE_LLM_BASE_URL")
    key = settings.llm_api_key.get_secret_value() if settings.llm_api_key else ""
    schema = openai.pydantic_function_tool(request.schema)["function"]["parameters"]
    shape: Any = {"type": settings.llm_json_mode}
    if settings.llm_json_mode == "json_schema":
        shape["json_schema"] = {"name": request.schema.__name__, "schema": schema, "strict": True}
    # Many servers only constrain the output by the schema, and never show it to the model.
    system = f"{request.system}\nAnswer with one JSON object of this schema:\n{json.dumps(schema)}"
    client = openai_client(key, settings.llm_base_url).with_options(**request.client_options)
    try:
        completion = client.chat.completions.create(
            model=settings.llm_model,
            max_tokens=request.max_tokens,
            messages=[
                {"role": "system", "content": system},
                {"role": "user", "content": request.prompt},
            ],
            response_format=shape,
            extra_body=settings.llm_extra_body,
        )
    except openai.APIError as error:
        raise ModelFailed(f"the model call failed: {error}") from error
    if not getattr(completion, "choices", None):
        raise ModelFailed("the reply is not a chat completion: check MYELINATE_LLM_BASE_URL")
    choice, usage = completion.choices[0], completion.usage
    text = choice.message.content or ""
    stop_reason = "refusal" if choice.message.refusal else choice.finish_reason
    # A server that reports no usage must not escape the budget.
    return Reply(
        text=text,
        stop_reason=stop_reason if stop_reason in _UNFINISHED else FINISHED,
        input_tokens=(usage and usage.prompt_tokens) or len(system + request.prompt) // 3,
        output_tokens=(usage and usage.completion_tokens) or len(text) // 3,
    )
