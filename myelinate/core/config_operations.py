"""The settings that say where data is kept and where jobs run."""

from pathlib import Path

from pydantic import BaseModel, Field, SecretStr


class OperationsConfig(BaseModel):
    data_dir: Path = Field(Path(".myelinate"), description="Holds SQLite and the secret key.")
    database_url: SecretStr | None = Field(None, description="`postgresql://…` or `sqlite:///…`.")
    secret_key: SecretStr | None = Field(
        None, description="Signs console sessions. Unset: generated once into the data folder."
    )
    redis_url: SecretStr | None = Field(None, description="Shares jobs and rate limits.")
    worker_enabled: bool = Field(True, description="Run jobs and the schedule in the server.")
    worker_concurrency: int = Field(4, ge=1, description="Jobs at once, per process.")
    worker_poll_seconds: float = Field(2, gt=0, description="How often to look for due jobs.")
    job_max_attempts: int = Field(3, ge=1, le=20, description="Tries before a job has failed.")
    job_lease_seconds: float = Field(
        60, ge=1, le=86_400, description="Silence after which a job is taken from its worker."
    )
