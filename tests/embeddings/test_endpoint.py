"""Search by meaning, through a loopback endpoint."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from accounts import embedding, jobs, vectors
from accounts.embedding import link
from accounts.models import Job
from memories.models import MemoryVector
from memories.ranking import MemoryRanker
from memories.store import memory_hold
from myelinate.core.meaning import Space
from myelinate.core.search import Query
from tests.console.support import Member
from tests.embeddings.support import DIET, REFUNDS, embedder_check, found
from tests.support.api import Caller, run_jobs
from tests.support.server import wait_until


@pytest.fixture
def library(remote, reviewer):
    """The id of its memory."""
    reviewer.author(*REFUNDS)
    memory_id = reviewer.remember(DIET, user_id="ada")
    run_jobs()
    return memory_id


def test_a_write_is_found_by_keyword_at_once_and_by_meaning_after_its_job(remote, reviewer):
    remote.calls.clear()
    reviewer.author(*REFUNDS)
    reviewer.remember(DIET, user_id="ada")
    assert remote.calls == []
    assert found(reviewer, "refund a vegetarian") == ["refunds", DIET]
    assert found(reviewer, "reimburse the customer") == []

    run_jobs()

    assert found(reviewer, "reimburse the customer") == ["refunds"]
    assert found(reviewer, "cook dinner") == [DIET]
    assert found(reviewer, "ship the new build") == []
    assert (remote.authorization, remote.calls[0]["model"]) == ("Bearer endpoint-key", "voyage-3.5")


def test_others_find_nothing_of_it(library, agent, outsider):
    outsider.remember("Plays chess.", user_id="ada")
    assert found(outsider, "reimburse dinner") == []
    assert agent.recall("cook dinner", user_id="bob")["memories"] == []


def test_a_tenant_wide_skill_is_found_by_meaning(remote, reviewer):
    reviewer.author(*REFUNDS, agent_id="*")
    assert found(reviewer, "reimburse the customer") == []
    run_jobs()
    assert found(reviewer, "reimburse the customer") == ["refunds"]


def test_a_recall_reads_no_more_rows_than_one_by_keyword(library, agent, configure):
    def queries():
        found(agent, "refund a vegetarian")
        with CaptureQueriesContext(connection) as made:
            found(agent, "refund a vegetarian")
        return len(made)

    by_meaning = queries()
    configure(embeddings_url=None)
    assert by_meaning == queries()


def test_a_restart_embeds_nothing_again(library, remote, restart, agent):
    remote.calls.clear()
    restart()
    run_jobs()

    assert found(agent, "cook dinner") == [DIET]
    assert remote.sent("vegetarian") == remote.sent("Refund") == []


def test_what_was_written_with_no_embedder_is_embedded_later(endpoint, restart, agent, monkeypatch):
    monkeypatch.setattr(vectors, "_ITEMS_PER_JOB", 2)
    for content in (DIET, "Plays chess.", "Lives in Oslo.", "Has a dog."):
        agent.remember(content, user_id="ada")
    assert not Job.all_tenants.filter(kind="embed_memories").exists()

    restart(embeddings_url=endpoint.url.removesuffix("/embeddings"))
    run_jobs()

    assert found(agent, "cook dinner") == [DIET]


def test_vectors_of_another_model_are_replaced_and_never_compared(library, restart, agent):
    assert found(agent, "cook dinner") == [DIET]
    restart(embeddings_model="other")
    # Under this model, the query has the vector that the old one gave the memory.
    assert found(agent, "reimburse the customer") == []
    assert found(agent, "refund a vegetarian") == ["refunds", DIET]

    run_jobs()

    assert found(agent, "reimburse the customer") == ["refunds"]
    assert MemoryVector.all_tenants.count() == 1


def test_a_model_that_changes_under_its_name_is_noticed_by_its_size(library, remote, agent):
    remote.dimensions = 128
    assert found(agent, "refund my dinner") == ["refunds"]

    link().connect()
    run_jobs()

    assert found(agent, "cook dinner") == [DIET]


@pytest.mark.parametrize(
    "fault",
    [
        {"status": 503},
        {"status": 401},
        {"delay": 0.5},
        {"reply": b"<html>"},
        {"reply": b'{"data": []}'},
        {"reply": b'{"data": [{"embedding": [NaN]}]}'},
    ],
    ids=str,
)
def test_a_failing_endpoint_is_tried_once_and_recall_goes_on(
    library, remote, agent, configure, fault
):
    configure(embeddings_timeout_seconds=0.2)
    vars(remote).update(fault, calls=[])

    assert [found(agent, "refund my dinner") for _ in range(3)] == [["refunds"]] * 3
    assert len(remote.calls) == 1


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("status", [400, 503])
def test_writes_during_an_outage_are_kept_and_embedded_after_it(remote, agent, monkeypatch, status):
    monkeypatch.setattr(embedding, "PAUSE_SECONDS", 0.01)
    remote.status = status
    agent.remember(DIET, user_id="ada")
    jobs.job_run(jobs.job_claim())
    job = Job.all_tenants.get(kind="embed_memories")
    assert (job.status, job.attempts, job.error) == ("queued", 0, f"the endpoint answered {status}")
    assert found(agent, "vegetarian") == [DIET]

    remote.status = 200
    run_jobs()

    wait_until(lambda: found(agent, "cook dinner") == [DIET])


def test_a_text_that_is_refused_holds_up_no_other(remote, agent):
    agent.remember("An unreadable note.", user_id="ada")
    agent.remember(DIET, user_id="ada")
    run_jobs()

    assert found(agent, "unreadable") == ["An unreadable note."]
    assert found(agent, "cook dinner") == [DIET]


@pytest.mark.django_db(transaction=True)
def test_no_call_is_made_in_a_transaction(remote, reviewer, monkeypatch):
    embed, in_transaction = Space._embed, []

    def watched(*arguments):
        in_transaction.append(connection.in_atomic_block)
        return embed(*arguments)

    monkeypatch.setattr(Space, "_embed", watched)
    reviewer.author(*REFUNDS)
    reviewer.remember(DIET)
    run_jobs()
    found(reviewer, "cook dinner")

    assert in_transaction == [False] * 3


def test_only_redacted_text_is_sent(remote, reviewer, configure):
    configure(redact_pii=False)
    reviewer.author("refunds", "Refund an order", "Tell ada@example.com first.")
    reviewer.remember("Is at ada@example.com.")
    run_jobs()
    found(reviewer, "write to ada@example.com")
    found(reviewer, "x " * 497 + "ada@example.com")

    assert remote.sent("Tell") and remote.sent("Is at") and remote.sent("write to")
    assert remote.sent("ada@") == []


def test_a_request_after_a_pasted_log_is_what_is_embedded(library, agent):
    log = "2026-03-02T10:00:00Z WARN worker-3 connection reset, attempt=12\n" * 100
    assert found(agent, log + "Please reimburse the customer.") == ["refunds"]


def test_as_of_goes_by_the_meaning_of_that_time(library, reviewer):
    then = timezone.now().isoformat()
    reviewer.author("refunds", "Deploy a service", "Deploy on Tuesdays.")
    run_jobs()

    assert found(reviewer, "ship the build") == ["refunds"]
    assert found(reviewer, "ship the build", as_of=then) == []
    assert found(reviewer, "reimburse dinner", as_of=then) == ["refunds", DIET]


def test_a_memory_that_was_held_has_its_meaning_again_once_approved(library, reviewer, tenant):
    assert found(reviewer, "cook dinner") == [DIET]
    memory_hold(memory_id=library, reason="in doubt", actor=reviewer.actor)
    assert found(reviewer, "cook dinner") == []
    reviewer.post(f"/v1/memories/{library}/approve")
    assert found(reviewer, "cook dinner") == [DIET]


@pytest.mark.parametrize("path", ["/v1/memories/{}", "/v1/admin/users/ada"])
def test_a_vector_goes_with_its_memory(library, agent, path):
    assert found(agent, "cook dinner") == [DIET]
    Caller("review", "admin").delete(path.format(library))
    agent.remember("Plays chess.", user_id="ada")  # It takes the free slot in the index.

    assert not MemoryVector.all_tenants.exists()
    assert found(agent, "cook dinner") == []


@pytest.mark.django_db(transaction=True)
def test_a_user_erased_during_the_call_leaves_no_vector(remote, agent, admin):
    def erase():
        admin.delete("/v1/admin/users/ada")
        connection.close()

    agent.remember(DIET, user_id="ada")
    remote.on_call = erase
    jobs.job_run(jobs.job_claim())

    assert remote.sent("vegetarian") and not MemoryVector.all_tenants.exists()
    assert Job.all_tenants.get(kind="embed_memories").status == "done"


def test_vectors_count_towards_the_indexes_bound(remote):
    ranker = MemoryRanker()
    ranker.put("a", DIET)
    before = ranker.nbytes
    ranker.set_meaning("a", link().of_query(DIET))

    assert ranker.nbytes - before >= 4 * remote.dimensions
    assert ranker.rank(Query("vegetarian"), limit=1, min_score=0)


def test_the_playground_shows_the_part_of_meaning(library):
    asked = {"query": "reimburse dinner", "agent_id": "default", "user_id": "ada"}
    page = Member("ada", "review").do("/admin/playground/", "recall", **asked)
    assert page.count(">(meaning) <b>") == 2


def test_the_doctor_says_how_to_fix_an_endpoint(remote, configure):
    assert embedder_check().startswith("ok    embedder: voyage-3.5 gives 256 numbers")
    configure(embeddings_timeout_seconds=0.01)
    remote.delay = 0.02
    assert "raise MYELINATE_EMBEDDINGS_TIMEOUT_SECONDS" in embedder_check()
    remote.status = 401
    assert "401" in embedder_check() and "MYELINATE_EMBEDDINGS_API_KEY" in embedder_check()
