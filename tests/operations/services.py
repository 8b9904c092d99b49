"""A PostgreSQL and a Redis on loopback that are the caller's own, to stop and kill."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from tests.support.server import wait_until

# Debian keeps the server's programs off the PATH.
POSTGRES_PATH = os.pathsep.join(
    [*map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)), os.environ["PATH"]]
)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Postgres:
    def __init__(self):
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="myelinate-postgres-")), free_port()
        self.url = f"postgresql://postgres@127.0.0.1:{self.port}/postgres"
        self._user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.

    def __enter__(self):
        if self._user:
            shutil.chown(self.folder, self._user)
        self.run("initdb", "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync")
        self.start()
        return self

    def __exit__(self, *error):
        self.crash()
        shutil.rmtree(self.folder)

    def run(self, program, *arguments):
        command = [shutil.which(program, path=POSTGRES_PATH), *arguments]
        subprocess.run(command, cwd=self.folder, user=self._user, check=True, capture_output=True)

    def start(self):
        if not (self.folder / "data/postmaster.pid").exists():
            options = f"-h 127.0.0.1 -p {self.port} -k {self.folder}"
            self.run("pg_ctl", "start", "-D", "data", "-l", "log", "-o", options)

    def crash(self):
        """No checkpoint, and open transactions are cut off: the next start recovers."""
        if (self.folder / "data/postmaster.pid").exists():
            self.run("pg_ctl", "stop", "-D", "data", "-m", "immediate")


class Redis:
    def __init__(self):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self.crash()

    def start(self):
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        wait_until(lambda: is_listening(self.port))

    def crash(self):
        self.process.kill()
        self.process.wait()
