import pytest

from memories.ranking import MemoryRanker
from myelinate.core.search import Query

FACTS = {
    "job": "Works at a bakery in Lyon.",
    "pet": "Has a dog called Miso.",
    "diet": "Is allergic to peanuts.",
    "tea": "喜欢喝绿茶",
    "city": "Живёт в Москве",
}


def ranker_of(facts):
    ranker = MemoryRanker()
    for key, content in facts.items():
        ranker.put(key, content)
    return ranker


def rank(ranker, text, limit=8, min_score=0.12):
    return ranker.rank(Query(text), limit=limit, min_score=min_score)


@pytest.mark.parametrize(
    ("key", "text"),
    [
        ("job", "Where do I work?"),
        ("pet", "Suggest a weekend trip by train where dogs are welcome in hotels and museums"),
        ("tea", "推荐一种茶"),
        ("city", "Какая погода в Москве?"),
        pytest.param(
            "diet", "Peanut sauce?\n" + " ".join(f"frame{n}" for n in range(9000)), id="log"
        ),
    ],
)
def test_the_memory_on_the_subject_is_found_alone_or_among_others(key, text):
    for facts in (FACTS, {key: FACTS[key]}):
        assert [hit.key for hit in rank(ranker_of(facts), text)] == [key]


@pytest.mark.parametrize("text", ["", "is it at a", "и в на", "renew the certificate"])
def test_nothing_is_found_without_a_shared_term(text):
    assert rank(ranker_of(FACTS), text, min_score=0) == []


def test_scores_are_comparable_between_a_tiny_and_a_large_ranker():
    others = {str(n): f"Ticket {n} was closed." for n in range(1000)}
    tiny, text = ranker_of({"pet": FACTS["pet"]}), "food for my dog Miso"
    [alone] = rank(tiny, text)
    same, weaker = rank(ranker_of({**others, **FACTS, "rule": "Dogs wait outside."}), text)
    assert alone.score == pytest.approx(same.score, rel=0.1)
    assert alone.score > weaker.score


def test_limit_cut_off_and_ties():
    ranker = ranker_of(dict.fromkeys("cab", "Likes jazz."))
    assert [hit.key for hit in rank(ranker, "jazz", limit=2)] == ["a", "b"]
    assert rank(ranker, "jazz", limit=0) == rank(ranker, "jazz", min_score=5) == []


def test_replaced_and_removed_text_is_gone():
    ranker = ranker_of(FACTS)
    ranker.put("pet", "Has a cat.")
    ranker.remove("diet")
    ranker.remove("diet")
    assert rank(ranker, "dog peanuts") == []
    assert [hit.key for hit in rank(ranker, "cat")] == ["pet"]


def test_an_empty_ranker_is_small_and_finds_nothing():
    assert rank(MemoryRanker(), "dog") == []
    assert MemoryRanker().nbytes < 1000 < ranker_of(FACTS).nbytes


def test_an_explanation_adds_up_to_the_score():
    ranker, text = ranker_of(FACTS), "food for my dog Miso"
    parts = ranker.explain(Query(text), "pet")
    assert set(parts) == {"dog", "miso"}
    assert sum(parts.values()) == pytest.approx(rank(ranker, text)[0].score)
    assert ranker.explain(Query(text), "unknown") == ranker.explain(Query(""), "pet") == {}
