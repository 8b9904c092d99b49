import time
from argparse import ArgumentParser
from typing import Any

import httpx
from django.core.management.base import BaseCommand, CommandError

from myelinate.core.config import config


class Command(BaseCommand):
    help = "Exit with 0 if this container's server, worker or beat is alive, else with 1."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--port", type=int, default=8080, help="the server's (default: 8080)")
        parser.add_argument(
            "--max-age", type=float, default=60, help="of a heartbeat, in seconds (default: 60)"
        )

    def handle(self, *args: Any, port: int, max_age: float, **options: Any) -> None:
        heartbeat, problems = config().worker_heartbeat_file, []
        if heartbeat and heartbeat.exists():
            if (age := time.time() - heartbeat.stat().st_mtime) <= max_age:
                return
            problems.append(f"the heartbeat is {age:.0f} s old")
        try:
            status = httpx.get(f"http://127.0.0.1:{port}/healthz", trust_env=False).status_code
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            problems.append(f"no server answers on port {port}: {error}")
        else:
            if status in (200, 429):  # A server that limits its callers is alive.
                return
            problems.append(f"the server answered {status}")
        raise CommandError("; ".join(problems))
