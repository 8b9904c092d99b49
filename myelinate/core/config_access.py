"""The settings that say who may call the server, and how often."""

import re
from typing import Annotated

from pydantic import (
    AfterValidator,
    BaseModel,
    Field,
    Json,
    SecretStr,
    ValidationInfo,
    field_validator,
)

from myelinate.core.fields import Url


def _as_browsers_send_it(origin: str) -> str:
    origin = origin.lower().removesuffix("/")
    if not re.fullmatch(r"\*|[a-z][a-z0-9+.-]*://[^\s/?#*@]+", origin):
        raise ValueError("an origin is a scheme and a host, as in https://app.example.com, or *")
    return origin.removesuffix(":443" if origin.startswith("https:") else ":80")


class AccessConfig(BaseModel):
    bootstrap_admin_key: SecretStr | None = Field(None, description="All scopes in any tenant.")
    oidc_jwks_url: Url | None = Field(None, description="The provider's keys. Turns on API tokens.")
    oidc_issuer: str | None = Field(None, description="What a token's `iss` must equal.")
    oidc_audience: str | None = Field(None, description="What an API token's `aud` must hold.")
    oidc_tenant_claim: str = Field("tid", description="The claim that names the tenant.")
    oidc_client_id: str | None = Field(None, description="Turns on single sign-on to the console.")
    oidc_client_secret: SecretStr | None = Field(None, description="Unset for a public client.")
    oidc_client_scopes: str = Field(
        "openid profile email", description="What the console asks the provider for."
    )
    cors_origins: Json[list[Annotated[str, AfterValidator(_as_browsers_send_it)]]] = Field(
        [], description="Web pages that may call API and MCP."
    )
    rate_limit_per_minute: int = Field(600, ge=0, description="Per key or token subject; 0 is off.")
    ip_rate_limit_per_minute: int = Field(3000, ge=0, description="Per client address; 0 is off.")

    @field_validator("oidc_client_id")
    @classmethod
    def _has_an_issuer(cls, client_id: str | None, given: ValidationInfo) -> str | None:
        issuer = given.data.get("oidc_issuer") or ""
        if client_id and not issuer.startswith(("https://", "http://")):
            raise ValueError("single sign-on needs the provider's URL in MYELINATE_OIDC_ISSUER")
        return client_id
