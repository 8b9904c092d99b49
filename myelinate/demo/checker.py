"""The team's conventions, enforced on what the agent wrote. The agent never sees this file."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from myelinate.demo.tasks import Kind


@dataclass(frozen=True)
class Conventions:
    subject_length: int = 50
    trailer: str = "Team: storefront"
    lock_timeout: str = "5s"
    table_prefix: str = "shop_"
    registry: str = "registry.example.com"
    user: int = 10001
    signature: str = "The Storefront Team"

    def check(self, kind: Kind, output: str) -> list[str]:
        """One line for each convention that `output` breaks."""
        checks = {
            "commit": self._commit,
            "migration": self._migration,
            "dockerfile": self._dockerfile,
            "reply": self._reply,
        }
        return list(checks[kind](output.splitlines() or [""]))

    def _commit(self, lines: list[str]) -> Iterator[str]:
        if len(lines[0]) > self.subject_length:
            excess = f"{len(lines[0])} > {self.subject_length}"
            yield f"COMMIT_EDITMSG:1: subject is too long ({excess} characters)"
        if lines[-1] != self.trailer:
            yield f"COMMIT_EDITMSG:{len(lines)}: commit must end with the trailer '{self.trailer}'"

    def _migration(self, lines: list[str]) -> Iterator[str]:
        if lines[0] != f"SET lock_timeout = '{self.lock_timeout}';":
            yield f"up.sql:1: migration must first set lock_timeout to '{self.lock_timeout}'"
        for number, line in enumerate(lines, 1):
            table = re.match(r"CREATE TABLE (\w+)", line)
            if table and not table[1].startswith(self.table_prefix):
                demand = f"must start with the prefix '{self.table_prefix}'"
                yield f"up.sql:{number}: table '{table[1]}' {demand}"

    def _dockerfile(self, lines: list[str]) -> Iterator[str]:
        if not lines[0].startswith(f"FROM {self.registry}/"):
            yield f"Dockerfile:1: base image must come from the registry '{self.registry}'"
        if f"USER {self.user}" not in lines:
            yield f"Dockerfile:{len(lines)}: container must run as user {self.user}"

    def _reply(self, lines: list[str]) -> Iterator[str]:
        if lines[-1] != self.signature:
            yield f"reply.txt:{len(lines)}: reply must be signed '{self.signature}'"
