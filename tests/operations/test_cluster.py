"""Two servers on one PostgreSQL and one Redis."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.operations.services import Redis
from tests.operations.test_serve import sample
from tests.support.server import BOOTSTRAP_KEY, Deployment, new_database, wait_until

LIMIT = 40


class Pair:
    def __init__(self, deployment, redis):
        self.deployment, self.redis = deployment, redis
        with ThreadPoolExecutor() as pool:
            self.servers = list(pool.map(lambda _: deployment.serve(), range(2)))


@pytest.fixture(scope="module")
def pair(own_postgres, program, tmp_path_factory):
    program("redis-server")
    with new_database(own_postgres.url) as url, Redis() as redis:
        deployment = Deployment(
            tmp_path_factory.mktemp("pair"),
            database_url=url,
            redis_url=redis.url,
            rate_limit_per_minute=LIMIT,
            worker_enabled=False,
            worker_metrics_port=0,
            worker_poll_seconds=0.5,
            log_level="info",
        )
        try:
            yield Pair(deployment, redis)
        finally:
            deployment.stop()
            own_postgres.start()


@pytest.fixture
def clients(pair):
    """One for each server, with a key and so a rate limit of their own."""
    key = pair.servers[0].mint("learn", "review", "admin")
    with pair.servers[0].client(key) as one, pair.servers[1].client(key) as two:
        yield one, two


def recall(client, query, **scope):
    body = {"query": query, "scope": scope}
    return client.post("/v1/recall", json=body).raise_for_status().json()["instructions"]


def test_a_revoked_key_is_refused_by_the_other_server_at_once(pair, clients):
    made = clients[0].post("/v1/admin/api-keys", json={"name": "short-lived"}).json()
    with pair.servers[1].client(made["key"]) as holder:
        assert holder.get("/v1/skills").status_code == 200
        clients[0].delete(f"/v1/admin/api-keys/{made['id']}").raise_for_status()
        assert holder.get("/v1/skills").status_code == 401


def test_a_rollback_shows_in_the_other_servers_next_recall(clients):
    one, two = clients
    for rule in ("Tag the release before building.", "Build the release before tagging."):
        skill = {"name": "release", "description": "Cut a release", "bullets": [{"content": rule}]}
        one.post("/v1/skills", json=skill).raise_for_status()
        assert rule in recall(two, "cut a release")
    skill_id = one.get("/v1/skills/release").json()["id"]
    one.post(f"/v1/skills/{skill_id}/rollback", json={"version": 1}).raise_for_status()
    assert "Tag the release before building." in recall(two, "cut a release")


def test_an_erasure_shows_in_the_other_servers_next_recall(clients):
    one, two = clients
    memory = {"scope": {"user_id": "u1"}, "content": "Keeps bees in the garden."}
    one.post("/v1/memories", json=memory).raise_for_status()
    assert "bees" in recall(two, "bees in the garden", user_id="u1")
    one.delete("/v1/admin/users/u1").raise_for_status()
    assert "bees" not in recall(two, "bees in the garden", user_id="u1")


def test_the_rate_limit_is_shared(pair):
    def statuses():
        key = pair.servers[0].mint("learn")
        with pair.servers[0].client(key) as one, pair.servers[1].client(key) as two:
            return [(one, two)[n % 2].get("/v1/skills").status_code for n in range(LIMIT + 2)]

    # A key's fixed window may turn over during a try.
    assert any(statuses() == [200] * LIMIT + [429] * 2 for _ in range(4))


def test_with_redis_down_runs_go_on_and_their_jobs_follow(pair, clients):
    one, two = clients
    worker = pair.deployment.start("worker")
    one.post("/v1/agents/outage/reflect").raise_for_status()
    wait_until(lambda: is_idle(pair))
    pair.redis.crash()
    try:
        for client in clients:
            assert recall(client, "anything", agent_id="outage") == ""
            run = {"scope": {"agent_id": "outage"}, "outcome": "failure"}
            assert client.post("/v1/episodes", json=run).json()["reflection_scheduled"]
        assert 429 in (two.get("/v1/skills").status_code for _ in range(2 * LIMIT + 1))
    finally:
        pair.redis.start()
    wait_until(lambda: is_idle(pair))
    worker.terminate()
    assert worker.wait(20) == 0


def is_idle(pair):
    """By the gauges, which count against no rate limit."""
    with pair.servers[0].client() as client:
        page = client.get("/metrics").text
    return sample(page, "database_up") and not sample(page, "queue_depth")


def test_a_restart_of_the_database_between_requests_goes_unnoticed(own_postgres, clients):
    def burst():
        with ThreadPoolExecutor(8) as pool:
            return set(pool.map(lambda _: clients[0].get("/readyz").status_code, range(40)))

    assert burst() == {200}
    own_postgres.crash()
    own_postgres.start()
    assert burst() == {200}


def test_with_the_database_down_callers_get_a_503_and_a_new_worker_waits(
    own_postgres, pair, clients
):
    client = clients[0]
    own_postgres.crash()
    try:
        worker = pair.deployment.start("worker")
        started = time.monotonic()
        answers = [
            client.get("/readyz"),
            client.post("/v1/recall", json={"query": "anything"}),
            client.post("/v1/episodes", json={}),
            client.get("/v1/agents/default/export"),
            client.post("/v1/traces", json={}),
            client.post("/mcp", json={}),
        ]
        assert time.monotonic() - started < 3
        for answer in answers:
            assert (answer.status_code, answer.headers.get("Retry-After")) == (503, "5"), answer.url
            assert answer.json()["detail"] == "the database is unavailable"
        assert client.get("/healthz").status_code == 200
        assert "myelinate_database_up 0.0" in client.get("/metrics").text
        wait_until(lambda: "waiting for the database" in pair.deployment.log())
    finally:
        own_postgres.start()
    assert client.get("/readyz").status_code == 200
    assert worker.stdout.readline().split() == ["Worker", "Celery"]


def test_every_log_line_is_json_and_a_requests_names_its_id_and_tenant(pair, clients):
    clients[0].get("/v1/skills/private-name", headers={"X-Request-Id": "follow-me"})
    log = pair.deployment.log()
    [line] = [
        line for line in map(json.loads, log.splitlines()) if line.get("request_id") == "follow-me"
    ]
    assert (line["tenant_id"], line["route"], line["status"]) == ("acme", "/v1/skills/{ref}", 404)
    assert not any(secret in log for secret in (BOOTSTRAP_KEY, "myl_", "private-name"))
