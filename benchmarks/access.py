"""What the rate limits add to a request: python -m benchmarks.access

With MYELINATE_REDIS_URL set, the limits are counted in that Redis.
"""

import os
import statistics
import time
from collections.abc import Callable

import django


def median_microseconds(call: Callable[[], object]) -> float:
    seconds = []
    for _ in range(5000):
        start = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds) * 1e6


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "myelinate.settings")
    django.setup()
    from django.test import RequestFactory

    from myelinate.access.limits import client_address, is_over_limit

    request = RequestFactory().get("/", HTTP_X_FORWARDED_FOR="198.51.100.1")
    checks = {
        "per address": lambda: is_over_limit("benchmark", client_address(request), 10**9),
        "per principal": lambda: is_over_limit("benchmark", "key:benchmark", 10**9),
    }
    for name, check in checks.items():
        print(f"{name:14} {median_microseconds(check):6.0f} µs")


if __name__ == "__main__":
    main()
