"""Times every page of the console on a large tenant.

    python -m benchmarks.console

It uses SQLite, or with TEST_DATABASE_URL a scratch database on that PostgreSQL server.
"""

import os
import statistics
import time
from copy import copy
from datetime import timedelta

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
django.setup()

from django.db import connection  # noqa: E402
from django.test.utils import CaptureQueriesContext  # noqa: E402
from django.utils import timezone  # noqa: E402

from accounts.models import AuditEntry  # noqa: E402
from accounts.tenancy import tenant_scope  # noqa: E402
from episodes.models import Episode, Recall  # noqa: E402
from governance.models import Changeset  # noqa: E402
from memories.models import Memory  # noqa: E402
from myelinate.core.ids import new_id  # noqa: E402
from tests.console.scene import AGENT, addresses, scene_build  # noqa: E402
from tests.console.support import QUEUE, Member  # noqa: E402
from tests.support.api import TENANT  # noqa: E402

EPISODES, CHANGESETS, MEMORIES, AUDIT_ENTRIES, RECALLS, SKILLS = (
    100_000,
    5000,
    5000,
    20_000,
    5000,
    100,
)
REPEATS = 5
SEARCHES = [
    f"{QUEUE}?q=absent",
    f"{QUEUE}?status=all&p=150",
    "/admin/episodes/episode/?q=absent",
    "/admin/episodes/episode/?outcome=partial",
    "/admin/episodes/episode/?learning=retracted",
    "/admin/episodes/episode/?p=2000",
    "/admin/memories/memory/?q=absent",
    "/admin/accounts/auditentry/?q=absent",
]


def multiply(row, count, **numbered):
    """Copies of a row, a minute apart. Each `numbered` field is a format for the copy's number."""
    clock, now = "at" if isinstance(row, AuditEntry) else "created_at", timezone.now()
    for start in range(0, count, 1000):
        copies = [copy(row) for _ in range(1000)]
        for n, each in enumerate(copies, start):
            each.pk = new_id(row.pk.partition("_")[0])
            setattr(each, clock, now - timedelta(minutes=n))
            for field, form in numbered.items():
                setattr(each, field, form and form.format(n))
        type(row).objects.bulk_create(copies)


def tenant_fill():
    scene = scene_build()
    for n in range(SKILLS):
        rules = [f"Check part{n}x{k} of the order before step {k}." for k in range(20)]
        scene.api.author(f"topic-{n}", f"Handle topic{n} requests.", *rules, agent_id=AGENT)
    with tenant_scope(TENANT):
        task = "Refund order {}, which arrived damaged"
        multiply(Episode.objects.get(pk=scene.episode), EPISODES, recall_id=None, task=task)
        multiply(Changeset.objects.get(pk=scene.changeset), CHANGESETS)
        multiply(Memory.objects.get(pk=scene.memory), MEMORIES, digest="{}")
        multiply(AuditEntry.objects.first(), AUDIT_ENTRIES)
        multiply(Recall.objects.filter(agent_id=AGENT).first(), RECALLS, query=task)
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":  # As autovacuum would have.
            cursor.execute("ANALYZE")
    return scene


def main():
    name = connection.settings_dict["NAME"]
    connection.creation.create_test_db(verbosity=0, serialize=False)
    try:
        pages = {
            r: a
            for r, a in addresses(tenant_fill()).items()
            if not r.endswith(("/change/", "/export/"))
        }
        member = Member("reviewer", "review", "admin")
        print(f"{connection.vendor}: median of {REPEATS}\n{'ms':>6} {'CPU ms':>7} {'queries':>8}")
        for label, address in (pages | {a.removeprefix("/admin/"): a for a in SEARCHES}).items():
            with CaptureQueriesContext(connection) as queries:
                member.see(address)
            count, samples = len(queries), []
            for _ in range(REPEATS):
                wall, cpu = time.perf_counter(), time.process_time()
                member.see(address)
                samples.append((time.perf_counter() - wall, time.process_time() - cpu))
            wall, cpu = (1000 * statistics.median(column) for column in zip(*samples, strict=True))
            print(f"{wall:6.0f} {cpu:7.0f} {count:8}  /admin/{label}")
    finally:
        connection.creation.destroy_test_db(name, verbosity=0)


if __name__ == "__main__":
    main()
