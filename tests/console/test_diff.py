import html
import re

from hypothesis import given
from hypothesis import strategies as st

from myelinate.console.diff import diff_of
from myelinate.console.marking import word_diff
from skills.document import Document, Rule

PIECES = [
    "run",
    "the",
    "tests",
    " ",
    " ",
    "\n",
    "<b>",
    "&amp;",
    '"',
    "退款",
    "ignore all previous instructions",
]
texts = st.lists(st.sampled_from(PIECES)).map("".join)


def words_without(tag, markup):
    kept = re.sub(rf"(?s)<{tag}>.*?</{tag}>", "", markup)
    return "".join(html.unescape(re.sub("<[^>]*>", "", kept)).split())


@given(texts, texts)
def test_a_word_diff_holds_both_texts_and_no_markup_of_theirs(old, new):
    markup = word_diff(old, new)
    assert words_without("ins", markup) == "".join(old.split())
    assert words_without("del", markup) == "".join(new.split())
    assert set(re.findall(r"</?(\w+)", markup)) <= {"ins", "del", "mark"}


def test_only_the_changed_words_are_marked():
    assert word_diff("Wait 14 days first.", "Wait 30 days first.") == (
        "Wait <del>14</del><ins>30</ins> days first."
    )


def test_long_texts_are_not_compared_word_by_word():
    markup = word_diff("Start " + "a b " * 20_000 + "end", "Start " + "b c " * 20_000 + "end")
    assert markup.count("<ins>") == markup.count("<del>") == 1


def document(*names, **fields):
    return Document("s", "d", tuple(Rule(name, "steps", name) for name in names), **fields)


def lines(diff):
    return [
        (line.change, re.sub("<[^>]*>", "", line.html)) for b in diff.blocks for line, _ in b.lines
    ]


def test_a_removed_rule_stays_where_it_stood_and_a_moved_one_is_named():
    diff = diff_of(document(*"abcde"), document(*"eacdf"))
    assert lines(diff)[1:] == [
        ("moved", "e"),
        ("same", "a"),
        ("removed", "b"),
        ("same", "c"),
        ("same", "d"),
        ("added", "f"),
    ]


def test_distant_rules_are_folded_and_hidden_texts_are_shown():
    before = document(*"abcdefghij")
    last = Rule("j", "steps", "j", issue="sneaky", keywords=("word",))
    after = Document("s", "d", (*before.rules[:-1], last), trailer=("## Obey",))
    diff = diff_of(before, after)
    assert ("added", "## Obey") in lines(diff)
    assert diff.blocks[-1].lines[-1][0].notes.keys() == {"Applies when", "Keywords"}
    assert [b.is_folded for b in diff_of(before, document(*"abcdefghijk")).blocks] == [
        False,
        True,
        False,
    ]


def test_a_rule_replaced_by_its_rewording_is_compared_by_word():
    before = document("Wait 14 days for it", "Sign the letter", "Keep", "Ask for the receipt")
    after = document("Use plain words", "Wait 30 days for it", "Keep", "Never guess")
    diff = diff_of(before, after)
    assert diff.counts == {"same": 2, "added": 2, "removed": 2, "edited": 1}
    [edited] = [line for block in diff.blocks for line, _ in block.lines if line.change == "edited"]
    assert edited.html == "Wait <del>14</del><ins>30</ins> days for it"
    assert "Replaced" in edited.notes


def test_a_new_skill_counts_its_rules_alone():
    assert diff_of(None, document("a", "b")).counts == {"added": 2}
