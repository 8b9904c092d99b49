"""The Django settings for single sign-on, rate limits and CORS."""

from typing import Any

from myelinate.core.config import Config

ACCESS_APPS: list[str] = []
ACCESS_MIDDLEWARE: list[str] = ["myelinate.access.limits.address_limit"]


def access_settings(config: Config) -> dict[str, Any]:
    return {
        "CACHES": {
            "default": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"},
            "limits": {
                "BACKEND": "accounts.limits.Counters",
                "LOCATION": "limits",
                "OPTIONS": {"MAX_ENTRIES": 50_000},
            },
        },
        "RATELIMIT_USE_CACHE": "limits",
    }
