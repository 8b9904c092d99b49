"""Pass rate on held-out tasks against recorded runs, and the tokens that learning used.

`python -m benchmarks.learning` starts a server with the provider that the environment configures.
Governance keeps its defaults and nobody reviews, so only what policy approves is served.
"""

import argparse
import os
import sys
import tempfile
import time
from collections import Counter

from benchmarks.learning_agent import SCHEMA, check, perform
from benchmarks.learning_tasks import HELD_OUT, RECORDED
from tests.support.server import Deployment

KINDS = Counter(task.kind for task in HELD_OUT)
PROVIDER_SETTINGS = ("MYELINATE_LLM_", "MYELINATE_ANTHROPIC_", "MYELINATE_DAILY_TOKEN_BUDGET")


def call(client, method, path, **options):
    return client.request(method, path, **options).raise_for_status().json()


def attempt(client, task):
    recall = call(client, "POST", "/v1/recall", json={"query": task.text})
    work = perform(task, recall["instructions"])
    return recall, work, check(task, work)


def record(client, task):
    recall, work, complaints = attempt(client, task)
    uses_database = task.kind in ("insert", "report")
    episode = {
        "recall_id": recall["recall_id"],
        "task": task.text,
        "messages": [
            {"role": "user", "content": task.text},
            {"role": "assistant", "content": work},
        ],
        "tool_calls": [{"name": "read_schema", "result": SCHEMA}] if uses_database else [],
        "verification": {"passed": not complaints, "details": complaints},
    }
    call(client, "POST", "/v1/episodes", json=episode)


def jobs(client, status):
    return call(client, "GET", "/v1/admin/jobs", params={"status": status})


def learn(client, seconds):
    call(client, "POST", "/v1/agents/default/reflect", json={})
    deadline = time.monotonic() + seconds
    # A running job may queue another, so the queue is read on both sides of it.
    while busy := jobs(client, "queued") or jobs(client, "running") or jobs(client, "queued"):
        if time.monotonic() > deadline:
            sys.exit(f"A {busy[0]['kind']} job is not done after {seconds} s: {busy[0]['error']}")
        time.sleep(0.25)


def evaluate(client, runs):
    """These runs are never recorded."""
    passed = Counter(task.kind for task in HELD_OUT if not attempt(client, task)[2])
    cost = call(client, "GET", "/v1/admin/usage")
    tokens = sum(row["input_tokens"] + row["output_tokens"] for row in cost)
    by_kind = [f"{passed[kind]}/{count}" for kind, count in KINDS.items()]
    show(runs, f"{passed.total() / len(HELD_OUT):.1%}", *by_kind, tokens)


def show(*cells):
    print("".join(f"{cell:>10}" for cell in cells), flush=True)


def measure(client, seconds):
    show("runs", "passed", *KINDS, "tokens")
    evaluate(client, 0)
    for number, tasks in enumerate(zip(*RECORDED, strict=True), 1):
        for task in tasks:
            record(client, task)
        learn(client, seconds)
        evaluate(client, number * len(tasks))
    for skill in call(client, "GET", "/v1/skills"):
        print(f"\n{skill['name']}: {skill['description']}")
        for rule in skill["bullets"]:
            print(f"  - {rule['content']}")
    pending = call(client, "GET", "/v1/changesets", params={"status": "pending"})
    print(f"\nChangesets left for review: {len(pending)}")
    print(f"Failed jobs: {len(jobs(client, 'failed'))}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wait", type=int, default=1800, help="seconds for a round's learning")
    seconds = parser.parse_args().wait
    settings = {
        name.removeprefix("MYELINATE_").lower(): value
        for name, value in os.environ.items()
        if name.startswith(PROVIDER_SETTINGS)
    }
    with tempfile.TemporaryDirectory() as folder:
        # Reflection runs only when asked, so that every round is one batch on any machine.
        quiet = {"reflect_on_failure": False, "reflect_every_n_episodes": 0}
        deployment = Deployment(folder, **quiet, **settings)
        doctor = deployment.command("doctor")
        if doctor.returncode:
            sys.exit(doctor.stdout + doctor.stderr)
        print(doctor.stdout.splitlines()[-1].removeprefix("ok").strip())
        try:
            with deployment.serve().client() as client:
                measure(client, seconds)
        finally:
            deployment.stop()


if __name__ == "__main__":
    main()
