"""A caller of the HTTP API, through Django's test client."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

from django.db import connections
from django.test import Client
from django.utils import timezone

from accounts import jobs
from accounts.actors import Actor
from accounts.keys import apikey_create, key_actor_name
from accounts.models import Job

TENANT = "acme"


class _PerThread(threading.local):
    """A new client loads the middleware again, which costs more than most requests."""

    def __init__(self):
        self.client = Client()


_thread = _PerThread()


class Caller:
    """`request` returns the response. The other methods check its status and return its JSON."""

    def __init__(self, *scopes, tenant=TENANT, agent_ids=None):
        maker = Actor("test", tenant)
        with maker.in_scope():
            row, self.key = apikey_create(
                name="test", scopes=scopes, agent_ids=agent_ids, actor=maker
            )
        self.key_id = row.id
        self.actor = Actor(key_actor_name(row.id), tenant, scopes, agent_ids)

    def request(self, method, path, body=None, **query):
        data = body if isinstance(body, str | bytes) else "" if body is None else json.dumps(body)
        return _thread.client.generic(
            method,
            path,
            data,
            content_type="application/json",
            headers={"Authorization": f"Bearer {self.key}"},
            query_params=query,
        )

    def call(self, method, path, body=None, *, expect=None, **query):
        response = self.request(method, path, body, **query)
        is_expected = response.status_code == expect if expect else response.status_code < 300
        assert is_expected, (response.status_code, response.content)
        return response.json() if response.content else None

    def get(self, path, **query):
        return self.call("GET", path, **query)

    def post(self, path, body=None, **options):
        return self.call("POST", path, {} if body is None else body, **options)

    def delete(self, path, **options):
        return self.call("DELETE", path, **options)

    def recall(self, query, *, agent_id="default", user_id=None, **fields):
        scope = {"agent_id": agent_id, "user_id": user_id}
        return self.post("/v1/recall", {"scope": scope, "query": query, **fields})

    def record(self, *, agent_id="default", user_id=None, **fields):
        scope = {"agent_id": agent_id, "user_id": user_id}
        return self.post("/v1/episodes", {"scope": scope, **fields})["episode_id"]

    def run(self, task, *, agent_id="default", user_id=None, session_id=None, **fields):
        """Recall, then record."""
        who = {"agent_id": agent_id, "user_id": user_id, "session_id": session_id}
        recall_id = self.recall(task, **who)["recall_id"]
        return self.record(task=task, recall_id=recall_id, **who, **fields)

    def remember(self, content, *, agent_id="default", user_id=None, **fields):
        scope = {"agent_id": agent_id, "user_id": user_id}
        ids = self.post("/v1/memories", {"scope": scope, "content": content, **fields})
        return next(iter(ids["memory_ids"]), None)

    def author(self, name, description, *rules, **fields):
        bullets = [{"content": rule} for rule in rules]
        body = {"name": name, "description": description, "bullets": bullets, **fields}
        return self.post("/v1/skills", body)

    def export(self, agent_id="default", **query):
        response = self.request("GET", f"/v1/agents/{agent_id}/export", **query)
        return [json.loads(line) for line in response.getvalue().splitlines()]


def run_jobs():
    """Run every queued job now, with its retries and what it queues, until none is left."""
    for _ in range(1000):
        Job.all_tenants.filter(status=Job.Status.QUEUED).update(run_at=timezone.now())
        if (job := jobs.job_claim()) is None:
            return
        jobs.job_run(job)
    raise AssertionError("the jobs never end")


def at_once(*calls):
    """The results of the calls, each made on its own thread and connection.

    The test needs `django_db(transaction=True)`.
    """
    start = threading.Barrier(len(calls))

    def run(call):
        try:
            start.wait()
            return call()
        finally:
            connections.close_all()

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(run, calls))
