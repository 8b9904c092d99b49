"""The Django settings for single sign-on, rate limits and CORS."""

from typing import Any

from myelinate.core.config import Config

ACCESS_APPS: list[str] = []
ACCESS_MIDDLEWARE: list[str] = []


def access_settings(config: Config) -> dict[str, Any]:
    return {}
