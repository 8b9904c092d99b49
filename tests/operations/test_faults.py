"""The short form of `benchmarks/faults.py`."""

from tests.operations.faults import faults_run


def test_nothing_is_lost_or_repeated_as_parts_die(tmp_path, own_postgres, postgres_url, redis):
    report = faults_run(
        tmp_path, own_postgres, redis, database_url=postgres_url, runs=120, pause=0.1
    )
    assert report["runs"] >= 120
    assert report["retries"].keys() == {"no answer", "503"}
