import json
import re
from dataclasses import replace

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from skills.document import SECTIONS, Document, Rule
from skills.skillmd import (
    BrokenSkillFile,
    IncompleteSkillFile,
    body_parse,
    skillmd_parse,
    skillmd_render,
)
from skills.skillmd_blocks import tidy
from tests.skills.samples import FRONT, SAMPLE, markdown, seeded, without_ids


def export(document, **options):
    return skillmd_render(document, version=7, **options)


def front_of(text):
    return yaml.safe_load(text[4:].split("\n---\n")[0] + "\n")


def with_front(lines):
    return f"---\nname: ab\ndescription: Text\n{lines}\n---\n"


def test_each_block_is_a_rule_under_its_headings():
    document = skillmd_parse(SAMPLE)
    assert document.name == "release-notes"
    assert document.description == "Write release notes for a tagged version."
    assert document.tags == ("docs", "release")
    weak = "Weak examples (avoid)"
    assert [(rule.section, rule.headings[-1:], rule.content) for rule in document.rules] == [
        ("notes", (), "Read this first."),
        ("steps", ("Workflow",), "List the merged changes.\n- Skip reverts."),
        ("steps", ("Workflow",), "Run the checks."),
        ("steps", ("Workflow",), "Run the checks."),
        ("snippets", ("Workflow",), "```bash\n# since the last tag\ngit log v1..HEAD\n```"),
        ("pitfalls", (weak,), "Fixed stuff."),
        ("pitfalls", (weak,), "| Bad | Why |\n|---|---|\n| Misc | Vague |"),
        ("pitfalls", (weak,), "<details>\n<summary>More</summary>\n</details>"),
        ("pitfalls", (weak,), "変更点を簡潔に書きます。"),
        ("pitfalls", (weak,), '[guide]: https://example.org/guide "Guide"'),
    ]


def test_export_gives_the_body_back():
    exported = export(skillmd_parse(SAMPLE), rule_ids=False)
    assert exported.split("\n---\n", 1)[1] == SAMPLE.split("\n---\n", 1)[1]


def test_export_keeps_front_matter_as_written_and_in_order():
    exported = export(skillmd_parse(SAMPLE))
    front = front_of(exported)
    assert list(front) == ["name", "license", "description", "metadata", "allowed-tools"]
    assert list(front["metadata"])[:3] == ["version", "tags", "created"]
    assert front["metadata"]["myelinate_version"] == 7
    assert "  version: 1.10\n" in exported
    assert "license: MIT\n# Reviewed each quarter\n" in exported
    assert skillmd_parse(exported).front_matter == skillmd_parse(SAMPLE).front_matter


def test_authored_export():
    rules = (Rule("b-00000001", "steps", "Tag it."), Rule("b-00000002", "notes", "Be brief."))
    assert export(Document("ship", "Ship: fast", rules, ("ops",))) == (
        "---\nname: ship\ndescription: 'Ship: fast'\n"
        "metadata:\n  version: 7\n  tags:\n  - ops\n  learned_by: myelinate\n---\n\n"
        "# ship\n\n## Steps\n\n- Tag it. <!-- b-00000001 -->\n\n"
        "## Notes\n\n- Be brief. <!-- b-00000002 -->\n"
    )


@pytest.mark.parametrize(
    "text",
    ["\ufeff" + SAMPLE, SAMPLE.replace("\n", "\r\n"), SAMPLE.replace("\n", "\r"), "\n" + SAMPLE],
    ids=["bom", "crlf", "cr", "blank first line"],
)
def test_how_the_file_was_saved_does_not_matter(text):
    assert without_ids(skillmd_parse(text)) == without_ids(skillmd_parse(SAMPLE))


@pytest.mark.parametrize(
    ("name", "expected"), [("Café  Tools!", "cafe-tools"), ("2024", "2024"), ("a--b", "a--b")]
)
def test_name_is_slugged(name, expected):
    document = skillmd_parse(f"---\nname: {name}\ndescription: Text\n---")
    assert document.name == front_of(export(document))["name"] == expected


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# Only a body",
        "---\n---\n",
        "---\nname: ab\n---\n",
        "---\nname: ab\ndescription: ' '\n---\n",
        "---\nname: null\ndescription: Text\n---\n",
    ],
)
def test_name_and_description_are_required(text):
    with pytest.raises(IncompleteSkillFile):
        skillmd_parse(text)


BOMB = "&a0 [x, x]" + "".join(f", &a{n + 1} [*a{n}, *a{n}]" for n in range(40))
BROKEN = {
    "colon": ("---\nname: ab\ndescription: Use when: asked\n---\n", 3),
    "never closed": ("---\nname: ab\ndescription: Text\n", 1),
    "no usable name": ("---\nname: 日本語\ndescription: Text\n---\n", 2),
    "long name": (f"---\nname: {'a' * 65}\ndescription: Text\n---\n", 2),
    "list for text": ("---\nname: ab\ndescription: [a]\n---\n", 3),
    "not a mapping": ("---\n- a\n---\n", 2),
    "open quote": (with_front("a: 'b\nc: d"), 4),
    "repeated key": (with_front("name: cd"), 4),
    "control character": (with_front("a: \x01"), 4),
    "bad escape": (with_front('a: "\\UFFFFFFFF"'), 4),
    "python tag": (with_front("a: !!python/name:len ''"), 4),
    "alias bomb": (with_front(f"bomb: [{BOMB}]"), 4),
    "alias cycle": (with_front("a: &a [*a]"), 4),
    "deep yaml": (with_front("a: " + "[" * 50_000), 4),
    "deep quotes": (FRONT + "\n" + ">" * 50_000 + " a", 6),
    "deep lists": (FRONT + "- " * 50_000 + "a", 5),
    "long heading over many rules": (FRONT + "# " + "a" * 50_000 + "\n" + "- b\n" * 100, 4),
}


@pytest.mark.parametrize(("text", "line"), BROKEN.values(), ids=BROKEN)
def test_broken_file_names_its_line(text, line):
    with pytest.raises(BrokenSkillFile, match=f"^line {line}: ") as caught:
        skillmd_parse(text)
    assert not isinstance(caught.value, IncompleteSkillFile)


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("---\nname:\xa0ab\ndescription: Text\n---\n", 2),
        ("---\nname: ab\ndescription:\xa0Text\n---\n", 3),
        (with_front("metadata:\n\xa0\xa0tags: [a]"), 5),
        (with_front("tools:\n-\xa0git"), 5),
    ],
)
def test_a_no_break_space_that_yaml_misreads_is_named(text, line):
    with pytest.raises(BrokenSkillFile, match=f"^line {line}: replace the no-break space"):
        skillmd_parse(text)


def test_a_no_break_space_is_harmless_in_text_and_after_the_dashes():
    text = "---\xa0\nname: ab\ndescription: |\n  Note:\xa010\xa0km\n---\xa0\n"
    assert skillmd_parse(text).description == "Note:\xa010\xa0km"


def test_parser_work_is_bounded():
    with pytest.raises(BrokenSkillFile, match="too many"):
        body_parse(">```\na\n" * 20_000)


def test_ordinary_aliases_are_written_out():
    document = skillmd_parse(with_front("a: &x {k: v}\nb: {<<: *x, on: 1}"))
    assert front_of(export(document))["b"] == {"k": "v", True: 1}


def test_escapes_cannot_bring_in_what_no_database_stores():
    escaped = r'"a\0b\ud83d \ud83d\ude00"'
    document = skillmd_parse(
        f"---\nname: ab\ndescription: {escaped}\ntags: [{escaped}]\n{escaped}: 1\n---\n"
    )
    assert document.description == document.tags[0] == "a\ufffdb\ufffd 😀"
    assert "a\ufffdb\ufffd 😀" in front_of(export(document))


def test_a_copied_mark_gives_a_new_id():
    first, second = body_parse("- a <!-- b-0000000a -->\n- b <!-- b-0000000a -->").rules
    assert first.id == "b-0000000a" != second.id


@pytest.mark.parametrize("opening", ["```sh", "<!--", "<pre>"])
def test_an_unclosed_block_does_not_swallow_a_later_rule(opening):
    document = skillmd_parse(f"{FRONT}{opening}\nrun\n\n# not a heading")
    assert document.rules[0].content == f"{opening}\nrun\n\n# not a heading"
    grown = replace(document, rules=(*document.rules, Rule("b-00000001", "notes", "Later.")))
    assert skillmd_parse(export(grown)) == grown


def test_the_mark_stays_out_of_an_unclosed_fence():
    document = Document("ab", "Text", (Rule("b-00000001", "snippets", "```sh\nrun"),))
    assert export(document).endswith("<!-- b-00000001 -->\n- ```sh\n  run\n")


def test_injected_texts_cover_the_export():
    document = skillmd_parse(SAMPLE)
    learned = Rule("b-00000001", "notes", "Later.", issue="why", keywords=("key",))
    texts = replace(document, rules=(*document.rules, learned)).injected_texts()
    words = set(re.findall(r"[^\W\d]+", " ".join(texts)))
    assert set(re.findall(r"[^\W\d]+", SAMPLE)) - words == {"Release", "Notes"}
    assert {"why", "key"} <= words


@seeded
@given(markdown)
def test_any_body_round_trips(body):
    document = skillmd_parse(FRONT + body)
    assert skillmd_parse(export(document)) == document
    plain = export(document, rule_ids=False)
    assert without_ids(skillmd_parse(plain)) == without_ids(document)
    assert Document.from_json(json.loads(json.dumps(document.to_json()))) == document

    def words(text):
        return re.findall(r"\w+", re.sub(r"<!-- b-\w+ -->|\d+[.)]", "", text))

    assert words(plain.split("\n---\n", 1)[1]) == words(body)


@seeded
@given(st.lists(st.tuples(st.sampled_from(SECTIONS), markdown.map(tidy).filter(bool)), max_size=4))
def test_authored_text_stays_inside_its_rule(bullets):
    rules = tuple(Rule(f"b-{n:08x}", *bullet) for n, bullet in enumerate(bullets))
    document = Document("release-notes", "Text", rules)
    assert skillmd_parse(export(document)) == document
    assert without_ids(skillmd_parse(export(document, rule_ids=False))) == without_ids(document)


_yaml_text = st.text("a:#-'\"\\ \n\t\r\x85\u2028\ufeff😀.") | st.sampled_from(["no", "a\n---\nb"])


@seeded
@given(_yaml_text.map(str.strip).filter(bool), st.lists(_yaml_text, max_size=2), _yaml_text)
def test_any_front_matter_text_round_trips(description, tags, extra):
    source = {"name": "ab", "description": description, "x": extra, "metadata": {"tags": tags}}
    document = skillmd_parse(f"---\n{yaml.safe_dump(source)}---\n")
    front = front_of(export(document))
    assert (front["description"], front["x"]) == (description, extra)
    assert front["metadata"]["tags"] == tags
    assert skillmd_parse(export(document)) == document
