"""From variables to a database, a secret key and a pool."""

import os

import pytest
from django.core.exceptions import ImproperlyConfigured

from myelinate import environment
from myelinate.core.config import config_read
from myelinate.server import request_threads


def database(url):
    return environment.database(config_read({"MYELINATE_DATABASE_URL": url}))


def test_an_asyncpg_url_is_translated():
    url = "postgresql+asyncpg://app:p%40ss@db:6432/app?ssl=require&prepared_statement_cache_size=0"
    found = database(url)
    assert (found["PASSWORD"], found["HOST"], found["PORT"]) == ("p@ss", "db", 6432)
    assert found["OPTIONS"]["sslmode"] == "require"
    assert not {"ssl", "prepared_statement_cache_size"} & found["OPTIONS"].keys()
    assert found["OPTIONS"]["prepare_threshold"] is None
    assert database("postgresql://db/app")["OPTIONS"]["prepare_threshold"] == 1


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("mysql://app:sesame@db/app", "use postgresql"),
        ("postgresql://app:sesame@db", "name a database"),
        ("postgresql://app:sesame/x@db/app", "percent-encode"),
        ("sqlite://:memory:", "needs a file"),
        ("sqlite:////no/such/folder/m.db", "no folder"),
    ],
)
def test_a_bad_url_is_refused_without_its_password(url, cause):
    with pytest.raises(ImproperlyConfigured, match=cause) as refusal:
        database(url)
    assert "sesame" not in str(refusal.value)


def test_a_redis_url_needs_its_scheme():
    with pytest.raises(ImproperlyConfigured, match=r"MYELINATE_REDIS_URL.*redis://"):
        config_read({"MYELINATE_REDIS_URL": "cache:6379"})


def test_the_secret_key_is_made_once_and_kept_private(tmp_path):
    config = config_read({"MYELINATE_DATA_DIR": str(tmp_path)})
    assert environment.secret_key(config) == environment.secret_key(config)
    assert (tmp_path / "secret_key").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("pool", "overflow", "threads"), [(10, 20, 10), (10, 0, 4), (10, -1, 10), (0, 0, 2)]
)
def test_threads_and_jobs_fit_the_pool_and_its_overflow(configure, pool, overflow, threads):
    configure(db_pool_size=pool, db_max_overflow=overflow)
    assert request_threads() == threads


@pytest.fixture
def env_file(tmp_path, monkeypatch):
    def read(content):
        monkeypatch.setattr(os, "environ", {"MYELINATE_ENV": "staging"})
        (tmp_path / ".env").write_bytes(content)
        environment.env_file_load(tmp_path / ".env")
        return config_read(os.environ)

    return read


@pytest.mark.parametrize(
    "line",
    [
        "\ufeffMYELINATE_SECRET_KEY=a#b\r\n",
        "MYELINATE_SECRET_KEY=a#b  # from the vault\n",
        "  MYELINATE_SECRET_KEY = a#b\n",
        'export MYELINATE_SECRET_KEY="a#b" \n',
    ],
)
def test_an_env_file_is_read_as_people_write_it(env_file, line):
    config = env_file(f"{line}MYELINATE_ENV=dev".encode())
    assert (config.secret_key.get_secret_value(), config.env) == ("a#b", "staging")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"A=1\n\nMYELINATE_SECRET_KEY: sesame\n", "line 3"),
        (b'MYELINATE_SECRET_KEY="sesame\n', "line 1"),
        ("MYELINATE_SECRET_KEY=sesame".encode("utf-16"), "UTF-8"),
        ("MYELINATE_SECRET_KEY=sesame".encode("utf-16-le"), "UTF-8"),
    ],
)
def test_an_env_file_that_cannot_be_read_stops_the_start(env_file, caplog, content, cause):
    with pytest.raises(ImproperlyConfigured, match=cause) as refusal:
        env_file(content)
    assert "sesame" not in f"{refusal.value}{caplog.text}"
