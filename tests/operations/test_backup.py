"""Backup, restore, and the move from SQLite to PostgreSQL."""

import json
import sqlite3
from contextlib import closing

import pytest
from django.apps import apps
from django.core.management import CommandError

from myelinate.snapshots import backup_restore, backup_write
from tests.support.server import Deployment, kill

PAGES = [
    "/v1/admin/jobs",
    "/v1/changesets?status=",
    "/v1/memories",
    "/v1/skills",
    "/v1/agents/default/export",
    "/v1/agents/default/insights",
]
EVERY_SCOPE = {"name": "moved", "scopes": ["learn", "review", "admin"]}
TABLES = [model._meta.db_table for model in apps.get_models(include_auto_created=True)]


def teach(client):
    skill = {"name": "notes", "description": "Take notes", "bullets": [{"content": "Be brief."}]}
    client.post("/v1/skills", json=skill).raise_for_status()
    client.post("/v1/memories", json={"content": "Écrit 日本語 🙂 'too'"}).raise_for_status()
    recall = client.post("/v1/recall", json={"query": "take notes"}).json()
    run = {"recall_id": recall["recall_id"], "outcome": "failure", "metadata": {"a": [None, 0.5]}}
    episode_id = client.post("/v1/episodes", json=run).raise_for_status().json()["episode_id"]
    client.post("/v1/feedback", json={"episode_id": episode_id, "score": 0.25}).raise_for_status()


def pages(client):
    answers = [client.get(path).raise_for_status() for path in PAGES]
    return [answer.json() for answer in answers]


def contents(path):
    """Every row of every table, with JSON read so that the order of keys does not count."""

    def plain(value):
        return json.loads(value) if isinstance(value, str) and value[:1] in ("{", "[") else value

    with closing(sqlite3.connect(path)) as file:
        return {
            table: [
                list(map(plain, row)) for row in file.execute(f"SELECT * FROM {table} ORDER BY 1")
            ]
            for table in TABLES
        }


def succeed(deployment, *arguments, **settings):
    result = deployment.command(*arguments, **settings)
    assert result.returncode == 0, result.stderr


def test_data_goes_from_sqlite_to_postgresql_and_back_unchanged(tmp_path, postgres_url):
    deployment = Deployment(tmp_path, worker_enabled=False)
    try:
        old = deployment.serve(env="dev", bootstrap_admin_key="")  # Adds a console user.
        with old.client() as client:
            teach(client)
            client.get(old.console_url)
            key = client.post("/v1/admin/api-keys", json=EVERY_SCOPE).json()["key"]
            before = pages(client)
        succeed(deployment, "backup", "live.backup")
        kill(old.process)
        assert (tmp_path / "live.backup").stat().st_mode & 0o777 == 0o600

        deployment.settings["database_url"] = postgres_url
        succeed(deployment, "restore", "live.backup")
        succeed(deployment, "backup", "moved.backup")
        for name in ("live.backup", "moved.backup"):
            # The header's mark for no write-ahead log, which a read-only disk could not hold.
            assert (tmp_path / name).read_bytes()[18:20] == b"\1\1"
        assert contents(tmp_path / "moved.backup") == contents(tmp_path / "live.backup")
        with deployment.serve().client(key) as client:
            assert pages(client) == before
            teach_again = {"name": "more", "description": "More", "bullets": [{"content": "Add."}]}
            client.post("/v1/skills", json=teach_again).raise_for_status()  # Sequences go on.
        assert "holds data" in deployment.command("restore", "live.backup").stderr

        succeed(deployment, "restore", "moved.backup", database_url="sqlite:///back.db")
        assert contents(tmp_path / "back.db") == contents(tmp_path / "live.backup")
    finally:
        deployment.stop()


def test_a_file_that_is_no_backup_of_this_version_is_refused(tmp_path, django_db_blocker):
    (tmp_path / "text").write_text("not a database, but long enough to have a header" * 5)
    (tmp_path / "empty").touch()
    with closing(sqlite3.connect(tmp_path / "newer")) as file, file:
        file.execute("CREATE TABLE django_migrations (id, app, name, applied)")
        for number, name in enumerate(["0001_initial", "9999_future"]):
            file.execute(
                "INSERT INTO django_migrations VALUES (?, 'accounts', ?, NULL)", [number, name]
            )
    for name, cause in [
        ("absent", "not a file"),
        ("text", "not a database"),
        ("empty", "not a backup"),
        ("newer", "newer version"),
    ]:
        with django_db_blocker.unblock(), pytest.raises(CommandError, match=cause):
            backup_restore(tmp_path / name)
    with pytest.raises(CommandError, match="never overwrites"):
        backup_write(tmp_path / "text")
