"""The settings of the learner."""

from typing import Any, Literal

from django.core.exceptions import ImproperlyConfigured
from pydantic import BaseModel, Field, Json, SecretStr

from myelinate.core.fields import Url


class LearningConfig(BaseModel):
    llm_provider: Literal["anthropic", "openai_compatible", "builtin", "none"] | None = Field(
        None, description="Unset: `anthropic` when there is a key, else `builtin`."
    )
    anthropic_api_key: SecretStr | None = Field(None, description="Also read without the prefix.")
    anthropic_base_url: Url | None = Field(None, description="Also read without the prefix.")
    llm_model: str = Field("claude-opus-5-5", description="The model that learns.")
    llm_effort: Literal["low", "medium", "high", "xhigh", "max"] = Field(
        "medium", description="How hard an `anthropic` model thinks."
    )
    llm_max_tokens: int = Field(16_000, ge=1, description="The limit of a reply.")
    llm_base_url: Url | None = Field(None, description="For `openai_compatible`, up to `/v1`.")
    llm_api_key: SecretStr | None = Field(None, description="For `openai_compatible`.")
    llm_json_mode: Literal["json_schema", "json_object"] = Field(
        "json_schema", description="`json_object` is for servers that take no schema."
    )
    llm_extra_body: Json[dict[str, Any]] = Field(
        {}, description="Fields added to each `openai_compatible` request, as a JSON object."
    )

    reflect_every_n_episodes: int = Field(5, ge=0, description="Reflect after so many; 0 is off.")
    reflect_on_failure: bool = Field(True, description="Reflect after a failed run.")
    reflect_min_tool_calls: int = Field(
        5, ge=0, description="Reflect after a run with so many tool calls; 0 is off."
    )
    reflect_debounce_seconds: float = Field(
        20, ge=0, le=86_400, description="Quiet time before learning, at most five times over."
    )
    dedup_jaccard: float = Field(
        0.3, gt=0, le=1, description="The word overlap at which a model compares two texts."
    )
    profile_max_chars: int = Field(1400, ge=0, description="The size of a user's card.")

    curate_every_n_episodes: int = Field(25, ge=0, description="Curate after so many; 0 is off.")
    stale_after_days: int = Field(14, ge=1, le=36_500, description="Unused so long: `stale`.")
    archive_after_days: int = Field(
        30, ge=1, le=36_500, description="Unused so long: `archived`, and no longer recalled."
    )

    evolve_min_uses: int = Field(10, ge=1, description="New uses before a skill is nominated.")
    evolve_max_success_rate: float = Field(
        0.7, ge=0, le=1, description="A skill that does better is not nominated."
    )
    evolve_iterations: int = Field(4, ge=1, le=100, description="Mutations tried.")
    evolve_minibatch: int = Field(3, ge=1, le=20, description="Runs that a mutation sees.")
    evolve_eval_sample: int = Field(10, ge=2, le=100, description="Held-out runs that score it.")
    evolve_min_improvement: float = Field(0.05, ge=0, le=1, description="The gain needed on them.")

    @property
    def provider(self) -> str:
        return self.llm_provider or ("anthropic" if self.anthropic_api_key else "builtin")

    @property
    def has_model(self) -> bool:
        return self.provider in ("anthropic", "openai_compatible")

    def check_provider(self) -> None:
        if self.provider == "openai_compatible" and not self.llm_base_url:
            raise ImproperlyConfigured("openai_compatible requires MYELINATE_LLM_BASE_URL")
