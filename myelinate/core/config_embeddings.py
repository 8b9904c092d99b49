"""The settings of search by meaning."""

from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from django.core.exceptions import ImproperlyConfigured
from pydantic import BaseModel, Field, SecretStr

from myelinate.core.fields import Url

LOCAL_MODEL = "Xenova/all-MiniLM-L6-v2"
ENDPOINT_MODEL = "voyage-3.5"


class EmbeddingsConfig(BaseModel):
    embeddings_provider: Literal["local"] | None = Field(
        None, description="`local` runs a model in the server, and no endpoint is then used."
    )
    embeddings_url: Url | None = Field(None, description="An OpenAI-style `/v1/embeddings`.")
    embeddings_api_key: SecretStr | None = Field(None, description="The endpoint's bearer token.")
    embeddings_model: str | None = Field(
        None,
        description=f"For an endpoint, `{ENDPOINT_MODEL}` if unset. For `local`, a folder or a "
        f"Hugging Face name, `{LOCAL_MODEL}` if unset.",
    )
    embeddings_timeout_seconds: float = Field(
        1, gt=0, le=60, description="How long a recall waits for the endpoint."
    )

    @property
    def has_embedder(self) -> bool:
        return bool(self.embeddings_provider or self.embeddings_url)

    @property
    def embeddings_model_name(self) -> str:
        return self.embeddings_model or (
            LOCAL_MODEL if self.embeddings_provider == "local" else ENDPOINT_MODEL
        )

    def check_embedder(self) -> None:
        if self.embeddings_provider != "local":
            return
        if not all(map(find_spec, ("onnxruntime", "tokenizers", "huggingface_hub"))):
            raise ImproperlyConfigured(
                "MYELINATE_EMBEDDINGS_PROVIDER=local requires the extra: "
                "pip install '.[embeddings]'"
            )
        name = self.embeddings_model_name
        if (name.startswith(".") or Path(name).is_absolute()) and not Path(name).is_dir():
            raise ImproperlyConfigured(f"MYELINATE_EMBEDDINGS_MODEL: {name} is not a folder")
