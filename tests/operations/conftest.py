import pytest

from accounts import jobs, schedule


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
