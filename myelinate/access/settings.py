"""The Django settings for single sign-on, rate limits and CORS."""

from typing import Any

from myelinate.core.config import Config

ACCESS_APPS = [
    "myelinate.access",
    "drf_spectacular_sidecar",  # It only ships the files of Swagger UI and Redoc.
]
ACCESS_MIDDLEWARE = [
    "myelinate.access.cors.cors",  # First, so that a web page can read the refusals below.
    "myelinate.access.limits.address_limit",
    "myelinate.middleware.refuse_bad_body",
]


def access_settings(config: Config) -> dict[str, Any]:
    return {
        "AUTHENTICATION_BACKENDS": [
            "django.contrib.auth.backends.ModelBackend",
            "myelinate.access.sign_on.ProviderBackend",
        ],
        "CACHES": {
            "default": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"},
            "limits": {
                "BACKEND": "accounts.limits.Counters",
                "LOCATION": "limits",
                "OPTIONS": {"MAX_ENTRIES": 50_000},
            },
        },
        "RATELIMIT_USE_CACHE": "limits",
        "CORS_ALLOWED_ORIGINS": config.cors_origins,
        "CORS_ALLOW_ALL_ORIGINS": "*" in config.cors_origins,
        "CORS_URLS_REGEX": r"/(v1/|otlp/|mcp/?$|openapi\.json$)",
        "CORS_ALLOW_HEADERS": [
            *("authorization", "content-type", "content-encoding", "traceparent", "tracestate"),
            *("x-tenant-id", "x-agent-id", "x-request-id"),
            *("mcp-protocol-version", "mcp-method", "mcp-name", "mcp-session-id"),
        ],
        "CORS_EXPOSE_HEADERS": ["link", "retry-after", "www-authenticate", "x-request-id"],
    }
