"""No value, in any field of any route, is a 500."""

import copy
from dataclasses import replace

import pytest
from django.db import transaction

from myelinate.access.replies import REPLIES
from tests.access.routes import OPERATIONS, sample_of
from tests.access.test_every_route import check_against_its_schema

BROKEN_TEXT = ["ab\0cd", "half \ud83d"]
BAD_VALUES = [
    *BROKEN_TEXT,
    {"k\0\ud83d": ["\0\ud83d"]},
    "x" * 600,
    float("nan"),
    2**63,
    -1,
    "0001-01-01T00:00:00+14:00",
]


def places_in(value):
    items = value.items() if isinstance(value, dict) else enumerate(value)
    for key, item in items:
        yield (key,)
        if isinstance(item, dict | list):
            yield from ((key, *rest) for rest in places_in(item))


def places_of(sample, wanted):
    """Those that the sample fills, and every other field that the route declares."""
    for part in ("path", "query", "body"):
        declared = (
            wanted.inputs[part].json_schema().get("properties", {}) if part in wanted.inputs else {}
        )
        for place in dict.fromkeys([*places_in(getattr(sample, part) or {}), *zip(declared)]):
            yield part, place


def with_value(sample, part, place, value):
    changed = holder = copy.deepcopy(getattr(sample, part))
    for key in place[:-1]:
        holder = holder[key]
    holder[place[-1]] = value
    return replace(sample, **{part: changed})


@pytest.mark.parametrize("route", OPERATIONS)
def test_each_bad_value_is_kept_or_refused_by_name(route, world):
    sample = sample_of(route, world)
    for part, place in places_of(sample, OPERATIONS[route]):
        is_id = part == "path" or str(place[-1]).endswith(("_id", "_key"))
        for value in BAD_VALUES:
            with transaction.atomic():
                reply = with_value(sample, part, place, value).send(world.owner.key)
                case = (part, place, value, reply.status_code)
                if reply.status_code == REPLIES[route].status:
                    assert not (is_id and value in (*BROKEN_TEXT, "x" * 600)), case
                    check_against_its_schema(route, reply)
                elif reply.status_code == 422:
                    problem = reply.json()["detail"][0]
                    assert problem["loc"][0] == part, case
                    assert place[0] in problem["loc"] or place[0] in problem["msg"], case
                else:
                    assert reply.status_code in (400, 404, 409), case
                transaction.set_rollback(True)
