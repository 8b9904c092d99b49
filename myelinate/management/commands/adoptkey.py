from typing import Any

from django.core.management.base import BaseCommand

from accounts.installation import secret_key_adopt
from myelinate.database import database_prepare


class Command(BaseCommand):
    help = "Make this secret key the one that the database expects. Everyone signs in again."

    def handle(self, *args: Any, **options: Any) -> None:
        database_prepare()
        secret_key_adopt()
        self.stdout.write("The database now expects this secret key.")
