import time
from collections.abc import Callable
from typing import Any

import redis
from django.core.exceptions import ImproperlyConfigured
from django.core.management.base import BaseCommand
from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor

from accounts.installation import SECRET_KEY_MISMATCH, secret_key_matches
from myelinate.core import llm
from myelinate.core.config import config
from myelinate.core.embedders import EmbeddingFailed, embedder_open
from myelinate.core.llm_answers import Shape, answer_in
from myelinate.core.meaning import Space
from myelinate.core.redaction import redact

_MODEL_SECONDS = 60
_MODEL_SETTINGS = {
    "anthropic": "ANTHROPIC_API_KEY, MYELINATE_LLM_MODEL and MYELINATE_LLM_MAX_TOKENS",
    "openai_compatible": "MYELINATE_LLM_BASE_URL (up to /v1), MYELINATE_LLM_API_KEY, "
    "MYELINATE_LLM_MODEL and MYELINATE_LLM_MAX_TOKENS; if the server takes no schema, set "
    "MYELINATE_LLM_JSON_MODE=json_object",
}
_LOCAL_FIX = (
    "run pip install '.[embeddings]'; MYELINATE_EMBEDDINGS_MODEL is a Hugging Face name, or "
    "with no way to the hub a folder, that holds tokenizer.json and onnx/model.onnx"
)
_ENDPOINT_FIX = (
    "check MYELINATE_EMBEDDINGS_URL (ending in /v1/embeddings), MYELINATE_EMBEDDINGS_MODEL and "
    "MYELINATE_EMBEDDINGS_API_KEY"
)


class Ailment(Exception):
    def __init__(self, problem: object, fix: str) -> None:
        super().__init__(f"{' '.join(redact(str(problem)).split())}\n      To fix: {fix}")


class Pong(Shape):
    ok: bool


def _settings() -> str:
    try:
        config().check_can_serve()
    except ImproperlyConfigured as error:
        raise Ailment(error, "set it in the environment or in .env") from None
    return f"{config().env}"


def _database() -> str:
    try:
        executor = MigrationExecutor(connection)
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            return f"{connection.vendor}; `myelinate serve` will migrate it"
        if not secret_key_matches():
            raise Ailment("the secret key differs", SECRET_KEY_MISMATCH)
    except DatabaseError as error:
        raise Ailment(error, "check MYELINATE_DATABASE_URL, and that its server is up") from None
    return str(connection.vendor)


def _redis() -> str:
    if (url := config().redis_url) is None:
        return "not used"
    try:
        redis.Redis.from_url(url.get_secret_value(), socket_timeout=3).ping()
    except (redis.RedisError, ValueError) as error:
        raise Ailment(error, "check MYELINATE_REDIS_URL, and that Redis is up") from None
    return "answers"


def _model() -> str:
    if not config().has_model:
        return f"not used: the provider is {config().provider}"
    # The limit that jobs ask for, which a server refuses if its model's is lower.
    limit = config().llm_max_tokens
    request = llm.Request("Answer in JSON.", "Set ok to true.", Pong, limit, _MODEL_SECONDS)
    try:
        answer_in(llm.complete(request).text, Pong)
    except llm.ModelFailed as error:
        raise Ailment(error, f"check {_MODEL_SETTINGS[config().provider]}") from None
    return f"{config().llm_model} answers in JSON"


def _embedder() -> str:
    settings = config()
    if not settings.has_embedder:
        return "not used: recall goes by keyword"
    is_local = settings.embeddings_provider == "local"
    try:
        space = Space(embedder_open(settings))
        started = time.monotonic()
        space.check(_MODEL_SECONDS)
    except EmbeddingFailed as error:
        raise Ailment(error, _LOCAL_FIX if is_local else _ENDPOINT_FIX) from None
    seconds = time.monotonic() - started
    if seconds > settings.embeddings_timeout_seconds and not is_local:
        problem = f"it took {seconds:.1f} s, longer than a recall waits"
        raise Ailment(problem, "raise MYELINATE_EMBEDDINGS_TIMEOUT_SECONDS, or use a nearer one")
    name = settings.embeddings_model_name
    return f"{name} gives {space.dimensions} numbers in {seconds * 1000:.0f} ms"


CHECKS: dict[str, Callable[[], str]] = {
    "settings": _settings,
    "database": _database,
    "redis": _redis,
    "model": _model,
    "embedder": _embedder,
}


class Command(BaseCommand):
    help = "Test the settings against what they name, and say how to fix them. Exits 1 on a fault."
    requires_system_checks: list[str] = []

    def handle(self, *args: Any, **options: Any) -> None:
        is_well = True
        for name, check in CHECKS.items():
            try:
                self.stdout.write(f"ok    {name}: {check()}")
            except Ailment as ailment:
                is_well = False
                self.stdout.write(f"FAIL  {name}: {ailment}")
        if not is_well:
            raise SystemExit(1)
