"""The `myelinate` command, which is also `manage.py`."""

import atexit
import os
import shutil
import sys
import tempfile
from importlib.metadata import version

import django
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line
from django.db import OperationalError, ProgrammingError

USAGE = """\
usage: myelinate COMMAND [options]

  serve        Migrate the database, then run the server
  demo         Show the learning loop with a scripted agent
  adduser      Create or update a console user and print a sign-in link
  import       Load a folder of SKILL.md files, or a JSONL file of runs
  doctor       Test the settings, and say how to fix them
  worker       Run jobs in a process of their own
  beat         Run the schedule for Celery workers
  healthcheck  Exit with 0 if this container's server, worker or beat is alive
  purge        Delete what is past its retention period
  backup       Copy the database to one file
  restore      Fill an empty database from a backup, or move from SQLite to PostgreSQL
  adoptkey     Make this secret key the one that the database expects

`myelinate COMMAND --help` lists the options; `myelinate help` adds Django's commands."""


def _share_metrics() -> None:
    """Let gunicorn's processes count together. prometheus_client reads this as it is imported."""
    folder = os.environ["PROMETHEUS_MULTIPROC_DIR"] = tempfile.mkdtemp(prefix="myelinate-metrics-")
    owner = os.getpid()

    @atexit.register
    def remove() -> None:
        if os.getpid() == owner:  # Forked processes inherit this handler.
            shutil.rmtree(folder, ignore_errors=True)


def main() -> None:
    if sys.argv[1:] in ([], ["-h"], ["--help"]):
        print(USAGE)
        return
    if sys.argv[1] in ("--version", "version"):  # Django would give its own.
        print(version("myelinate-server"))
        return
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "myelinate.settings")
    if sys.argv[1] == "serve":
        _share_metrics()
    try:
        django.setup()
        execute_from_command_line()
    except ImproperlyConfigured as error:
        sys.exit(f"myelinate: {error}")
    except (OperationalError, ProgrammingError) as error:
        sys.exit(f"myelinate: the database cannot be used: {error}")
