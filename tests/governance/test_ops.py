import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from governance.ops import (
    BadBullet,
    OpConflict,
    document_authored,
    op_texts,
    ops_apply,
    ops_between,
    ops_rebase,
)
from governance.risk import risk_of
from skills.document import SECTIONS, Document, Rule
from skills.skillmd import skillmd_parse, skillmd_render
from tests.skills.samples import FRONT, SAMPLE, markdown, seeded, without_ids

NAME = "release-notes"
A, B, C = (Rule(f"b-0000000{n}", "steps", f"Step {n}", "why", ("key",)) for n in (1, 2, 3))
BASE = Document(NAME, "Text", (A, B, C))


def op(kind, **fields):
    return {"type": kind, "skill": NAME, **fields}


def add(content, section="steps", new_id="b-000000ff", **fields):
    return op(
        "add", section=section, content=content, issue="", keywords=[], new_id=new_id, **fields
    )


def export(document):
    return skillmd_render(document, version=1)


def imported(text):
    return ops_apply(None, ops_between(None, skillmd_parse(text)))


def authored(current, bullets=None, body=None, tags=None):
    description = current.description if current else "Text"
    return document_authored(
        current, name=NAME, description=description, bullets=bullets, body=body, tags=tags
    )


def bullets_of(document):
    return [
        {"section": r.section, "content": r.content, "issue": r.issue, "keywords": [*r.keywords]}
        for r in document.rules
    ]


def contents(document):
    return [rule.content for rule in document.rules]


def test_a_new_authored_skill_is_plain_adds_in_display_order():
    keywords = list("abcdefg")
    wanted = authored(
        None, [{"content": "Note", "section": "notes"}, {"content": "Step", "keywords": keywords}]
    )
    assert ops_between(None, wanted) == [
        op("create_skill", description="Text"),
        add("Step", new_id=wanted.rules[0].id) | {"keywords": keywords},
        add("Note", "notes", wanted.rules[1].id),
    ]


def test_an_edited_export_updates_by_id_and_keeps_issue_and_keywords():
    assert ops_between(BASE, skillmd_parse(export(BASE))) == []
    ops = ops_between(BASE, skillmd_parse(export(BASE).replace("Step 2", "Second")))
    assert ops == [op("update", bullet_id=B.id, content="Second", issue="why", keywords=["key"])]


def test_without_marks_rules_match_by_text():
    current = imported(SAMPLE)
    ops = ops_between(current, skillmd_parse(SAMPLE.replace("Skip reverts", "Skip merges")))
    assert [each["type"] for each in ops] == ["remove", "add"]
    assert ops_apply(current, ops).rules[2:] == current.rules[2:]


def test_moving_one_rule_of_thousands_is_one_op():
    rules = tuple(Rule(f"b-{n:08x}", "steps", "Same") for n in range(3000))
    current, wanted = (Document(NAME, "Text", order) for order in (rules, rules[1:] + rules[:1]))
    ops = ops_between(current, wanted)
    assert ops == [op("move", bullet_id=rules[0].id, after=rules[-1].id, section="steps")]
    assert ops_apply(current, ops) == wanted


def test_a_learned_rule_ends_its_section():
    document = ops_apply(BASE, [add("Note", "notes", "b-000000aa")])
    document = ops_apply(document, [add("Trap", "pitfalls", "b-000000bb"), add("Step 4")])
    assert contents(document) == ["Step 1", "Step 2", "Step 3", "Step 4", "Trap", "Note"]


@pytest.mark.parametrize(
    "body", ["# Weak examples (avoid)\n- Fixed stuff.", f"# {NAME}\n## Pitfalls\nObsolete:\n- Old"]
)
def test_a_learned_rule_never_joins_an_imported_list(body):
    text = export(ops_apply(imported(FRONT + body), [add("Name the issue.", "pitfalls")]))
    assert text.endswith("## Pitfalls\n\n- Name the issue. <!-- b-000000ff -->\n")
    assert skillmd_parse(text).rules[-1] == Rule("b-000000ff", "pitfalls", "Name the issue.")


def test_removing_the_first_rule_under_a_heading_keeps_the_heading():
    current = imported(FRONT + "## Do\n- a\n## Avoid\n- b\n- c")
    text = export(ops_apply(current, [op("remove", bullet_id=current.rules[1].id)]))
    assert "## Avoid\n\n- c" in text


@pytest.mark.parametrize(
    ("current", "ops"),
    [
        (None, [add("Step")]),
        (BASE, [op("create_skill", description="Again")]),
        (BASE, [add("Step", new_id=A.id)]),
        (BASE, [add(" \n")]),
        (BASE, [add("Step", after="b-000000ee")]),
        (BASE, [add("Step") | {"skill": "other"}]),
        (BASE, [op("update", bullet_id="b-000000ee", content="Step")]),
        (BASE, [op("remove", bullet_id=A.id, merged_into=A.id)]),
        (BASE, [op("move", bullet_id=A.id, after=A.id)]),
        (BASE, [op("rename")]),
    ],
)
def test_ops_that_do_not_fit_are_refused(current, ops):
    with pytest.raises(OpConflict):
        ops_apply(current, ops)


@pytest.mark.parametrize(
    ("ops", "risk"),
    [
        ([op("create_skill"), add("Step")], "low"),
        ([op("update"), add("Step")], "medium"),
        ([op("move")], "medium"),
        ([op("set_metadata")], "medium"),
        ([op("remove", merged_into=A.id)], "medium"),
        ([op("remove", merged_into=None), op("update")], "high"),
        ([op("update"), op("set_description")], "high"),
    ],
)
def test_risk_is_that_of_the_riskiest_op(ops, risk):
    assert risk_of(ops) == risk


def test_op_texts_hold_everything_that_can_be_injected():
    for document in (skillmd_parse(SAMPLE), BASE):
        texts = {text for each in ops_between(None, document) for text in op_texts(each)}
        assert texts == set(document.injected_texts())


def test_rebase_keeps_ops_that_touch_nothing_changed():
    current = ops_apply(BASE, [op("update", bullet_id=A.id, content="First")])
    ops = [op("remove", bullet_id=B.id), add("Step 1b", after=A.id)]
    assert ops_rebase(BASE, current, ops) == ops


def test_rebase_drops_what_is_already_there():
    ops = [
        op("create_skill", description="Other"),
        add("Step 1", new_id="b-000000aa"),
        add("Step 1b", after="b-000000aa"),
    ]
    assert ops_rebase(None, BASE, ops) == [add("Step 1b", after=A.id)]


@pytest.mark.parametrize(
    ("meanwhile", "mine", "reason"),
    [
        (op("update", bullet_id=A.id, content="New"), op("remove", bullet_id=A.id), "edited"),
        (op("remove", bullet_id=A.id), op("update", bullet_id=A.id, content="New"), "removed"),
        (op("remove", bullet_id=A.id), add("New", after=A.id), "removed"),
        (op("move", bullet_id=A.id, after=C.id), op("move", bullet_id=A.id, after=B.id), "moved"),
        (
            op("update", bullet_id=A.id, content="New"),
            op("remove", bullet_id=B.id, merged_into=A.id),
            "edited",
        ),
        (op("set_description", description="A"), op("set_description", description="B"), "descr"),
        (op("set_metadata", tags=["a"]), op("set_metadata", tags=["b"]), "tags"),
    ],
)
def test_rebase_refuses_an_op_on_something_that_changed(meanwhile, mine, reason):
    assert ops_rebase(BASE, BASE, [mine]) == [mine]
    with pytest.raises(OpConflict, match=reason):
        ops_rebase(BASE, ops_apply(BASE, [meanwhile]), [mine])


def test_imported_bullets_can_be_sent_back_whatever_their_length():
    current = imported(f"{SAMPLE}\nx\n\n{'long ' * 500}\n\n    indented code")
    assert ops_between(current, authored(current, bullets_of(current))) == []
    trimmed = [{"content": content.strip()} for content in contents(current)]
    assert ops_between(current, authored(current, trimmed)) == []


@pytest.mark.parametrize("content", ["ab", "  a  ", "a" * 2001, ">" * 100])
def test_a_new_bullet_must_be_within_the_limits(content):
    with pytest.raises(BadBullet) as caught:
        authored(BASE, [{"content": "abc"}, {"content": "a" * 2000}, {"content": content}])
    assert caught.value.index == 2


def test_a_key_that_is_sent_is_honoured_and_one_left_out_is_kept():
    bullets = [{"content": A.content}, {"content": B.content, "issue": ""}]
    bullets.append({"content": C.content, "section": "notes"})
    result = ops_apply(BASE, ops_between(BASE, authored(BASE, bullets, tags=["new"])))
    assert result.rules == (A, replace(B, issue=""), replace(C, section="notes"))
    assert result.tags == ("new",)


def test_only_an_empty_list_or_body_clears_the_rules():
    assert authored(BASE) == BASE
    assert authored(BASE, []).rules == authored(BASE, body="").rules == ()
    assert contents(authored(BASE, [], body="- One\n- Two")) == ["One", "Two"]


def test_an_edited_bullet_keeps_its_place_and_an_unrelated_one_does_not_take_it():
    current = imported(FRONT + "## Workflow\n1. List the changes\n2. Tag\n## Avoid\n- Fixed stuff")
    bullets = bullets_of(current)
    bullets[0]["content"] = "List all the changes"
    bullets[2]["content"] = "Name the issue"
    first, _, last = authored(current, bullets).rules
    assert (first.headings, first.marker) == (("Workflow",), "1.")
    assert (last.headings, last.section) == ((), "pitfalls")


def test_dropping_one_of_two_equal_bullets_keeps_the_right_heading():
    current = imported(FRONT + "## Tips\n- Use jargon\n## Avoid\n- Use jargon")
    assert authored(current, bullets_of(current)[1:]).rules == current.rules[1:]


@seeded
@given(markdown, markdown, markdown)
def test_ops_lead_from_any_file_to_any_other(first, shared, last):
    current = imported(f"{FRONT}{first}\n{shared}")
    wanted = skillmd_parse(f"{FRONT}{shared}\n{last}")
    ops = json.loads(json.dumps(ops_between(current, wanted)))
    result = ops_apply(current, ops)
    assert without_ids(result) == without_ids(wanted)
    assert ops_between(result, skillmd_parse(export(result))) == []
    assert ops_rebase(current, current, ops) == ops


_content = markdown.filter(lambda text: len(text.strip()) >= 3)


@seeded
@given(markdown, st.data())
def test_an_edited_skill_still_round_trips(body, data):
    document = imported(FRONT + body)
    for step in range(3):
        section, content = data.draw(st.tuples(st.sampled_from(SECTIONS), _content))
        bullets = [*bullets_of(document), {"section": section, "content": content}]
        wanted = authored(document, data.draw(st.permutations(bullets)))
        choices = [[add(content, section, f"b-000001{step:02}")], ops_between(document, wanted)]
        assert without_ids(ops_apply(document, choices[1])) == without_ids(wanted)
        for rule in document.rules[:3]:
            choices += [[op(k, bullet_id=rule.id, content=content)] for k in ("update", "remove")]
        document = ops_apply(document, data.draw(st.sampled_from(choices)))
        assert skillmd_parse(export(document)) == document
        assert ops_between(document, authored(document, bullets_of(document))) == []
