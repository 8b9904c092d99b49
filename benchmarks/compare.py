"""Times this server and myelinate 0.4.0 over HTTP, in turn, on the same PostgreSQL and data.

python -m benchmarks.compare --peer VENV/bin/myelinate

Each has one worker process, redaction on, and rate limits, holdout and learning off.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from benchmarks.workload import Connection, Text, export_of_new_traces, median_ms
from tests.operations.services import Postgres, free_port
from tests.support.server import BOOTSTRAP_KEY, Deployment, kill, new_database, wait_until
from tests.traces.support import as_json

ROUNDS = 3
LIBRARIES = {"small": (20, 50), "medium": (100, 100), "large": (200, 300), "huge": (1000, 1000)}


@contextmanager
def ours(database_url, folder):
    deployment = Deployment(folder, database_url=database_url, llm_provider="none")
    try:
        yield deployment.serve(reflect_debounce_seconds=20).url
    finally:
        deployment.stop()


@contextmanager
def peer(program, database_url, folder):
    port = free_port()
    url = database_url.replace("postgresql:", "postgresql+asyncpg:")
    settings = Deployment(folder, database_url=url, llm_provider="none").settings
    settings["reflect_debounce_seconds"] = 20
    variables = {f"MYELINATE_{name.upper()}": str(value) for name, value in settings.items()}
    process = subprocess.Popen(
        [program, "serve", "--host", "127.0.0.1", "--port", str(port)],
        cwd=folder,
        env={"PATH": os.environ["PATH"], **variables},  # PYTHONPATH would give it our package.
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )

    def is_up():
        with suppress(OSError):
            return Connection(f"http://127.0.0.1:{port}", "").send("GET", "/readyz")

    try:
        wait_until(is_up, 120)
        yield f"http://127.0.0.1:{port}"
    finally:
        kill(process)


class Subject:
    """One server. Each method is a step for `median_ms`."""

    def __init__(self, url, seed):
        self.url, self.seed, self.text = url, seed, Text(seed)
        admin = Connection(url, BOOTSTRAP_KEY, **{"X-Tenant-Id": "bench"})
        scopes = ["learn", "review", "admin"]
        self.key = admin.post("/v1/admin/api-keys", {"name": "bench", "scopes": scopes})["key"]
        self.api = Connection(url, self.key)
        self.loaded = set()
        self.answers = []
        self.authored = 10_000

    def load(self, library):
        if library not in self.loaded:
            skills, memories = LIBRARIES[library]
            self.text.random.seed(f"{self.seed} {library}")  # The quicker server has drawn more.
            for number in range(skills):
                self.api.post("/v1/skills", self.text.skill(number, library))
            for number in range(memories):
                self.remember(library, "u", number % skills)
            self.loaded.add(library)

    def _recall(self, api, library):
        topic = self.text.random.randrange(LIBRARIES[library][0])
        scope = {"agent_id": library, "user_id": "u"}
        answer = api.post("/v1/recall", {"scope": scope, "query": self.text.sentence(12, topic)})
        self.answers.append((len(answer["skills"]), len(answer["memories"])))
        return answer["recall_id"]

    def recall(self, library):
        self._recall(self.api, library)
        return self.api.seconds

    def record(self, library):
        run = self.text.run(library, recall_id=self._recall(self.api, library))
        self.episode_id = self.api.post("/v1/episodes", run)["episode_id"]
        return self.api.seconds

    def feedback(self, library):
        self.record(library)
        return self.call("POST", "/v1/feedback", {"episode_id": self.episode_id, "score": 0.25})

    def batch(self, library):
        return self.call("POST", "/v1/episodes:batch", [self.text.run("bulk") for _ in range(500)])

    def export(self, library):
        while self.api.send("GET", "/v1/agents/bulk/export?limit=1000").count(b"\n") < 1000:
            self.batch(library)
        return self.api.seconds

    def traces(self, library):
        return self.call("POST", "/v1/traces", as_json(export_of_new_traces()).encode())

    def pairs(self, library):
        def client(_):
            api, times = Connection(self.url, self.key), []
            for _ in range(10):
                recall_id = self._recall(api, library)
                recalled = api.seconds
                api.post("/v1/episodes", self.text.run(library, recall_id=recall_id))
                times.append(recalled + api.seconds)
            return times

        with ThreadPoolExecutor(8) as pool:
            return statistics.median(t for times in pool.map(client, range(8)) for t in times)

    def mcp(self, library):
        query = self.text.sentence(12, self.text.random.randrange(LIBRARIES[library][0]))
        call = {
            "name": "recall",
            "arguments": {"agent_id": library, "user_id": "u", "query": query},
        }
        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
        assert not json.loads(self.api.send("POST", "/mcp", request))["result"].get("isError")
        return self.api.seconds

    def remember(self, library, user_id="other", topic=None):
        scope = {"agent_id": library, "user_id": user_id}
        memory = {"scope": scope, "content": self.text.sentence(14, topic)}
        return self.call("POST", "/v1/memories", memory)

    def author(self, library):
        self.authored += 1
        return self.call("POST", "/v1/skills", self.text.skill(self.authored, f"a{self.authored}"))

    def view(self, library):
        name = f"{self.text.topic(0)[0]}-0"
        return self.call("GET", f"/v1/skills/{name}/SKILL.md?agent_id={library}")

    def call(self, method, path, body=None):
        self.api.send(method, path, body)
        return self.api.seconds


def getting(path):
    return lambda subject, library: subject.call("GET", path.format(library))


ROWS = [
    ("Recall, 20 skills, 50 memories", "small", Subject.recall),
    ("Recall, 200 skills, 300 memories", "large", Subject.recall),
    ("Recall, 1,000 skills, 1,000 memories", "huge", Subject.recall),
    ("Recall over MCP, 20 skills", "small", Subject.mcp),
    ("Record one 8-message run, with credit", "small", Subject.record),
    ("Feedback", "small", Subject.feedback),
    ("Recall and record, 8 clients, 100 skills", "medium", Subject.pairs),
    ("Batch of 500 runs", "small", Subject.batch),
    ("OTLP export of 50 traces", "small", Subject.traces),
    ("Export 1,000 runs", "small", Subject.export),
    ("List 50 memories", "small", getting("/v1/memories?agent_id={}")),
    ("Write a memory", "small", Subject.remember),
    ("Author a skill of 10 rules", "small", Subject.author),
    ("Read a SKILL.md", "small", Subject.view),
    ("List 200 skills", "large", getting("/v1/skills?agent_id={}")),
    ("List 100 changesets", "large", getting("/v1/changesets?status=&agent_id={}")),
    ("Insights, 20 skills", "small", getting("/v1/agents/{}/insights")),
]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", help="the `myelinate` program of version 0.4.0")
    parser.add_argument("--only", default="", help="the rows whose names hold this")
    parser.add_argument("--seed", type=int, default=time.time_ns() % 10_000)
    options = parser.parse_args()
    with Postgres() as postgres, ExitStack() as stack:

        def subject(serve, *arguments):
            database_url = stack.enter_context(new_database(postgres.url))
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            url = stack.enter_context(serve(*arguments, database_url, folder))
            return Subject(url, options.seed)

        us, them = subject(ours), options.peer and subject(peer, options.peer)
        print(f"Seed {options.seed}\n\n| Median, in ms | This | 0.4.0 | Ratio |\n|---|---|---|---|")
        for name, library, step in ROWS:
            if options.only.lower() in name.lower():
                # It takes the other server minutes to load the largest library.
                times = timed([s for s in (us, library != "huge" and them) if s], library, step)
                rest = f"{times[1]:.1f} | {times[1] / times[0]:.1f}x" if times[1:] else " | "
                print(f"| {name} | {times[0]:.1f} | {rest} |", flush=True)
        for name, each in {"This": us, "0.4.0": them}.items():  # An empty answer is a quick one.
            if each and each.answers:
                skills, memories = map(statistics.mean, zip(*each.answers, strict=True))
                print(f"\n{name} served {skills:.1f} skills and {memories:.1f} memories a recall.")


def timed(subjects, library, step):
    """They take turns, so that a slow spell of the machine does not fall on one alone."""
    for subject in subjects:
        subject.load(library)
    rounds = [
        [median_ms(partial(step, subject, library), seconds=1, least=2) for subject in subjects]
        for _ in range(ROUNDS)
    ]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


if __name__ == "__main__":
    main()
