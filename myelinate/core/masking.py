"""Redaction as the deployment has set it."""

from typing import Any

from myelinate.core.config import config
from myelinate.core.redaction import redact, redact_json


def masked(text: str) -> str:
    return redact(text) if text and config().redact_pii else text


def masked_json(value: Any) -> Any:
    return redact_json(value) if value and config().redact_pii else value
