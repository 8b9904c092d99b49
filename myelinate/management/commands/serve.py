import logging
from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.db import connections

from accounts.actors import SCOPES, open_actor
from accounts.installation import SECRET_KEY_MISMATCH, secret_key_matches
from accounts.users import sign_in_link, user_grant
from myelinate.core.config import config
from myelinate.database import database_prepare
from myelinate.environment import variables_check
from myelinate.server import Server

log = logging.getLogger("myelinate")

LOOPBACK = ("127.0.0.1", "localhost", "::1")


class Command(BaseCommand):
    help = "Migrate the database, then run the server."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", help="default: 0.0.0.0, or loopback with no credentials")
        parser.add_argument("--port", type=int, default=8080)
        parser.add_argument("--workers", type=int, default=1, help="processes (default: 1)")

    def handle(self, *args: Any, host: str | None, port: int, workers: int, **options: Any) -> None:
        if workers < 1 or not 0 <= port <= 65535:
            raise CommandError("--workers must be at least 1, and --port from 0 to 65535")
        variables_check(config())
        config().check_can_serve()
        if config().is_open:
            log.warning("auth.disabled: no credentials are set, so only this machine is served")
            host = host if host in LOOPBACK else LOOPBACK[0]
        database_prepare()
        if not secret_key_matches():
            log.warning(SECRET_KEY_MISMATCH)
        host = host or "0.0.0.0"
        name = f"[{host}]" if ":" in host else host
        Server(
            bind=f"{name}:{port}",
            workers=workers,
            on_ready=lambda bound: self._announce(f"http://{name}:{bound}"),
        ).run()

    def _announce(self, address: str) -> None:
        base = (config().public_url or address).rstrip("/")
        console = f"{base}/admin/"
        if config().is_open:
            actor = open_actor()
            user = user_grant(username=actor.tenant, scopes=SCOPES, actor=actor)
            console = sign_in_link(user=user, tenant=actor.tenant, base_url=address)
            connections.close_all()  # The workers are forked next, and must not share it.
        self.stdout.write(f"API      {address}\nConsole  {console}\nLearner  {config().provider}")
        self.stdout.flush()
