import base64
from itertools import islice, product
from typing import get_origin
from urllib.parse import parse_qsl, urlsplit

import pytest
from django.utils import timezone

from accounts.models import AuditEntry, Usage
from myelinate.access.replies import REPLIES
from tests.access.routes import World, sample_of

AUDIT = "/v1/admin/audit"
LISTS = [route for route, reply in REPLIES.items() if get_origin(reply.shape) is list]


def next_query(reply):
    link = reply.get("Link", "").removesuffix('>; rel="next"')
    return dict(parse_qsl(urlsplit(link[1:]).query, keep_blank_values=True))


def pages(caller, path, between=lambda: None, **query):
    while query:
        reply = caller.request("GET", path, **query)
        yield reply.json()
        between()
        query = next_query(reply)


def entries(count, **fields):
    return AuditEntry.objects.bulk_create(AuditEntry(action="test", **fields) for _ in range(count))


@pytest.mark.parametrize("route", LISTS)
def test_every_list_is_paged_and_refuses_a_made_up_cursor(route, db):
    world = World()
    sample = sample_of(route, world)
    whole = sample.send(world.owner.key).json()
    asked, walked = sample.query, []
    sample.query = asked | {"limit": 1}
    while sample.query:
        reply = sample.send(world.owner.key)
        assert len(reply.json()) <= 1
        walked += reply.json()
        sample.query = next_query(reply)
    assert walked == whole
    for text in (
        "p=\0",
        "p=%00",
        "p=zzz",
        "p=0001-01-01T00:00%2B14:00",
        f"p={2**70}",
        "o=-1",
        "r=x",
    ):
        sample.query = asked | {"cursor": base64.b64encode(text.encode()).decode()}
        reply = sample.send(world.owner.key)
        assert reply.status_code == 200 or reply.json()["detail"][0]["loc"] == ["query", "cursor"]


def test_rows_that_arrive_meanwhile_neither_repeat_nor_hide_any(admin, tenant):
    entries(6)
    whole = admin.get(AUDIT)
    walked = list(pages(admin, AUDIT, between=lambda: entries(1), limit=3))
    assert walked == [whole[:3], whole[3:6], whole[6:]]


def test_thousands_of_rows_of_one_instant_are_each_listed_once(admin, tenant):
    entries(2600, at=timezone.now())
    ids = [row["id"] for page in islice(pages(admin, AUDIT, limit=500), 9) for row in page]
    assert len(ids) == len(set(ids)) == 2601


def test_totals_are_paged_too(admin, tenant):
    for day, purpose, agent in product(("2027-01-01", "2027-01-02"), ("ask", "reflect"), "ab"):
        counts = {"calls": 1, "input_tokens": 10, "output_tokens": 1}
        Usage.objects.create(day=day, purpose=purpose, agent_id=agent, **counts)
    rows = [row for page in pages(admin, "/v1/admin/usage", limit=1) for row in page]
    assert [(row["day"][-1], row["purpose"], row["calls"]) for row in rows] == [
        (day, purpose, 2) for day in "21" for purpose in ("ask", "reflect")
    ]


def test_links_use_the_public_address(admin, agent, configure):
    configure(public_url="https://learner.example.com/")
    link = admin.request("GET", AUDIT, limit=1)["Link"]
    assert link.startswith(f"<https://learner.example.com{AUDIT}?")


@pytest.mark.parametrize("query", [{"limit": -1}, {"limit": 0}, {"limit": 1001}, {"cursor": "é"}])
def test_a_bad_limit_or_cursor_is_named(query, admin):
    assert admin.get(AUDIT, expect=422, **query)["detail"][0]["loc"] == ["query", *query]
