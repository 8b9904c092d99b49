"""The real server on the run's kind of database: start-up, load, stopping and `kill -9`."""

import os
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import psycopg
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.operations.services import free_port
from tests.support.server import ROOT, kill, wait_until

PEER_SETTINGS = {
    "db_pool_size": 5,
    "db_max_overflow": 10,
    "worker_enabled": "true",
    "worker_concurrency": 2,
    "worker_poll_seconds": 0.5,
    "worker_metrics_port": 9464,
    "job_max_attempts": 3,
}


def sample(page, name, **labels):
    samples = (s for family in text_string_to_metric_families(page) for s in family.samples)
    wanted = [s for s in samples if s.name == f"myelinate_{name}"]
    return sum(s.value for s in wanted if labels.items() <= s.labels.items())


def jobs_are_done(client):
    return {job["status"] for job in client.get("/v1/admin/jobs").json()} == {"done"}


def test_replicas_with_the_peers_settings_start_together_and_count_across_processes(deployment):
    url = deployment.settings["database_url"]
    url = f"{url.replace('://', '+asyncpg://')}?ssl=prefer" if url else "sqlite+aiosqlite:///./m.db"
    deployment.settings |= PEER_SETTINGS | {"database_url": url}
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(lambda n: deployment.serve("--workers", n), ["3", "1"])

    def run(number):
        with first.client() as client:  # A new connection, which any process may accept.
            client.post("/v1/recall", json={"query": "anything"}).raise_for_status()
            client.post("/v1/episodes", json={"outcome": "failure"}).raise_for_status()

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(run, range(24)))
    with first.client() as client, second.client() as other:
        assert len(other.get("/v1/agents/default/export").text.splitlines()) == 24
        wait_until(lambda: jobs_are_done(other))
        page = client.get("/metrics").text
    assert sample(page, "recalls_total") == 24
    assert sample(page, "episodes_total", outcome="failure") == 24
    assert sample(page, "http_seconds_count", route="/v1/recall", status="200") == 24
    assert deployment.log() == ""


def test_32_clients_on_two_processes_meet_no_locked_database(deployment):
    server = deployment.serve("--workers", "2")

    def runs(number):
        scope = {"agent_id": f"agent-{number % 4}"}
        with server.client() as client:
            for turn in range(8):
                recall = client.post("/v1/recall", json={"scope": scope, "query": "anything"})
                run = {"scope": scope, "outcome": "failure", "task": f"task {turn}"}
                run["recall_id"] = recall.raise_for_status().json()["recall_id"]
                client.post("/v1/episodes", json=run).raise_for_status()

    with ThreadPoolExecutor(32) as pool:
        list(pool.map(runs, range(32)))
    with server.client() as client:
        wait_until(lambda: jobs_are_done(client))
        assert len(client.get("/v1/agents/agent-0/export").text.splitlines()) == 64
    assert deployment.log() == ""


def is_inserting_runs(deployment):
    """Whether a transaction has written rows of a batch that it has not committed."""
    if url := deployment.settings["database_url"]:
        with psycopg.connect(url) as database:
            size = database.execute("SELECT pg_relation_size('episodes_episode')").fetchone()[0]
            return size > 0
    journal = deployment.folder / ".myelinate/myelinate.sqlite3-wal"
    return journal.exists() and journal.stat().st_size > 1_500_000


def test_a_batch_cut_off_by_kill_9_is_stored_whole_or_not_at_all(deployment):
    server = deployment.serve(worker_enabled=False)
    batch = [{"task": f"{n} " + "words " * 550, "idempotency_key": str(n)} for n in range(1000)]

    def send():
        with server.client() as client, suppress(httpx.TransportError):
            return client.post("/v1/episodes:batch", json=batch)

    with ThreadPoolExecutor() as pool:
        answer = pool.submit(send)
        while not (answer.done() or is_inserting_runs(deployment)):
            time.sleep(0.002)
        kill(server.process)
    server = deployment.serve(worker_enabled=False)
    with server.client() as client:
        stored = len(client.get("/v1/agents/default/export").text.splitlines())
        assert stored in ([1000] if answer.result() else [0, 1000])
        assert send().status_code == 200
        assert len(client.get("/v1/agents/default/export").text.splitlines()) == 1000


def test_a_worker_with_no_redis_runs_jobs_and_both_stop_cleanly(deployment, monkeypatch):
    temporary = deployment.folder / "tmp"
    temporary.mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    port, heartbeat = free_port(), {"worker_heartbeat_file": deployment.folder / "heartbeat"}
    deployment.settings |= {"worker_enabled": False, "metrics_token": "for-prometheus"}
    worker = deployment.start(
        "worker", "--host", "127.0.0.1", worker_metrics_port=port, **heartbeat
    )
    server = deployment.serve()
    with server.client() as client:
        client.post("/v1/agents/default/reflect").raise_for_status()
        wait_until(lambda: jobs_are_done(client))
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as scraper:
        assert scraper.get("/metrics").status_code == 401
        scraper.headers["Authorization"] = "Bearer for-prometheus"
        wait_until(lambda: sample(scraper.get("/metrics").text, "jobs_total", status="done"))

    def health(port, **settings):
        return deployment.command("healthcheck", "--port", str(port), **settings)

    assert health(httpx.URL(server.url).port).returncode == 0
    assert health(free_port(), **heartbeat).returncode == 0
    for process in (worker, server.process, worker):  # A second signal must not cut it short.
        process.terminate()
        time.sleep(0.001)
    assert (server.process.wait(20), worker.wait(20)) == (0, 0)
    assert (list(temporary.iterdir()), deployment.log()) == ([], "")
    os.utime(heartbeat["worker_heartbeat_file"], (0, 0))
    dead = health(free_port(), **heartbeat)
    assert dead.returncode == 1
    assert "heartbeat" in dead.stderr and "no server answers" in dead.stderr


@pytest.mark.parametrize(
    ("command", "settings", "named"),
    [
        ("worker", {"llm_provider": "openai_compatible", "llm_baseurl": "x"}, "LLM_BASEURL"),
        ("worker", {"redis_url": "redis://:sesame/x@127.0.0.1"}, "REDIS_URL"),
        ("serve", {"redis_url": "redis://:sesame/x@127.0.0.1"}, "REDIS_URL"),
    ],
)
def test_a_setting_that_would_fail_every_job_stops_the_start(deployment, command, settings, named):
    result = deployment.command(command, "--host", "127.0.0.1", **settings)

    assert result.returncode == 1
    assert named in result.stderr
    assert "sesame" not in result.stderr and "Traceback" not in result.stderr


def test_the_version_is_the_products(deployment):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]

    assert deployment.command("--version").stdout.strip() == project["version"]
