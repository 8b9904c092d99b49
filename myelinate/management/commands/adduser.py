from argparse import ArgumentParser
from getpass import getpass
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management.base import BaseCommand, CommandError

from accounts.actors import SCOPES, Actor, tenant_checked
from accounts.installation import SECRET_KEY_MISMATCH, secret_key_matches
from accounts.users import LINK_LIFETIME, sign_in_link, user_grant
from myelinate.core.config import config
from myelinate.core.errors import Refusal
from myelinate.database import database_prepare


class Command(BaseCommand):
    help = "Create or update a console user and print a single-use sign-in link."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--tenant", required=True)
        parser.add_argument(
            "--scopes",
            help=f"any of {','.join(SCOPES)} (default: unchanged, or review for a new member)",
        )
        parser.add_argument("--password", action="store_true", help="ask for a password to set")
        parser.add_argument("--superuser", action="store_true", help="may choose any tenant")
        parser.add_argument("--url", help="the server's address, for the link")

    def handle(self, *args: Any, name: str, tenant: str, scopes: str | None, **flags: Any) -> None:
        database_prepare()
        if not secret_key_matches():
            self.stderr.write(f"Note: {SECRET_KEY_MISMATCH}")
        try:
            user = user_grant(
                username=name,
                scopes=None if scopes is None else scopes.replace(",", " ").lower().split(),
                password=getpass() if flags["password"] else None,
                superuser=flags["superuser"],
                actor=Actor(name="system:cli", tenant=tenant_checked(tenant)),
            )
        except Refusal as refusal:
            raise CommandError(str(refusal)) from None
        except ValidationError as error:
            raise CommandError(" ".join(error.messages)) from None
        base_url = flags["url"] or config().public_url or "http://127.0.0.1:8080"
        minutes = int(LINK_LIFETIME.total_seconds() // 60)
        self.stderr.write(f"This link signs {name} in once, within {minutes} minutes:", str)
        self.stdout.write(sign_in_link(user=user, tenant=tenant, base_url=base_url))
