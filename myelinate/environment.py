"""Turns the configuration into what Django needs: a database and a secret key."""

import io
import logging
import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import environ
from django.core.exceptions import ImproperlyConfigured
from dotenv import load_dotenv
from dotenv.parser import parse_stream
from redis.connection import parse_url

from myelinate.core.config import PREFIX, Config, unknown_variables

log = logging.getLogger("myelinate")

_NOT_A_URL = "not a valid URL (percent-encode the password)"
# A database host that has vanished is given up on in seconds, not in TCP's quarter of an hour.
_TIMEOUTS = {
    "connect_timeout": 3,
    "tcp_user_timeout": 10_000,
    "keepalives_idle": 30,
    "keepalives_interval": 5,
}


def variables_check(config: Config) -> None:
    """For processes that run long, and would otherwise fail job after job."""
    if unknown := unknown_variables(os.environ):
        log.warning("these variables have no effect: %s", ", ".join(unknown))
    config.check_provider()
    config.check_embedder()
    try:
        if config.redis_url:
            parse_url(config.redis_url.get_secret_value())  # type: ignore[no-untyped-call]
    except ValueError:
        raise ImproperlyConfigured(f"MYELINATE_REDIS_URL: {_NOT_A_URL}") from None


def env_file_load(path: Path) -> None:
    """A setting that cannot be read stops the start, since its default may be another database.

    django-environ's reader keeps a trailing comment in the value, and logs the lines that it skips.
    """
    try:
        text = path.read_text("utf-8-sig")
    except (FileNotFoundError, IsADirectoryError):  # Some call their virtual environment `.env`.
        return
    except OSError as error:
        raise ImproperlyConfigured(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise ImproperlyConfigured(f"{path} is not UTF-8 text: save it as UTF-8")
    for entry in parse_stream(io.StringIO(text)):
        written, line = entry.original
        if entry.error and PREFIX in written.upper():
            line += written.removesuffix(written.lstrip()).count("\n")
            raise ImproperlyConfigured(f"{path}, line {line}: write NAME=value, and close quotes")
    load_dotenv(stream=io.StringIO(text))


def _data_dir(config: Config) -> Path:
    try:
        config.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ImproperlyConfigured(f"MYELINATE_DATA_DIR: {error}") from None
    return config.data_dir.resolve()


def secret_key(config: Config) -> str:
    if config.secret_key:
        return config.secret_key.get_secret_value()
    path = _data_dir(config) / "secret_key"
    if not path.exists():
        # Linked into place whole, with mode 0600, so processes that start together agree.
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(50))
            draft.flush()
            path.hardlink_to(draft.name)
    return path.read_text().strip()


def database(config: Config) -> dict[str, Any]:
    if config.database_url is None:
        return sqlite_database(_data_dir(config) / "myelinate.sqlite3")
    scheme, _, rest = config.database_url.get_secret_value().partition("://")
    engine = scheme.partition("+")[0].lower()  # SQLAlchemy's URLs name a driver after the plus.
    if engine not in ("sqlite", "postgres", "postgresql"):
        raise ImproperlyConfigured("MYELINATE_DATABASE_URL: use postgresql://… or sqlite:///…")
    try:
        parsed: dict[str, Any] = environ.Env.db_url_config(f"{engine}://{rest}")
    except ValueError:
        raise ImproperlyConfigured(f"MYELINATE_DATABASE_URL: {_NOT_A_URL}") from None
    if engine == "sqlite":
        if parsed["NAME"] == ":memory:":
            raise ImproperlyConfigured("MYELINATE_DATABASE_URL: SQLite needs a file")
        path = Path(parsed["NAME"]).resolve()
        if not path.parent.is_dir():
            raise ImproperlyConfigured(f"MYELINATE_DATABASE_URL: there is no folder {path.parent}")
        return sqlite_database(path)
    if not parsed.get("NAME"):
        raise ImproperlyConfigured("MYELINATE_DATABASE_URL: name a database, as in …:5432/name")
    return {
        "CONN_MAX_AGE": None,
        "CONN_HEALTH_CHECKS": True,
        **parsed,
        "ENGINE": "myelinate.backends.postgresql",
        "OPTIONS": _TIMEOUTS | _libpq_options(parsed.get("OPTIONS", {})),
    }


def _libpq_options(given: dict[str, Any]) -> dict[str, Any]:
    """From a URL that may have been written for asyncpg."""
    options = {k: v for k, v in given.items() if not k.endswith("statement_cache_size")}
    # Statements are prepared on their second use, unless a pooler cannot take them.
    may_prepare = all(given[name] for name in given.keys() - options.keys())
    options["prepare_threshold"] = 1 if may_prepare else None
    if "ssl" in options:
        mode = str(options.pop("ssl")).lower()
        options["sslmode"] = {"true": "require", "false": "disable"}.get(mode, mode)
    return options


def sqlite_database(path: Path) -> dict[str, Any]:
    return {
        "ENGINE": "myelinate.backends.sqlite",
        "NAME": str(path),
        "CONN_MAX_AGE": None,
        "OPTIONS": {
            # SQLite has no row locks, so each transaction takes the write lock at its start.
            "transaction_mode": "IMMEDIATE",
            "timeout": 30,
            # Only some builds overwrite deleted rows by default.
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; "
            "PRAGMA secure_delete=ON",
        },
    }
