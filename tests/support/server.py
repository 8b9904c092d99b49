"""The real `myelinate serve`, on a database of its own."""

import os
import secrets
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import psycopg

ROOT = Path(__file__).parents[2]
BOOTSTRAP_KEY = "bootstrap-key-for-tests"


def wait_until(check, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return result


@contextmanager
def new_database(server_url):
    """The URL of an empty database on a PostgreSQL server, or with no server "" for SQLite."""
    if not server_url:
        yield ""
        return
    name = f"myelinate_{secrets.token_hex(6)}"
    with psycopg.connect(server_url, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
    try:
        yield urlsplit(server_url)._replace(path=f"/{name}").geturl()
    finally:
        with psycopg.connect(server_url, autocommit=True) as admin:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


class Deployment:
    """A folder and settings, in which commands run. Settings are named without the prefix."""

    def __init__(self, folder, **settings):
        self.folder = Path(folder)
        self.settings = {
            "bootstrap_admin_key": BOOTSTRAP_KEY,
            "holdout_rate": 0,
            "reflect_debounce_seconds": 0,
            "rate_limit_per_minute": 0,
            "ip_rate_limit_per_minute": 0,
            **settings,
        }
        self.program = [sys.executable, "-m", "myelinate"]
        self._started = []

    def _options(self, settings):
        settings = self.settings | settings
        own = ("MYELINATE_", "DJANGO_", "PROMETHEUS_")
        variables = {k: v for k, v in os.environ.items() if not k.startswith(own)}
        variables |= {f"MYELINATE_{k.upper()}": str(v) for k, v in settings.items()}
        return {"cwd": self.folder, "env": variables | {"PYTHONPATH": str(ROOT)}, "text": True}

    def command(self, *arguments, **settings):
        """Run `myelinate` to its end."""
        command = [*self.program, *arguments]
        return subprocess.run(command, capture_output=True, timeout=180, **self._options(settings))

    def start(self, *arguments, **settings):
        """Start `myelinate` in a process group of its own. It logs to `log()`."""
        with (self.folder / "log").open("a") as log:
            process = subprocess.Popen(
                [*self.program, *arguments],
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,
                **self._options(settings),
            )
        self._started.append(process)
        return process

    def serve(self, *arguments, **settings):
        process = self.start("serve", "--host", "127.0.0.1", "--port", "0", *arguments, **settings)
        lines = [process.stdout.readline().split() for _ in range(2)]
        assert all(lines), self.log()
        return Server(process, url=lines[0][1], console_url=lines[1][1])

    def log(self):
        return (self.folder / "log").read_text()

    def stop(self):
        for process in self._started:
            kill(process)


def kill(process):
    """`kill -9` the process and its children."""
    if process.returncode is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    if process.stdout:
        process.stdout.close()


class Server:
    def __init__(self, process, *, url, console_url):
        self.process, self.url, self.console_url = process, url, console_url

    def client(self, key=BOOTSTRAP_KEY, tenant="acme"):
        headers = {"Authorization": f"Bearer {key}", "X-Tenant-Id": tenant}
        return httpx.Client(base_url=self.url, headers=headers, trust_env=False, timeout=60)

    def mint(self, *scopes, **fields):
        with self.client() as admin:
            body = {"name": "test", "scopes": scopes, **fields}
            return admin.post("/v1/admin/api-keys", json=body).raise_for_status().json()["key"]
