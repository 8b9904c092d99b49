"""Fills every table through the public interfaces, then reads the database as an auditor would."""

import json

import pytest
from django.apps import apps
from django.db import connection
from django.utils import timezone

from accounts.jobs import job_claim, job_run
from accounts.models import Job
from governance.tallies import unit_key
from memories import index
from myelinate.core.resemblance import words_of
from tests.learning.model_support import DESCRIPTION, RULE, SKILL, teaching
from tests.support.api import run_jobs
from tests.traces.support import send, span

USER = "crm/zq7user@example.com"
WORDS = "zq7words"
SECRET = "DB_PASSWORD=zq7secret9"

HOLD_USER_DATA = {
    "accounts.Job",
    "episodes.Contribution",
    "episodes.Episode",
    "episodes.Feedback",
    "episodes.Recall",
    "governance.Assignment",
    "governance.Changeset",
    "governance.UnitState",
    "memories.Memory",
    "memories.MemorySource",
    "memories.Profile",
    "traces.Trace",
}
# Numbers, in which no mark can be sought. `tests/embeddings` checks that they go with their item.
VECTORS = {"memories.MemoryVector", "skills.SkillVector"}
# Counters, ids, staff accounts, and the skills that were approved for everyone.
HOLD_NONE = {
    *(f"accounts.{name}" for name in ["Agent", "ApiKey", "AuditEntry", "Installation", "Timer"]),
    *(f"accounts.{name}" for name in ["Membership", "Reservation", "SignInLink", "Usage", "User"]),
    *(
        f"governance.{name}"
        for name in ["ChangesetRun", "Experiment", "Lesson", "Support", "Tally"]
    ),
    *(f"skills.{name}" for name in ["RuleEffect", "RuleSetUse", "RuleSource", "Skill", "SkillUse"]),
    *("skills.SkillVersion", "skills.StatusChange", "learning.KeptApart", "learning.Nomination"),
    *("access.Identity", "auth.Group", "auth.Permission", "contenttypes.ContentType"),
    *("admin.LogEntry", "sessions.Session"),
}


def tables_with(*marks):
    found = set()
    with connection.cursor() as cursor:
        for model in apps.get_models():
            if model._meta.managed and not model._meta.proxy:
                cursor.execute(f'SELECT * FROM "{model._meta.db_table}"')
                dump = repr(cursor.fetchall())
                if any(mark in dump for mark in marks):
                    found.add(model._meta.label)
    return found


def traces_of_the_user():
    return tables_with("zq7", unit_key(user_id=USER), unit_key(session_id="zq7session"))


def learn():
    """Runs all jobs but the webhooks, which keep their payloads as if the receiver were down."""
    learning = Job.all_tenants.filter(status="queued").exclude(kind="webhook")
    while learning.update(run_at=timezone.now()):
        Job.all_tenants.filter(kind="webhook").update(run_at="9000-01-01T00:00Z")
        job_run(job_claim())


@pytest.fixture
def filled(reviewer, model, configure):
    configure(webhook_url=model.url, share_learned_facts=True, canary_min_samples=2)
    said = f"Refund my order, {WORDS}. {SECRET}"
    model.answers |= {
        "Repeats": {"same": []},
        "Reflections": teaching(problem=f"They said {WORDS}."),
        "Notes": lambda call: {
            "memories": [
                {"run": "run-1", "kind": "fact", "text": f"Desk {WORDS} is shut", "personal": False}
            ]
            * (WORDS in call.text)
        },
    }
    reviewer.author(SKILL, DESCRIPTION, "Apologise for the trouble first.")
    for number, session_id in enumerate([None, "zq7session"]):
        episode_id = reviewer.run(
            f"{said} {number}",
            user_id=USER,
            session_id=session_id,
            idempotency_key=f"zq7key{number}",
            messages=[{"role": "user", "content": said}],
            tool_calls=[{"name": "t", "arguments": {"a": [{"b": said}]}, "result": said}],
            verification={"passed": False, "details": said},
            error=said,
            metadata={"note": said},
        )
    learn()
    model.answers["Reflections"] = teaching(f"When asked, say {WORDS} twice.", shown_by="user")
    feedback = {"episode_id": episode_id, "score": 0, "comment": said, "correction": said}
    reviewer.post("/v1/feedback", feedback)
    learn()

    edit = teaching("When refunding, apologise once.", action="update")
    rule_id = reviewer.get(f"/v1/skills/{SKILL}")["bullets"][0]["id"]
    model.answers["Reflections"] = lambda call: {
        "tags": [],
        "lessons": [edit(call)["lessons"][0] | {"rule_id": rule_id}],
    }
    reviewer.run("Refund an order for somebody else", user_id="bob", outcome="failure")
    learn()
    review = {"approve": True, "comment": SECRET}
    newest = reviewer.get("/v1/changesets")[0]["id"]
    assert reviewer.post(f"/v1/changesets/{newest}/review", review) == {"status": "canary"}
    reviewer.run(said, user_id=USER, outcome="success")

    reviewer.remember(said, user_id=USER)
    reviewer.remember(f"Keeps {WORDS} on paper", user_id=USER)
    model.answers["Verdict"] = {"action": "supersede", "targets": ["m1"]}
    reviewer.remember(f"Keeps {WORDS} as PDF", user_id=USER, kind="preference")
    reviewer.remember("Pays by card", user_id="bob")
    model.answers["Reply"] = {"answer": "No.", "evidence": []}
    reviewer.post("/v1/ask", {"scope": {"user_id": USER}, "question": said})
    tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.call.result": said}
    send(reviewer, span(tool | {"user.id": USER}, child=True))
    model.answers["Reflections"] = {"tags": [], "lessons": []}
    learn()
    reviewer.recall(said, user_id=USER)


def erase(admin):
    return admin.delete(f"/v1/admin/users/{USER}")


def test_every_model_is_accounted_for():
    """A new model goes in one of the two sets. If in the first, `filled` must reach it."""
    models = {each._meta.label for each in apps.get_models() if not each._meta.proxy}

    assert models - HOLD_NONE - VECTORS == HOLD_USER_DATA


def test_no_secret_is_stored_and_no_trace_of_the_user_outlives_erasure(admin, model, filled):
    assert tables_with("zq7secret") == set()
    assert not any("zq7secret" in call.text for call in model.calls)
    assert traces_of_the_user() == HOLD_USER_DATA

    assert erase(admin) == {"memories": 4, "episodes": 3}

    assert traces_of_the_user() == set()
    assert erase(admin) == {"memories": 0, "episodes": 0}
    first, second = [e for e in admin.get("/v1/admin/audit") if e["action"] == "user.erased"]
    assert first["resource"] == second["resource"] != USER


def test_other_users_and_tenants_keep_their_data(admin, reviewer, outsider, filled):
    outsider.remember("Pays in cash", user_id=USER)

    erase(admin)

    assert [m["content"] for m in reviewer.get("/v1/memories")] == ["Pays by card"]
    assert [line["scope"]["user_id"] for line in reviewer.export()] == ["bob"]
    assert len(outsider.get("/v1/memories")) == 1


@pytest.mark.parametrize("after_purge", [False, True])
def test_a_rule_that_only_they_supported_goes_to_review(
    admin, reviewer, filled, purge_all, after_purge
):
    if after_purge:
        purge_all()

    erase(admin)

    (changeset,) = reviewer.get("/v1/changesets")
    taught = reviewer.get(f"/v1/skills/{SKILL}")["bullets"][1]
    assert taught["content"] == RULE
    assert [(op["type"], op["bullet_id"]) for op in changeset["ops"]] == [("remove", taught["id"])]
    assert tables_with(WORDS) == set()


def test_recall_and_this_processs_index_forget_at_once(admin, reviewer, filled):
    erase(admin)

    assert WORDS not in json.dumps(reviewer.recall(f"desk {WORDS}", user_id="bob"))
    assert not any(
        key[1] == USER and WORDS in str(vars(slot.index))
        for key, slot in index._indexes._slots.items()
        if key[0] in index._erasures_seen
    )
    assert WORDS not in json.dumps(reviewer.recall(f"keeps {WORDS}", user_id=USER))


def test_an_access_request_gets_all_that_is_held(admin, filled):
    held = json.loads(admin.request("GET", f"/v1/admin/users/{USER}/export").getvalue())

    counts = {name: len(held[name]) for name in ("episodes", "recalls", "memories", "profiles")}
    assert counts == {"episodes": 3, "recalls": 4, "memories": 4, "profiles": 1}
    assert WORDS in held["episodes"][1]["feedback"][0]["correction"]
    assert "bob" not in json.dumps(held)


def test_a_run_that_names_only_the_users_recall_is_theirs(admin, agent):
    agent.record(recall_id=agent.recall(WORDS, user_id=USER)["recall_id"], task=WORDS)
    run_jobs()

    assert erase(admin)["episodes"] == 1
    assert traces_of_the_user() == set()


def test_a_memory_that_was_deleted_earlier_leaves_no_trace_either(
    admin, reviewer, model, configure
):
    configure(webhook_url=model.url, llm_provider="builtin", auto_approve_memories=False)
    reviewer.remember(f"Keeps {WORDS} on paper", user_id=USER)
    reviewer.record(user_id=USER, task=f"Remember that my desk is {WORDS}.", outcome="failure")
    learn()
    written, learned = reviewer.get("/v1/memories", status="pending")
    for memory in (written, learned):
        reviewer.delete(f"/v1/memories/{memory['id']}")

    erase(admin)

    assert traces_of_the_user() == set()


def test_reconciling_keeps_no_memory_in_a_cache_that_erasure_cannot_reach(agent):
    words_of.cache_clear()

    agent.remember(f"Keeps {WORDS} on paper", user_id=USER)
    agent.remember(f"Keeps {WORDS} as PDF", user_id=USER)

    assert words_of.cache_info().currsize == 0
