from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from accounts import retention
from episodes.models import Episode, Feedback
from myelinate.database import planner_brief
from tests.episodes.test_recall import DEPLOY, TASK
from tests.support.api import run_jobs


def test_old_runs_go_in_every_tenant_and_their_totals_stay(
    reviewer, outsider, configure, purge_all, monkeypatch, tenant
):
    monkeypatch.setattr(retention, "BATCH", 2)
    configure(holdout_rate=0.5)
    reviewer.author(*DEPLOY)
    reviewer.remember("Deploys on Tuesdays")
    for number in range(5):
        episode_id = reviewer.run(TASK, session_id=f"s{number}", outcome="success")
    reviewer.post("/v1/feedback", {"episode_id": episode_id, "score": 1})
    outsider.record()
    run_jobs()
    insights = reviewer.get("/v1/agents/default/insights")

    foreseen = purge_all(dry_run=True)
    assert (foreseen["episodes"], foreseen["recalls"], Episode.objects.count()) == (6, 5, 5)
    assert purge_all() == foreseen

    assert reviewer.export() == outsider.export() == []
    assert not Feedback.objects.exists()
    assert reviewer.get("/v1/agents/default/insights") == insights
    answer = reviewer.recall(TASK, as_of=timezone.now().isoformat())
    assert (len(answer["skills"]), len(answer["memories"])) == (1, 1)


def test_what_is_young_enough_stays(agent, admin):
    agent.record(outcome="failure")

    assert not any(retention.purge(now=timezone.now() + timedelta(89)).values())
    counts = retention.purge(now=timezone.now() + timedelta(366))

    assert (counts["episodes"], counts["audit"], counts["jobs"]) == (1, 2, 0)
    assert [entry["action"] for entry in admin.get("/v1/admin/audit")] == ["retention.purged"]


def test_the_command_reports_to_cron(deployment):
    wrong = deployment.command("purge")
    assert (wrong.returncode, wrong.stdout) == (1, "")
    assert "is this the server's database?" in wrong.stderr

    with deployment.serve().client() as client:
        client.post("/v1/episodes", json={}).raise_for_status()
    done = deployment.command("purge", episode_retention_days=0)

    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith("deleted: episodes=1 recalls=0 jobs=0 audit=0 otel_pending=0")


@pytest.mark.parametrize("count", [8, retention.BATCH])
def test_sqlite_finds_a_batch_by_its_ids_and_not_among_all_runs(tenant, count):
    if connection.vendor != "sqlite":
        pytest.skip("PostgreSQL keeps its own statistics")
    planner_brief()
    old = Episode.objects.filter(agent_id="default", created_at__lt=timezone.now())

    assert "(id=?)" in old.filter(pk__in=map(str, range(count))).explain()
    assert "created_at<?" in old.explain()
