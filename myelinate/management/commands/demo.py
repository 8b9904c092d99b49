import os
import signal
import subprocess
import sys
import tempfile
from argparse import ArgumentParser
from typing import Any

import httpx
from django.core.management.base import BaseCommand, CommandError

from myelinate.core.config import PREFIX
from myelinate.demo import demo_run

_SETTINGS = {"ENV": "dev", "LLM_PROVIDER": "builtin", "HOLDOUT_RATE": "0"}


class Command(BaseCommand):
    help = "Show the learning loop with a scripted agent, on a server and data of its own."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--port", type=int, default=0, help="default: any free port")
        parser.add_argument("--exit", action="store_true", help="do not leave the console running")

    def handle(self, *args: Any, port: int, **options: Any) -> None:
        variables = {k: v for k, v in os.environ.items() if not k.upper().startswith(PREFIX)}
        variables |= {PREFIX + name: value for name, value in _SETTINGS.items()}
        variables["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
        # In a folder of its own, the server finds no `.env` and no data but the demo's.
        with (
            tempfile.TemporaryDirectory(prefix="myelinate-demo-") as folder,
            subprocess.Popen(
                [sys.executable, "-m", "myelinate", "serve", "--port", str(port)],
                cwd=folder,
                env=variables,
                stdout=subprocess.PIPE,
                text=True,
            ) as server,
        ):
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            try:
                self._play(server, stay=not options["exit"])
            except KeyboardInterrupt:
                pass
            finally:
                server.terminate()

    def _play(self, server: subprocess.Popen[str], *, stay: bool) -> None:
        assert server.stdout
        announced = [server.stdout.readline().split()[1:] for _ in range(2)]
        if not all(announced):
            raise CommandError("the demo's server did not start")
        (address,), (link,) = announced
        try:
            with httpx.Client(base_url=address, trust_env=False, timeout=30) as client:
                result = demo_run(client, self._say)
        except (httpx.HTTPError, TimeoutError) as error:
            raise CommandError(f"the demo stopped: {error}") from None
        if not result.succeeded:
            raise CommandError("the demo did not go as it should: see above")
        if stay:
            self._say(f"\nAPI      {address}\nConsole  {link}")
            self._say("Press Ctrl-C to stop. The demo's data is then deleted.")
            server.wait()

    def _say(self, line: str) -> None:
        self.stdout.write(line)
        self.stdout.flush()
