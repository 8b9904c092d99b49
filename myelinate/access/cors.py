"""CORS, which costs nothing while no origin is listed."""

from corsheaders.middleware import CorsMiddleware
from django.core.exceptions import MiddlewareNotUsed

from myelinate.core.config import config
from myelinate.middleware import Handler


def cors(get_response: Handler) -> CorsMiddleware:
    if not config().cors_origins:
        raise MiddlewareNotUsed
    return CorsMiddleware(get_response)
