import html
import re
from datetime import timedelta

import pytest
from django.utils import timezone

from accounts.actors import Actor
from accounts.audit import audit_record
from accounts.models import Agent
from episodes.models import Episode
from myelinate.console import timeline

EPISODES = "/admin/episodes/episode/"


@pytest.fixture
def runs(tenant, monkeypatch):
    """Newest first, three to each moment."""
    monkeypatch.setattr(timeline, "ROWS_SEARCHED", 10)
    Agent.objects.create(agent_id="rare")
    now = timezone.now()
    rows = [
        Episode(
            id=f"ep_{99 - n}",
            agent_id="rare" if n == 58 else "busy",
            task="needle" if n % 7 == 2 else "hay",
            created_at=now - timedelta(minutes=n // 3),
        )
        for n in range(60)
    ]
    for row in rows:
        row.save()
    return rows


def ids_in(page):
    return re.findall(r'episode/(ep_\w+)/" data-item', page)


def next_of(page):
    found = re.search(r'href="([^"]+)" rel="next"', page)
    return found and html.unescape(found[1])


def walk(member, query):
    while query:
        page = member.see(EPISODES + query)
        yield from ids_in(page)
        query = next_of(page)


def test_paging_and_searching_give_each_row_once(member, runs):
    assert list(walk(member, "?")) == [run.id for run in runs]
    assert list(walk(member, "?q=needle")) == [run.id for run in runs if run.task == "needle"]


def test_a_new_run_does_not_shift_the_next_page(member, runs):
    first = member.see(EPISODES)
    Episode.objects.create(agent_id="busy")
    assert ids_in(member.see(EPISODES + next_of(first)))[0] == runs[25].id


def test_a_search_stops_and_says_where(member, runs):
    page = member.see(EPISODES, q="absent")
    assert "so far" in page and "Searched back to" in page and next_of(page)


@pytest.mark.parametrize(
    "query", [{"q": "ep_41"}, {"agent_id": "rare"}, {"agent_id": "rare", "q": "needle"}]
)
def test_an_id_or_a_quiet_agent_is_found_however_old(member, runs, query):
    page = member.see(EPISODES, **query)
    assert ids_in(page) == ["ep_41"] and not next_of(page)


@pytest.mark.parametrize("cursor", ["7", "_", "2020-01-01_x", "0001-01-01T00:00+05:00_x"])
def test_a_broken_cursor_is_the_first_page(member, runs, cursor):
    assert ids_in(member.see(EPISODES, p=cursor))[0] == runs[0].id


def test_the_audit_export_is_not_cut_short(owner, tenant, monkeypatch):
    monkeypatch.setattr(timeline, "ROWS_SEARCHED", 2)
    for n in range(6):
        audit_record("test.wrote", str(n), Actor("test", tenant))
    assert "Search further back" in owner.see("/admin/accounts/auditentry/", q="wrote")
    assert owner.see("/admin/accounts/auditentry/export/", q="wrote").count("test.wrote") == 6
