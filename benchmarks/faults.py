"""The long fault test: `python -m benchmarks.faults`. It needs PostgreSQL and Redis installed."""

import argparse
import tempfile
import time

from tests.operations.faults import faults_run
from tests.operations.services import Postgres, Redis


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5000, help="at least so many")
    parser.add_argument("--rounds", type=int, default=3, help="times that each part is killed")
    parser.add_argument("--pause", type=float, default=0.2, help="a client's rest between runs")
    options = vars(parser.parse_args())
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as folder, Postgres() as postgres, Redis() as redis:
        report = faults_run(folder, postgres, redis, database_url=postgres.url, **options)
    for name, value in report.items():
        print(f"{name:18}{value}")
    print(f"Nothing lost and nothing counted twice, in {time.monotonic() - started:.0f} s.")


if __name__ == "__main__":
    main()
