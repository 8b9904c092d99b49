import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from myelinate.core.search import Field, Hit, Query, Slots

WORDS = ["fox", "owl", "elk", "yak"]


def field_of(texts):
    field = Field(k1=1.2, b=0.75, usual_length=4)
    for slot, words in texts.items():
        field.put(slot, words)
    return field


def scores(field, text):
    query = Query(text)
    found = field.match(query).scores(query.readings[0])
    return {slot: score for slot, score in enumerate(found.tolist()) if score}


def test_a_rare_term_once_in_a_usual_document_scores_one():
    assert scores(field_of({0: WORDS}), "fox") == {0: pytest.approx(1, abs=0.01)}


def test_repeats_help_and_length_dilutes():
    found = scores(
        field_of({0: ["fox", "fox"], 1: ["fox", "owl"], 2: ["fox", *["owl"] * 9]}), "fox"
    )
    assert found[0] > found[1] > found[2] > 0


def test_extreme_counts_stay_in_their_slot():
    assert set(scores(field_of({0: ["fox"] * 100_000 + ["owl"], 1: ["elk"]}), "fox owl")) == {0}


def test_frequent_and_general_terms_count_less():
    found = scores(field_of({0: ["fox"], 1: ["owl"], 2: ["owl"], 3: ["write"]}), "fox owl write")
    assert found[0] > found[1] > found[3]


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, 5), st.none() | st.lists(st.sampled_from(WORDS)))))
def test_any_history_equals_a_fresh_index(history):
    field, texts = field_of({}), {}
    for slot, words in history:
        if words is None:
            field.remove(slot)
            texts.pop(slot, None)
        else:
            field.put(slot, words)
            texts[slot] = words
    fresh = field_of(dict(sorted(texts.items())))
    assert scores(field, " ".join(WORDS)) == scores(fresh, " ".join(WORDS))
    assert field.nbytes == fresh.nbytes


def test_slots_are_reused():
    slots = Slots()
    assert [slots.take(key) for key in "aba"] == [0, 1, 0]
    assert (slots.release("a"), slots.release("a"), slots.take("c")) == (0, None, 0)


def test_best_breaks_ties_by_key_and_skips_zero():
    slots = Slots()
    for key in "dcbae":
        slots.take(key)
    values = np.array([2.0, 1.0, 1.0, 1.0, 0.0])
    assert slots.best(values, 2) == [Hit("d", 2), Hit("a", 1)]
    assert [hit.key for hit in slots.best(values, 9)] == list("dabc")
    assert slots.best(values, 0) == []


def test_a_huge_query_keeps_few_terms_and_both_ends():
    query = Query("fox\n" + "\n".join(f"{n} item{n}" for n in range(9000)) + "\nowl\n")
    assert len(query.terms) == 128
    ends = [np.compress(reading, query.terms).tolist() for reading in query.readings[1:]]
    assert ends == [["fox"], ["item0"], ["owl"]]


def test_keywords_are_told_from_a_sentence():
    assert Query("fox owl").is_keywords
    assert not any(Query(text).is_keywords for text in ["what is a fox", "the", ""])
