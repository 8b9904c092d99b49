"""Purges old runs beside a live server, and reports its memory and the server's answers.

python -m benchmarks.purge [--episodes 1000000] [--database-url postgresql://...]
"""

import argparse
import os
import sqlite3
import statistics
import tempfile
import time
from contextlib import closing

import psycopg

from benchmarks.workload import Connection, Text, megabytes
from tests.support.server import Deployment, new_database


def copy_the_run(database, count):
    """Copies the one recorded run, a minute apart from 2020 on, in SQL: the API would take long."""
    names = [column[0] for column in database.execute("SELECT * FROM episodes_episode").description]
    changed = {
        "id": "'ep_' || n",
        "key_digest": "'k' || n",
        "recall_id": "NULL",
        "created_at": "datetime('2020-01-01', n || ' minutes')"
        if isinstance(database, sqlite3.Connection)
        else "timestamptz '2020-01-01' + n * interval '1 minute'",
    }
    database.execute(
        f"INSERT INTO episodes_episode ({', '.join(names)}) "
        "WITH RECURSIVE numbers(n) AS "
        f"(SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count}) "
        f"SELECT {', '.join(changed.get(name, name) for name in names)} "
        "FROM episodes_episode, numbers"
    )
    database.commit()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=1_000_000)
    parser.add_argument("--database-url", default=os.environ.get("TEST_DATABASE_URL"))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, new_database(options.database_url) as url:
        deployment = Deployment(folder, database_url=url, llm_provider="none")
        try:
            measure(deployment, url, options.episodes)
        finally:
            deployment.stop()


def measure(deployment, url, count):
    server, text = deployment.serve(), Text(1)
    api = Connection(server.url, server.mint("learn", "review"))
    skill = text.skill(0, "default")
    api.post("/v1/skills", skill)
    api.post("/v1/episodes", {"task": text.sentence(20), "outcome": "success"})
    file = deployment.folder / ".myelinate/myelinate.sqlite3"
    with closing(psycopg.connect(url) if url else sqlite3.connect(file)) as database:
        copy_the_run(database, count)
    started, purge = time.monotonic(), deployment.start("purge")
    memory, recalls = [], []
    while purge.poll() is None:
        memory.append(megabytes(purge.pid))
        assert api.post("/v1/recall", {"query": skill["description"]})["skills"]
        recalls.append(1000 * api.seconds)
        time.sleep(0.05)
    assert purge.returncode == 0, deployment.log()
    print(purge.stdout.read().strip(), f"in {time.monotonic() - started:.0f} s")
    print("MB at each fifth:", [memory[len(memory) * n // 5 - 10] for n in range(1, 6)])
    print(
        f"{len(recalls)} recalls, none failed: median {statistics.median(recalls):.1f} ms, "
        f"p99 {statistics.quantiles(recalls, n=100)[-1]:.0f} ms, longest {max(recalls):.0f} ms"
    )


if __name__ == "__main__":
    main()
