"""The limit per client address, which comes before everything else that a request costs."""

import os
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from django.http import HttpRequest, HttpResponseBase

from accounts.api.errors import error_response
from accounts.limits import RateLimited, is_over_limit
from myelinate.core.config import config
from myelinate.middleware import Handler

__all__ = ["address_limit", "client_address", "is_over_limit"]


def address_limit(get_response: Handler) -> Handler:
    def handle(request: HttpRequest) -> HttpResponseBase:
        if is_over_limit("address", client_address(request), config().ip_rate_limit_per_minute):
            return error_response(RateLimited())
        return get_response(request)

    return handle


def client_address(request: HttpRequest) -> str:
    """The nearest hop that is not a trusted proxy. For IPv6 it is the /64, which one host owns."""
    proxies = os.environ.get("FORWARDED_ALLOW_IPS", "127.0.0.1,::1")  # gunicorn reads it too.
    hop: str = request.META.get("REMOTE_ADDR", "")
    earlier = request.META.get("HTTP_X_FORWARDED_FOR", "").split(",")
    name, is_proxy = _read_hop(hop, proxies)
    while is_proxy and earlier and (hop := earlier.pop().strip()):
        name, is_proxy = _read_hop(hop, proxies)
    return name


@lru_cache(maxsize=4096)
def _read_hop(hop: str, proxies: str) -> tuple[str, bool]:
    """Its name for the limit, and whether it is a trusted proxy."""
    address = _address(hop)
    if address is None:
        return "unknown", False
    trusted = [entry.strip() for entry in proxies.split(",") if entry.strip()]
    is_proxy = "*" in trusted or any(address in ip_network(entry) for entry in trusted)
    return str(address if address.version == 4 else ip_network((address, 64), False)), is_proxy


def _address(hop: str) -> IPv4Address | IPv6Address | None:
    if hop.startswith("[") or hop.count(":") == 1:  # Some proxies add the port.
        hop = hop.lstrip("[").partition("]" if hop.startswith("[") else ":")[0]
    try:
        address = ip_address(hop)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address
