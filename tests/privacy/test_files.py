"""What is erased or purged must also be gone from SQLite's files."""

import sqlite3
from contextlib import closing

import pytest

from tests.support.server import Deployment, wait_until

# Of some 17,000 mentions. SQLite does not clear the gap in a page that it rearranges.
FRAGMENTS = 500


@pytest.fixture
def served(tmp_path):
    deployment = Deployment(tmp_path, worker_poll_seconds=0.1, llm_provider="none")
    try:
        with deployment.serve().client() as client:
            runs = [
                {"scope": {"user_id": user}, "task": f"Words of {user}. " * (1 + number**2 % 400)}
                for number in range(100)
                for user in ("zq7user", "bob")
            ]
            client.post("/v1/episodes:batch", json=runs).raise_for_status()
            yield deployment, client
    finally:
        deployment.stop()


def on_disk(deployment):
    return b"".join(path.read_bytes() for path in deployment.folder.glob(".myelinate/*"))


def test_an_erased_user_is_overwritten(served):
    deployment, client = served

    client.delete("/v1/admin/users/zq7user").raise_for_status()

    assert on_disk(deployment).count(b"zq7user") < FRAGMENTS < on_disk(deployment).count(b"bob")
    assert deployment.command("backup", "copy").returncode == 0
    assert b"zq7user" not in (deployment.folder / "copy").read_bytes()


def test_a_long_reader_only_delays_that(served):
    deployment, client = served
    with closing(sqlite3.connect(deployment.folder / ".myelinate/myelinate.sqlite3")) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM episodes_episode")
        client.delete("/v1/admin/users/zq7user", timeout=10).raise_for_status()

    wait_until(lambda: on_disk(deployment).count(b"zq7user") < FRAGMENTS)


def test_purged_runs_are_overwritten(served):
    deployment, _ = served

    assert deployment.command("purge", episode_retention_days=0).returncode == 0

    assert on_disk(deployment).count(b"Words of") < FRAGMENTS
