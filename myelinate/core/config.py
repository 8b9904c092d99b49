"""The deployment's settings: each field is the variable `MYELINATE_<FIELD>`."""

from collections.abc import Mapping
from typing import ClassVar, Literal, get_args

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from pydantic import Field, Json, SecretStr, ValidationError

from myelinate.core.config_access import AccessConfig
from myelinate.core.config_embeddings import EmbeddingsConfig
from myelinate.core.config_learning import LearningConfig
from myelinate.core.config_operations import OperationsConfig
from myelinate.core.fields import Url
from myelinate.core.policy import Policy

PREFIX = "MYELINATE_"

Event = Literal[
    "changeset.proposed",
    "changeset.reviewed",
    "changeset.applied",
    "changeset.failed",
    "skill.rolled_back",
    "skill.disabled",
    "canary.promoted",
    "canary.rejected",
    "canary.expired",
    "memory.pending",
]


class Config(Policy, LearningConfig, EmbeddingsConfig, AccessConfig, OperationsConfig):
    # Django asks a setting for this at each read, and Pydantic is slow to say that it is absent.
    _mask_wrapped: ClassVar[bool] = True

    env: Literal["prod", "staging", "dev"] = Field(
        "prod", description="`dev` with no credential set serves an open tenant on loopback."
    )
    public_url: Url | None = Field(None, description="The address that links are given.")
    max_request_bytes: int = Field(4_000_000, ge=1, description="Body limit, also once inflated.")
    mcp_allowed_hosts: Json[list[str]] = Field(
        ["localhost:*", "127.0.0.1:*"], description="The `Host` values that `/mcp` answers."
    )
    redact_pii: bool = Field(True, description="Mask secrets and personal data before storing.")
    capture_mode: Literal["full", "outcomes"] = Field(
        "full", description="`outcomes` stores no messages, tool arguments or tool results."
    )
    episode_retention_days: float = Field(
        90, ge=0, le=36_500, description="Age at which `purge` deletes runs and recalls."
    )
    audit_retention_days: float = Field(
        365, ge=0, le=36_500, description="Age at which `purge` deletes audit entries."
    )

    recall_max_skills: int = Field(3, ge=0, description="Skills served in full.")
    recall_max_memories: int = Field(8, ge=0, description="Memories served.")
    skill_index_size: int = Field(10, ge=0, description="Further skills listed by name.")
    recall_min_score: float = Field(0.12, ge=0, description="The relevance cut-off.")
    max_bullets_per_skill_injected: int = Field(40, ge=1, description="Rules served per skill.")
    ask_for_citations: bool = Field(False, description="Show rule ids, and ask the agent to cite.")
    index_cache_mb: int = Field(
        128,
        ge=1,
        description="Per process, for skills, and the same again for memories.",
    )

    webhook_url: Url | None = Field(None, description="The receiver of events.")
    webhook_secret: SecretStr | None = Field(None, description="Signs each delivery.")
    webhook_events: Json[list[Event]] = Field(
        list(get_args(Event)), description="The events to send, as a JSON list."
    )

    @property
    def is_open(self) -> bool:
        """Whether every API request runs as tenant `dev` with all scopes."""
        return self.env == "dev" and not (self.bootstrap_admin_key or self.oidc_jwks_url)

    def check_can_serve(self) -> None:
        self.check_provider()
        self.check_embedder()
        if self.env == "prod" and not (self.bootstrap_admin_key or self.oidc_jwks_url):
            raise ImproperlyConfigured(
                "prod requires MYELINATE_BOOTSTRAP_ADMIN_KEY or OIDC configuration "
                "(to try it on this machine, set MYELINATE_ENV=dev)"
            )
        if self.env != "dev" and self.oidc_jwks_url:  # noqa: SIM102
            if not (self.oidc_issuer and self.oidc_audience):
                raise ImproperlyConfigured(
                    "OIDC requires MYELINATE_OIDC_ISSUER and MYELINATE_OIDC_AUDIENCE outside dev"
                )


def _prefixed(variables: Mapping[str, str]) -> dict[str, str]:
    return {
        name[len(PREFIX) :].lower(): value.strip()
        for name, value in variables.items()
        if name.upper().startswith(PREFIX) and value.strip()
    }


def config_read(variables: Mapping[str, str]) -> Config:
    """Raises ImproperlyConfigured, naming each bad variable but never its value."""
    values = {k: v for k, v in _prefixed(variables).items() if k in Config.model_fields}
    for name in ("anthropic_api_key", "anthropic_base_url"):
        if value := variables.get(name.upper(), "").strip():
            values.setdefault(name, value)
    try:
        return Config.model_validate(values)
    except ValidationError as error:
        problems = (f"{PREFIX}{str(e['loc'][0]).upper()}: {e['msg']}" for e in error.errors())
        raise ImproperlyConfigured("; ".join(problems)) from None


def unknown_variables(variables: Mapping[str, str]) -> list[str]:
    # The first two belong to clients, which often share an environment with the server.
    known = {"url", "api_key", *Config.model_fields}
    return sorted(PREFIX + name.upper() for name in _prefixed(variables).keys() - known)


def config() -> Config:
    current: Config = settings.MYELINATE
    return current
