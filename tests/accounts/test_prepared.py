"""The ORM is the reference for what is compiled or written around it."""

from datetime import UTC, datetime, timedelta

import pytest
from django.db import DatabaseError, transaction
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from accounts.models import Agent, AuditEntry, Usage
from accounts.prepared import prepared
from accounts.tenancy import OutsideTenant, tenant_scope
from myelinate.core.fields import text_clean

NOON = datetime(2026, 5, 1, 12, tzinfo=UTC)

texts = st.text(max_size=20).map(text_clean)
scalars = st.none() | st.booleans() | st.integers() | st.floats(-1e15, 1e15) | texts
documents = st.dictionaries(texts, st.recursive(scalars, st.lists, max_leaves=5), max_size=3)


@prepared
def agents(names):
    return Agent.objects.filter(agent_id__in=names).order_by("agent_id").values_list("agent_id")


def entries(action, since):
    return AuditEntry.objects.filter(action=action, at__gte=since).order_by("at", "id")


def test_a_query_compiled_in_one_scope_obeys_the_next(db):
    for tenant, names in {"acme": "ab*", "rival": "c"}.items():
        with tenant_scope(tenant):
            Agent.objects.insert([Agent(agent_id=name) for name in names])

    def seen(*scope):
        with tenant_scope(*scope):
            return "".join(sorted(name for (name,) in agents([*"abc*"])))

    assert [seen("acme"), seen("rival"), seen("nobody")] == ["*ab", "c", ""]
    assert [seen("acme", ["a"]), seen("acme", ["b"]), seen("acme", [])] == ["*a", "*b", "*"]
    with pytest.raises(OutsideTenant):
        agents([*"abc*"])


@pytest.mark.parametrize("length", [1, 3, 70_000])
def test_a_list_may_have_any_length(tenant, length):
    Agent.objects.create(agent_id="0")

    assert agents({str(number) for number in range(length)}) == [("0",)]


def test_an_empty_list_costs_no_query(tenant, django_assert_num_queries):
    with django_assert_num_queries(0):
        assert agents([]) == []


def test_an_argument_that_the_orm_rewrites_is_a_bug(tenant):
    with pytest.raises(AssertionError):
        prepared(lambda part: Agent.objects.filter(agent_id__contains=part))("a")


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(action=texts, details=documents, micros=st.integers(0, 10**7))
def test_what_is_saved_reads_back_the_same_either_way(tenant, action, details, micros):
    at = NOON + timedelta(microseconds=micros)
    row = AuditEntry.objects.create(action=action, details=details, at=at)

    for found in (prepared(entries)(action, at), list(entries(action, at))):
        assert [(e.id, e.details, e.at) for e in found] == [(row.id, details, at)]
    assert prepared(entries)(action, at + timedelta(microseconds=1)) == []
    row.delete()


def test_saving_a_deleted_row_does_not_bring_it_back(tenant):
    row = Agent.objects.create(agent_id="bot")
    Agent.objects.all().delete()

    with pytest.raises(DatabaseError), transaction.atomic():
        row.save()
    assert not Agent.objects.exists()


def test_a_prepared_query_outlives_a_rollback(tenant):
    for _ in range(3):  # PostgreSQL prepares on the second use.
        with pytest.raises(DatabaseError), transaction.atomic():
            Agent.objects.create(agent_id="bot")
            assert agents(["bot"]) == agents(["bot"]) == [("bot",)]
            Agent.objects.create(agent_id="bot")
        assert agents(["bot"]) == []


def test_a_row_built_by_hand_is_never_stored_as_a_second_copy(tenant):
    values = {"day": NOON.date(), "calls": 1, "input_tokens": 0, "output_tokens": 0}
    stored = Usage.objects.create(purpose="first", **values)

    with pytest.raises(ValueError, match="rewritten"):
        Usage(pk=stored.pk, purpose="second", **values).save()
    Usage(pk=stored.pk, purpose="third").save(update_fields=["purpose"])

    assert list(Usage.objects.values_list("pk", "purpose")) == [(stored.pk, "third")]


def test_saving_no_fields_costs_no_query(tenant, django_assert_num_queries):
    row = Agent.objects.create(agent_id="bot")

    with django_assert_num_queries(0):
        row.save(update_fields=[])


def test_saving_a_partly_loaded_row_keeps_the_rest(tenant):
    Agent.objects.create(agent_id="bot", overrides={"kept": 1})
    row = Agent.objects.defer("overrides").get()
    row.preset = "regulated"
    row.save()

    assert Agent.objects.values_list("preset", "overrides").get() == ("regulated", {"kept": 1})
