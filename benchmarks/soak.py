"""Steady mixed traffic from 32 clients, while watching the server's memory, files and database.

`python -m benchmarks.soak`, on Linux. It uses SQLite, or a new database on `--postgres URL`.
"""

import argparse
import random
import statistics
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg

from benchmarks.workload import worker_of
from tests.support.server import Deployment, new_database

CLIENTS = 32
AGENTS = 8
TOPICS = ["invoice refund", "database migration", "release notes", "flaky test", "password reset"]


def furnish(admin):
    for agent in range(AGENTS):
        for topic in TOPICS:
            skill = {
                "agent_id": f"agent-{agent}",
                "name": topic.replace(" ", "-"),
                "description": f"Handle a {topic}",
                "bullets": [{"content": f"Check part {n} of the {topic}."} for n in range(10)],
            }
            admin.post("/v1/skills", json=skill).raise_for_status()


def run_once(client, chance):
    """About 2 KB of transcript. One run in five fails, and one in ten gets feedback."""
    topic, number = chance.choice(TOPICS), chance.randrange(10**9)
    scope = {"agent_id": f"agent-{chance.randrange(AGENTS)}", "user_id": f"user-{number % 500}"}
    task = f"Handle the {topic} in ticket T{number}"
    recall = client.post("/v1/recall", json={"scope": scope, "query": task}).raise_for_status()
    has_passed = chance.random() > 0.2
    run = {
        "scope": scope,
        "recall_id": recall.json()["recall_id"],
        "messages": [
            {"role": "user", "content": task},
            {"role": "assistant", "content": f"I looked at the {topic} again. " * 55},
        ],
        "verification": {
            "passed": has_passed,
            "details": "" if has_passed else f"a {topic} must name its ticket",
        },
    }
    record = client.post("/v1/episodes", json=run).raise_for_status()
    if chance.random() < 0.1:
        feedback = {"episode_id": record.json()["episode_id"], "score": 1}
        client.post("/v1/feedback", json=feedback).raise_for_status()
    return recall.elapsed.total_seconds(), record.elapsed.total_seconds()


def usage(server):
    """Resident megabytes, CPU seconds and open files of the process that serves."""
    child = Path("/proc", worker_of(server))
    stat = (child / "stat").read_text().rpartition(")")[2].split()
    seconds = (int(stat[11]) + int(stat[12])) / 100
    return int(stat[21]) * 4096 / 1e6, seconds, len(list((child / "fd").iterdir()))


def database_bytes(folder, url):
    if not url:
        return Path(folder, ".myelinate/myelinate.sqlite3").stat().st_size
    with psycopg.connect(url) as database:
        return database.execute("SELECT pg_database_size(current_database())").fetchone()[0]


def soak(server, *, minutes, rate):
    """Returns the times of each run's recall and record."""
    key, times, is_over = server.mint("learn"), [], threading.Event()

    def keep_running(seed):
        chance = random.Random(seed)
        with server.client(key) as client:
            while not is_over.wait(chance.expovariate(rate / CLIENTS)):
                times.append(run_once(client, chance))

    print("minute    runs  memory MB  open files")
    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(keep_running, seed) for seed in range(CLIENTS)]
        try:
            for minute in range(1, minutes + 1):
                time.sleep(60)
                megabytes, _, files = usage(server)
                print(f"{minute:6}{len(times):8}{megabytes:11.1f}{files:12}", flush=True)
        finally:
            is_over.set()
        for client in clients:
            client.result()
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=10)
    parser.add_argument("--rate", type=float, default=15, help="runs a second, at most")
    parser.add_argument("--postgres")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, new_database(options.postgres) as url:
        deployment = Deployment(
            folder, database_url=url, holdout_rate=0.05, reflect_debounce_seconds=20
        )
        try:
            server = deployment.serve()
            with server.client() as admin:
                furnish(admin)
            _, cpu, _ = usage(server)
            size = database_bytes(folder, url)
            times = soak(server, minutes=options.minutes, rate=options.rate)
            cpu, size = usage(server)[1] - cpu, database_bytes(folder, url) - size
        finally:
            deployment.stop()
        for name, seconds in zip(("recall", "record"), zip(*times, strict=True), strict=True):
            cuts = statistics.quantiles(seconds, n=100)
            print(f"{name}: median {cuts[49] * 1000:.0f} ms, 99th centile {cuts[98] * 1000:.0f} ms")
        print(f"a run, learning included: {cpu / len(times) * 1000:.1f} ms of the server's CPU")
        print(f"a run on disk: {size / len(times) / 1000:.1f} KB")
        print(f"lines logged: {len(deployment.log().splitlines())}\n{deployment.log()[:2000]}")


if __name__ == "__main__":
    main()
