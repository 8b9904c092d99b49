"""The `myelinate` command, which is also `manage.py`."""

import os
import sys

import django
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line
from django.db import OperationalError

USAGE = """\
usage: myelinate COMMAND [options]

  serve      Migrate the database, then run the server
  adduser    Create or update a console user and print a sign-in link
  demo       Show the learning loop with a scripted agent
  adoptkey   Make this secret key the one that the database expects

`myelinate COMMAND --help` lists the options; `myelinate help` adds Django's commands."""


def main() -> None:
    if sys.argv[1:] in ([], ["-h"], ["--help"]):
        print(USAGE)
        return
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "myelinate.settings")
    try:
        django.setup()
        execute_from_command_line()
    except ImproperlyConfigured as error:
        sys.exit(f"myelinate: {error}")
    except OperationalError as error:
        sys.exit(f"myelinate: the database cannot be used: {error}")
