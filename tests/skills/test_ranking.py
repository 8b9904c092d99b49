import gc
import tracemalloc
from pathlib import Path

import pytest

from myelinate.core.search import Query
from skills.ranking import SkillRanker

LEARNED = {
    "database-migration": (
        "Use when asked to write a database migration (add column, create table).",
        "Every migration must define a down() step that reverses it.\n"
        "New columns must be nullable or have a default.\n"
        "Create indexes CONCURRENTLY.\n",
    ),
    "commit-message": (
        "Use when asked to write a commit message.",
        "The subject line must be at most 50 characters.\n"
        "Use the imperative mood.\n"
        "End with a Refs: trailer naming the ticket.\n",
    ),
    "refund-requests": (
        "Use when a customer asks for a refund or wants to return an order.",
        "Look up the order before promising anything.\n"
        "Refunds over 200 dollars need a manager.\n"
        "Refund to the original payment method.\n",
    ),
    "kubernetes-troubleshooting": (
        "Use when a pod crashes, restarts or stays pending.",
        "Run kubectl describe before reading logs.\n"
        "Check memory limits when the exit code is 137.\n"
        "Never delete a namespace.\n",
    ),
    "unit-tests": (
        "Use when asked to write unit tests for a function.",
        "Test names must start with test_.\nDo not call the network.\nCover the empty input.\n",
    ),
}
TASK = "Write a migration that adds a nickname column to the customers table"
LOG = "\n".join(f"12:00:{n} ERROR worker{n} socket timeout in handler{n}" for n in range(2000))
NO_MATCH = Path(__file__).parents[2] / "benchmarks" / "no_match_queries.txt"


def learn(ranker, name, key=None, **changes):
    description, body = LEARNED[name]
    ranker.put(key or name, **{"name": name, "description": description, "body": body, **changes})


def library(*names):
    ranker = SkillRanker()
    for name in names:
        learn(ranker, name)
    return ranker


def rank(ranker, text, serve=3, index=10, min_score=0.12):
    return ranker.rank(Query(text), serve=serve, index=index, min_score=min_score)


def keys(ranker, text, **options):
    return tuple([hit.key for hit in hits] for hits in rank(ranker, text, **options))


@pytest.mark.parametrize("alone", [True, False])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("database-migration", TASK),
        ("database-migration", "migration"),
        pytest.param("database-migration", f"{TASK}\n{LOG}", id="log below"),
        pytest.param("database-migration", f"{LOG}\n{TASK}", id="log above"),
        pytest.param("database-migration", f"Hi,\n\n{TASK}\n{LOG}", id="greeting and log"),
        ("commit-message", "Write a commit message for the new customers endpoint"),
        ("refund-requests", "Hi, my blender arrived broken last Tuesday and I would like a refund"),
        ("kubernetes-troubleshooting", "The checkout pod keeps restarting in staging"),
        ("unit-tests", "Write tests for the parse_price function"),
    ],
)
def test_a_learned_skill_is_served_for_an_unseen_task(name, text, alone):
    assert keys(library(name) if alone else library(*LEARNED), text)[0] == [name]


@pytest.mark.parametrize(
    "text",
    [
        "Write a commit message for the new customers endpoint",
        "Create a slide deck and add our logo",
        "what is it that you do",
        "",
        pytest.param(LOG, id="log"),
    ],
)
def test_nothing_is_served_or_listed_when_nothing_fits(text):
    assert keys(library("database-migration"), text) == ([], [])


def test_long_technical_queries_on_other_subjects_get_nothing():
    queries = NO_MATCH.read_text(encoding="utf-8").splitlines()[1:]
    for ranker in [*map(library, LEARNED), library(*LEARNED)]:
        assert [text for text in queries if keys(ranker, text)[0]] == []


@pytest.mark.parametrize(
    ("description", "text", "unrelated"),
    [
        ("Как писать миграции базы данных", "Напиши миграцию для базы", "Как это и что для него"),
        ("用于编写数据库迁移脚本", "请帮我写一个数据库迁移", "我想用这个订一张机票"),
        ("データベースの移行を書くときに使う", "データベースを移行して", "これは私の猫です"),
        ("Für die Erstattung von Rechnungen", "Bitte die Rechnung erstatten", "Die Katze ist da"),
        ("Für die Erstattung von Rechnungen", "Wo ist meine Rechnung?", "für die von"),
    ],
)
def test_other_languages(description, text, unrelated):
    ranker = SkillRanker()
    ranker.put("one", name="skill-1", description=description, body="")
    assert keys(ranker, text)[0] == ["one"]
    assert keys(ranker, unrelated)[0] == []


def test_a_general_word_finds_the_skill_that_it_names():
    ranker = SkillRanker()
    ranker.put("one", name="reports", description="For the weekly summary.", body="Be brief.")
    assert keys(ranker, "report")[0] == ["one"]
    assert keys(ranker, "how do I report a stolen card")[0] == []


def test_near_duplicates_are_listed_and_make_room_for_another_skill():
    ranker = library("database-migration", "commit-message")
    learn(ranker, "database-migration", key="copy", body=LEARNED["database-migration"][1] + "Lint.")
    served, listed = keys(ranker, f"{TASK}, and its commit message", serve=2)
    assert "commit-message" in served
    assert {*served, *listed} == {"database-migration", "copy", "commit-message"}


def test_limits():
    ranker, text = library(*LEARNED), "database migration, commit message and unit tests"
    assert [len(hits) for hits in keys(ranker, text, serve=1, index=1)] == [1, 1]
    assert [len(hits) for hits in keys(ranker, text, serve=0)] == [0, 3]
    assert [len(hits) for hits in keys(ranker, text, index=0, min_score=0)] == [3, 0]
    assert keys(ranker, text, min_score=5) == ([], [])
    assert keys(ranker, "zebra", min_score=0) == keys(library(), text) == ([], [])


def test_the_prior_reorders_equals_but_does_not_decide_fit():
    ranker = SkillRanker()
    for key in "ba":
        learn(ranker, "database-migration", key=key)
    assert keys(ranker, TASK) == (["a"], ["b"])
    fit = rank(ranker, TASK)[0][0].score
    ranker.set_prior("b", 1)
    ranker.set_prior("unknown", 1)
    assert keys(ranker, TASK) == (["b"], ["a"])
    assert keys(ranker, TASK, min_score=fit * 1.01) == ([], [])


def test_history_does_not_change_the_ranking():
    ranker, text = library(*reversed(LEARNED)), "tests for the migration, then commit"
    ranker.put("gone", name="migration", description="tests", body="commit", prior=1)
    ranker.put("unit-tests", name="old", description="migration", body="migration")
    ranker.remove("gone")
    ranker.remove("gone")
    learn(ranker, "unit-tests")
    assert rank(ranker, text) == rank(library(*LEARNED), text) != ([], [])


@pytest.mark.parametrize("text", [TASK, "migration", pytest.param(f"{TASK}\n{LOG}", id="log")])
def test_an_explanation_adds_up_to_the_score(text):
    ranker = library(*LEARNED)
    ranker.set_prior("database-migration", 0.9)
    [hit], _ = rank(ranker, text)
    parts = ranker.explain(Query(text), hit.key)
    assert next(iter(parts)) == "migrat"
    assert sum(parts.values()) == pytest.approx(hit.score)
    assert ranker.explain(Query(text), "unknown") == {}


def test_churn_does_not_leak():
    ranker = library(*LEARNED)

    def churn(prefix):
        for n in range(300):
            ranker.put(f"{prefix}{n}", name=f"topic{n}", description="migration", body=f"word{n}")
            ranker.remove(f"{prefix}{n}")
        gc.collect()

    churn("warm")
    tracemalloc.start()
    churn("again")
    kept = tracemalloc.take_snapshot().filter_traces(
        [tracemalloc.Filter(True, "*search.py"), tracemalloc.Filter(True, "*skills*ranking.py")]
    )
    tracemalloc.stop()
    assert sum(trace.size for trace in kept.traces) < 20_000


def test_a_skill_described_by_a_common_word_alone_is_served_to_requests_that_use_it():
    ranker = library("commit-message", "refund-requests")
    ranker.put("function", name="function", description="For anything about function.", body="")
    task = "Write a function that parses a duration such as 1h30m into seconds"

    assert keys(ranker, task)[0] == ["function"]
    assert keys(ranker, "Write a poem about the sea") == ([], [])
    assert keys(ranker, f"Why is it down?\n{LOG[:900]} in function main\n{LOG}") == ([], [])
    ranker.remove("function")
    assert keys(ranker, task) == ([], [])
