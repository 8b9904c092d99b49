"""The settings that say who may call the server, and how often."""

from pydantic import BaseModel, Field, Json, SecretStr

from myelinate.core.fields import Url


class AccessConfig(BaseModel):
    bootstrap_admin_key: SecretStr | None = Field(None, description="All scopes in any tenant.")
    oidc_jwks_url: Url | None = Field(None, description="Checked at start-up only.")
    oidc_issuer: str | None = Field(None, description="Checked at start-up only.")
    oidc_audience: str | None = Field(None, description="Checked at start-up only.")
    cors_origins: Json[list[str]] = Field([], description="Web pages that may call API and MCP.")
    rate_limit_per_minute: int = Field(600, ge=0, description="Per key or token subject; 0 is off.")
    ip_rate_limit_per_minute: int = Field(3000, ge=0, description="Per client address; 0 is off.")
