import os

import pytest

from accounts import jobs, schedule
from tests.operations.services import POSTGRES_PATH, Postgres, Redis
from tests.support.server import new_database


@pytest.fixture
def kind(monkeypatch):
    """Registers a kind of job for one test."""

    def register(name, run=lambda job: None, **options):
        monkeypatch.setitem(jobs.kinds, name, jobs.JobKind(run, **options))

    return register


@pytest.fixture
def entries(monkeypatch):
    """An empty schedule."""
    monkeypatch.setattr(schedule, "entries", {})
    return schedule.entries


@pytest.fixture(scope="session")
def once():
    """For tests that bring their own database, and so would only be repeated."""
    if os.environ.get("TEST_DATABASE_URL"):
        pytest.skip("runs without TEST_DATABASE_URL")


@pytest.fixture(scope="session")
def own_postgres(once, program):
    program("initdb", POSTGRES_PATH)
    with Postgres() as server:
        yield server


@pytest.fixture
def postgres_url(own_postgres):
    """An empty database, on a server that the test may crash."""
    with new_database(own_postgres.url) as url:
        yield url
        own_postgres.start()


@pytest.fixture
def redis(once, program):
    program("redis-server")
    with Redis() as server:
        yield server
