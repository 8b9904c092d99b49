"""Rate limits: django-ratelimit's one-minute windows, counted in Redis or in this process."""

import logging
import time
from functools import cache
from typing import Any

import redis
from django.core.cache.backends.locmem import LocMemCache
from django_ratelimit.core import is_ratelimited
from redis.backoff import NoBackoff
from redis.retry import Retry

from myelinate.core.config import config
from myelinate.core.errors import Refusal

log = logging.getLogger("myelinate.limits")

WINDOW_SECONDS = 60
REDIS_TIMEOUT_SECONDS = 0.25
REDIS_REST_SECONDS = 5.0


class RateLimited(Refusal):
    status = 429
    retry_after = WINDOW_SECONDS

    def __init__(self) -> None:
        super().__init__("rate limit exceeded")


def is_over_limit(group: str, key: str, per_minute: int) -> bool:
    """Counts this call. A limit of 0 is no limit."""
    return per_minute > 0 and is_ratelimited(
        None, group, key=lambda *_: key, rate=(per_minute, WINDOW_SECONDS), increment=True
    )


class _SharedCounters:
    def __init__(self, url: str) -> None:
        self._redis = redis.Redis.from_url(
            url,
            socket_timeout=REDIS_TIMEOUT_SECONDS,
            socket_connect_timeout=REDIS_TIMEOUT_SECONDS,
            retry=Retry(NoBackoff(), 0),
        )
        self._rests_until = 0.0

    def count(self, key: str) -> int:
        """0 while Redis is down, which costs one request one time-out in each rest."""
        if self._rests_until:
            if time.monotonic() < self._rests_until:
                return 0
            self._rest()  # The other threads go on without Redis while this one tries it.
        together = self._redis.pipeline()
        together.incr(key)
        together.expire(key, WINDOW_SECONDS)
        try:
            count: int = together.execute()[0]
        except redis.RedisError as error:
            if not self._rests_until:
                log.warning("Redis is down, so each process counts requests alone: %s", error)
            self._rest()
            return 0
        self._rests_until = 0.0
        return count

    def _rest(self) -> None:
        self._rests_until = time.monotonic() + REDIS_REST_SECONDS


_shared_counters = cache(_SharedCounters)


class Counters(LocMemCache):
    """The cache that django-ratelimit counts in.

    Django's Redis cache takes three round trips a count, and raises while Redis is down. This
    takes one, and counts in memory as well, so an outage starts from the right number.
    """

    def add(self, key: Any, value: Any, timeout: Any = None, version: int | None = None) -> bool:
        super().add(key, 0, timeout, version)
        return False  # Another replica may have counted already, so `incr` has to follow.

    def incr(self, key: Any, delta: int = 1, version: int | None = None) -> int:
        own = super().incr(key, delta, version)
        url = config().redis_url
        return max(own, _shared_counters(url.get_secret_value()).count(key)) if url else own
