"""The settings that say where data is kept and where jobs run."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, SecretStr


def _redis_scheme(url: SecretStr) -> SecretStr:
    if not url.get_secret_value().startswith(("redis://", "rediss://", "unix://")):
        raise ValueError("use redis://…, rediss://… or unix://…")
    return url


RedisUrl = Annotated[SecretStr, AfterValidator(_redis_scheme)]
LogLevel = Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)]


class OperationsConfig(BaseModel):
    data_dir: Path = Field(Path(".myelinate"), description="Holds SQLite and the secret key.")
    database_url: SecretStr | None = Field(
        None,
        description="`postgresql://…` or `sqlite:///…`. "
        "`+asyncpg`, `+aiosqlite` and `?ssl=require` are understood.",
    )
    db_pool_size: int = Field(
        10, ge=0, description="Request threads per process, each with a connection; at least 2 run."
    )
    db_max_overflow: int = Field(
        20,
        ge=-1,
        description="Connections beyond the pool, for jobs; -1 is no limit. "
        "If jobs need more, the pool shrinks.",
    )
    secret_key: SecretStr | None = Field(
        None, description="Signs console sessions. Unset: generated once into the data folder."
    )
    redis_url: RedisUrl | None = Field(
        None, description="Shares jobs and rate limits. Use one Redis database per deployment."
    )
    worker_enabled: bool = Field(True, description="Run jobs and the schedule in the server.")
    worker_concurrency: int = Field(4, ge=1, description="Jobs at once, per process.")
    worker_poll_seconds: float = Field(2, gt=0, description="How often to look for due jobs.")
    worker_metrics_port: int = Field(
        9464, ge=0, le=65_535, description="Where `myelinate worker` serves metrics; 0 is off."
    )
    worker_heartbeat_file: Path | None = Field(
        None, description="Touched by `worker` and `beat`, and read by `healthcheck`."
    )
    job_max_attempts: int = Field(3, ge=1, le=20, description="Tries before a job has failed.")
    job_lease_seconds: float = Field(
        60, ge=1, le=86_400, description="Silence after which a job is taken from its worker."
    )
    metrics_token: SecretStr | None = Field(None, description="The bearer token for `/metrics`.")
    log_level: LogLevel = Field("warning", description="`info` adds a line per request and job.")
