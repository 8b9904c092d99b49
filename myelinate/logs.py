"""Log lines: JSON outside dev, tagged with request, tenant and job, and free of secrets."""

import json
import logging
import re
from datetime import UTC, datetime
from typing import Any
from urllib.parse import unquote

from django.apps import apps
from pydantic import SecretStr

from myelinate.core.config import Config
from myelinate.core.fields import text_clean
from myelinate.core.log_context import logged_job, logged_tenant
from myelinate.core.redaction import redact

# Masking a shorter secret would garble every word that happens to contain it.
_SHORTEST_SECRET = 6


def logging_settings(config: Config) -> dict[str, Any]:
    level = config.log_level.upper()
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"line": {"()": lambda: LineFormatter(config)}},
        "filters": {"crashes": {"()": lambda: _is_crash}},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "line"}},
        # Libraries stay at warning: below it they log addresses, prompts and headers.
        "root": {"handlers": ["stderr"], "level": "ERROR" if level == "ERROR" else "WARNING"},
        "loggers": {
            "myelinate": {"level": level},
            "django": {"handlers": [], "level": "ERROR"},
            "django.request": {"filters": ["crashes"]},
        },
    }


def _is_crash(record: logging.LogRecord) -> bool:
    """Django names the path, which may hold a sign-in token. Our own line names the route."""
    record.msg, record.args = "the request failed", ()
    return bool(record.exc_info)


def _secrets_of(config: Config) -> list[str]:
    values = [value.get_secret_value() for _, value in config if isinstance(value, SecretStr)]
    passwords = [found[1] for value in values if (found := re.search(r"://[^:/]*:(.*)@", value))]
    found_all = {*values, *passwords, *map(unquote, passwords), config.webhook_url or ""}
    return sorted((s for s in found_all if len(s) >= _SHORTEST_SECRET), key=len, reverse=True)


class LineFormatter(logging.Formatter):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self._secrets, self._is_json = _secrets_of(config), config.env != "dev"

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        message = self._masked(record.getMessage())
        trace = self._masked(self.formatException(record.exc_info)) if record.exc_info else ""
        if not self._is_json:
            return f"{time} {record.levelname} {record.name} {message}\n{trace}".rstrip()
        line = {
            "time": time,
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": message,
            "request_id": _request_id(),
            "tenant_id": logged_tenant.get(),
            "job_id": logged_job.get(),
            "exception": trace,
            **getattr(record, "facts", {}),
        }
        return json.dumps({name: value for name, value in line.items() if value != ""})

    def _masked(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[REDACTED]")
        return redact(text_clean(text))


def _request_id() -> str:
    if not apps.ready:
        return ""
    from accounts.audit import request_id  # Logging is set up before models can be imported.

    return request_id.get()
