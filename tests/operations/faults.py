"""Records runs through a whole cluster while its parts are killed, then recounts everything."""

import itertools
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import psycopg

from tests.operations.services import free_port
from tests.support.server import Deployment, kill, wait_until

AGENTS = ["billing", "support", "search"]
TASK = "Write the release notes for version {}"
COMPLAINT = "release notes must end with a section on how to upgrade"


class Cluster:
    """Two servers, two Celery workers and beat. The servers run no jobs themselves."""

    def __init__(self, folder, *, database_url, redis_url):
        self.deployment = Deployment(
            folder,
            database_url=database_url,
            redis_url=redis_url,
            worker_enabled=False,
            worker_metrics_port=0,
            worker_poll_seconds=0.5,
            job_lease_seconds=4,
        )
        self.ports = [free_port(), free_port()]
        # All at once on an empty database, so that they race to migrate it.
        with ThreadPoolExecutor() as pool:
            self.workers = [self.worker() for _ in range(2)]
            self.deployment.start("beat")
            self.servers = list(pool.map(self.serve, self.ports))
        assert all(worker.stdout.readline() for worker in self.workers), self.deployment.log()

    def serve(self, port):
        return self.deployment.serve("--port", str(port))

    def worker(self):
        return self.deployment.start("worker")


class Traffic:
    """Clients that do as a real one does: after an error they try the other server."""

    def __init__(self, servers, key, *, pause):
        self.acknowledged, self.retries = {}, Counter()
        self.is_over = threading.Event()
        self._servers, self._key, self._pause = list(servers), key, pause
        self._numbers = itertools.count()

    def client(self):
        with self._servers[0].client(self._key) as one, self._servers[1].client(self._key) as two:
            turns = itertools.cycle([one, two])
            while not self.is_over.wait(self._pause):
                self._run(next(self._numbers), turns)

    def _run(self, number, turns):
        scope, task = {"agent_id": AGENTS[number % len(AGENTS)]}, TASK.format(number)
        recall = self._post(turns, "/v1/recall", {"scope": scope, "query": task})
        has_passed = number % 4 != 0
        run = {
            "scope": scope,
            "task": task,
            "recall_id": recall["recall_id"],
            "idempotency_key": f"run-{number}",
            "verification": {"passed": has_passed, "details": "" if has_passed else COMPLAINT},
        }
        episode_id = self._post(turns, "/v1/episodes", run)["episode_id"]
        if number % 5 == 0:  # As if the answer had been lost on its way.
            assert self._post(turns, "/v1/episodes", run)["episode_id"] == episode_id
        served = [skill["id"] for skill in recall["skills"]]
        self.acknowledged[run["idempotency_key"]] = (episode_id, has_passed, served)

    def _post(self, turns, path, body):
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline:
            try:
                response = next(turns).post(path, json=body)
            except httpx.TransportError:
                self.retries["no answer"] += 1
            else:
                if response.status_code != 503:
                    return response.raise_for_status().json()
                assert response.headers["Retry-After"] and response.json()["detail"]
                self.retries["503"] += 1
            time.sleep(0.1)
        raise TimeoutError(path)


def faults_run(folder, postgres, redis, *, database_url, runs, rounds=1, clients=4, pause=0.0):
    """Raises AssertionError if anything was lost or done twice. Returns what happened."""
    cluster = Cluster(folder, database_url=database_url, redis_url=redis.url)
    try:
        key = cluster.servers[0].mint("learn")
        _author_skills(cluster.servers[0])
        traffic = Traffic(cluster.servers, key, pause=pause)
        with ThreadPoolExecutor(clients) as pool:
            running = [pool.submit(traffic.client) for _ in range(clients)]

            def progress():
                goal = len(traffic.acknowledged) + -(-runs // (6 * rounds))
                wait_until(
                    lambda: len(traffic.acknowledged) >= goal or any(c.done() for c in running), 600
                )

            try:
                for turn in range(rounds):
                    _break_each(cluster, postgres, redis, database_url, turn % 2, progress)
            finally:
                traffic.is_over.set()
            for client in running:
                client.result()
        with psycopg.connect(database_url, autocommit=True) as database:
            return _recount(database, traffic) | {"retries": dict(traffic.retries)}
    finally:
        cluster.deployment.stop()


def _author_skills(server):
    with server.client() as admin:
        for agent_id in AGENTS:
            skill = {
                "agent_id": agent_id,
                "name": "release-notes",
                "description": "Write the release notes for a version",
                "bullets": [{"content": "List the changes that break callers first."}],
            }
            assert admin.post("/v1/skills", json=skill).json()["status"] == "applied"


def _break_each(cluster, postgres, redis, database_url, which, progress):
    progress()
    kill(cluster.servers[which].process)
    progress()
    cluster.servers[which] = cluster.serve(cluster.ports[which])
    _kill_workers_mid_job(cluster, database_url)
    progress()
    redis.crash()
    progress()
    redis.start()
    progress()
    postgres.crash()
    time.sleep(1)
    postgres.start()
    progress()


def _kill_workers_mid_job(cluster, database_url):
    """Both, since nothing says which one holds the job. A lock keeps the job from ending first."""
    running = "SELECT id FROM accounts_job WHERE status = 'running' LIMIT 1 FOR UPDATE SKIP LOCKED"
    with psycopg.connect(database_url) as database:
        wait_until(lambda: database.execute(running).fetchone(), 45)
        for worker in cluster.workers:
            kill(worker)
    cluster.workers = [cluster.worker() for _ in cluster.workers]
    assert all(worker.stdout.readline() for worker in cluster.workers)


def _recount(database, traffic):
    def rows(query):
        return database.execute(query).fetchall()

    wait_until(
        lambda: not rows("SELECT 1 FROM accounts_job WHERE status IN ('queued', 'running')"), 90
    )
    assert rows("SELECT kind, error FROM accounts_job WHERE status <> 'done'") == []
    assert rows("SELECT 1 FROM accounts_job WHERE attempts > 1"), "no job was interrupted"

    stored = rows("SELECT id, reward FROM episodes_episode")
    told = traffic.acknowledged
    assert sorted(stored) == sorted((id, float(ok)) for id, ok, _ in told.values())
    assert dict(
        rows("SELECT agent_id, episodes_recorded FROM accounts_agent WHERE agent_id <> '*'")
    ) == dict(rows("SELECT agent_id, count(*) FROM episodes_episode GROUP BY 1"))

    uses = Counter(skill for _, _, served in told.values() for skill in served)
    passes = Counter(skill for _, ok, served in told.values() if ok for skill in served)
    assert uses.total() >= len(told)
    counted = rows("SELECT skill_id, uses, rewarded, reward_total FROM skills_skilluse")
    assert sorted(counted) == sorted((id, n, n, passes[id]) for id, n in uses.items())
    assert dict(rows("SELECT skill_id, sum(uses) FROM skills_rulesetuse GROUP BY 1")) == uses

    tags = Counter(
        tuple(tag) for (own,) in rows("SELECT tags FROM episodes_episode") for tag in own
    )
    effects = Counter()
    for effect in ("helpful", "harmful", "neutral"):
        for skill, rule, n in rows(f"SELECT skill_id, rule_id, {effect} FROM skills_ruleeffect"):
            effects[skill, rule, effect] = n
    assert effects == tags

    # Each job says how many runs it read. A run read twice, or never, would show in the sum.
    [(read,)] = rows(
        "SELECT sum((result->>'episodes')::int) FROM accounts_job WHERE kind = 'reflect'"
    )
    assert [(read,)] == rows("SELECT count(*) FROM episodes_episode WHERE learning <> 'waiting'")
    assert rows("SELECT id FROM episodes_episode WHERE learning = 'waiting' AND reward = 0") == []
    [(jobs, repeated)] = rows(
        "SELECT count(*), count(*) FILTER (WHERE attempts > 1) FROM accounts_job"
    )
    return {"runs": len(told), "jobs": jobs, "jobs interrupted": repeated}
