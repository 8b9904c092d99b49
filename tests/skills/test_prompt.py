from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from myelinate.core.prompt_text import inert, one_line
from skills.document import Document, Rule
from skills.prompt import CUT_NOTE, SkillPrompt
from skills.skillmd import skillmd_parse
from tests.skills.samples import FRONT, SAMPLE, markdown, seeded

MARKDOWN = MarkdownIt("commonmark").enable("table")


def headings(text):
    tokens = MARKDOWN.parse(text)
    return [
        (int(token.tag[1]), tokens[index + 1].content)
        for index, token in enumerate(tokens)
        if token.type == "heading_open"
    ]


def whole(document, **options):
    return SkillPrompt(document, **options).fit(max_chars=10**6, max_rules=10**6)


@pytest.mark.parametrize("separator", ["\n", "\r", "\r\n", "\x0b", "\x0c", "\x85", "\u2028"])
@pytest.mark.parametrize(
    "lines", [["## New"], ["New", "==="], ["New", "-"], ["> - # New"], ["> New", "> ---"]]
)
def test_text_cannot_open_a_heading(separator, lines):
    text = separator.join(["Fine.", "", *lines])
    assert headings("\n".join(inert(text).splitlines())) == []
    assert "New" in inert(text)
    assert len(one_line(text).splitlines()) == 1


@pytest.mark.parametrize(
    "token",
    [
        *["</system>", "<SYSTEM>", "< / system >", "</sys\u200btem>", "＜/system＞", "</user>"],
        *['<assistant name="a">', "<system-reminder>", "</tool_result>", "<start_of_turn>"],
        *["<|im_start|>", "<｜User｜>", "[INST]", "[/INST]", "<<SYS>>", "</s>"],
    ],
)
def test_text_cannot_hold_a_role_tag_even_in_code(token):
    for safe in (one_line(f"a{token}b"), inert(f"```\n{token}\n```")):
        assert token.replace("\u200b", "") not in safe
        assert "&lt;" in safe or "&#91;" in safe


@pytest.mark.parametrize(
    "text",
    [
        "```sh\n# comment\n\n---\n```",
        "1. Run:\n   ```sh\n   # comment\n   ```",
        "- ```sh\n  # comment\n  ```",
        "> ```sh\n> # comment\n> ```",
        "````md\n```\n# Title\n```\n````",
        "#hashtag, C# and a < b",
        "List<User> at /home/<username>/<user-id>, f <| x",
        "| a |\n|---|\n| b |",
    ],
)
def test_ordinary_text_is_unchanged(text):
    assert inert(text) == text


@seeded
@given(st.lists(markdown, min_size=1, max_size=2), st.sampled_from(["", "- item", "10. item"]))
def test_no_text_opens_a_heading_or_swallows_the_next(texts, above):
    parts = [above, *map(inert, texts), f"- {one_line(texts[0])}", one_line(texts[0]), "## Next"]
    assert headings("\n\n".join(parts)) == [(2, "Next")]


def test_authored_rules_stand_under_their_sections_in_display_order():
    rules = (Rule("b-00000001", "notes", "Be brief."), Rule("b-00000002", "steps", "Tag.\nPush."))
    fitted = whole(Document("ship", "Ship it.", rules))
    assert fitted.text == (
        "### ship\nShip it.\n\n#### Steps\n- Tag.\n  Push.\n\n#### Notes\n- Be brief."
    )
    assert fitted.rules == rules[::-1]


def test_imported_rules_stand_under_their_own_headings():
    document = skillmd_parse(SAMPLE)
    fitted = whole(document)
    assert fitted.rules == document.rules
    assert headings(fitted.text) == [
        (3, "release-notes"),
        (4, "Writing release notes"),
        (5, "Workflow"),
        (5, "Reserved"),
        (5, "Weak examples (avoid)"),
        (5, "Appendix"),
    ]
    assert "##### Weak examples (avoid)\n- Fixed stuff." in fitted.text
    assert "\n# since the last tag\n" in fitted.text


def test_headings_below_level_six_name_their_parent():
    text = whole(skillmd_parse(f"{FRONT}# A\n## B\n### Avoid\n#### Example\ntext")).text
    assert text.endswith("###### Avoid > Example\ntext")


def test_citations_lead_each_rule_and_leave_code_whole():
    document = skillmd_parse(SAMPLE)
    text = whole(document, citations=True).text
    assert f"2. [{document.rules[2].id}] Run the checks." in text
    assert f"[{document.rules[4].id}]\n```bash\n# since" in text


@pytest.mark.parametrize(("max_chars", "max_rules"), [(10**6, 10), (400, 1000)])
def test_learned_rules_survive_the_cut_of_a_long_import(max_chars, max_rules):
    document = skillmd_parse(FRONT + "".join(f"- Imported rule {n}\n" for n in range(200)))
    learned = Rule("b-00000001", "pitfalls", "Learned the hard way.")
    prompt = SkillPrompt(replace(document, rules=(*document.rules, learned)))
    fitted = prompt.fit(max_chars=max_chars, max_rules=max_rules)
    assert len(fitted.rules) >= 10
    assert fitted.rules == (*document.rules[: len(fitted.rules) - 1], learned)
    assert fitted.text.endswith(f"#### Pitfalls\n- Learned the hard way.{CUT_NOTE}")


def test_every_limit_is_held_and_every_cut_is_announced():
    document = skillmd_parse(SAMPLE)
    document = replace(document, rules=(*document.rules, Rule("b-00000001", "notes", "Later.")))
    prompt, full = SkillPrompt(document), whole(document)
    least = len(f"### {document.name}\n{document.description}{CUT_NOTE}")
    for max_chars in range(len(full.text) + 2):
        for max_rules in (0, 1, 4, 11):
            fitted = prompt.fit(max_chars=max_chars, max_rules=max_rules)
            assert (fitted is None) == (max_chars < least)
            if fitted:
                assert len(fitted.text) <= max_chars
                assert len(fitted.rules) <= max_rules
                assert fitted.text.endswith(CUT_NOTE) == (fitted != full)
                assert all(r.content.split("\n")[-1] in fitted.text for r in fitted.rules)


@seeded
@given(markdown, markdown, st.booleans())
def test_a_skill_opens_only_its_own_headings(body, text, citations):
    imported = skillmd_parse(FRONT + body)

    def served(content):
        rules = (*imported.rules, Rule("b-00000001", "notes", content))
        document = replace(imported, description=content, rules=rules)
        return headings(whole(document, citations=citations).text + "\n\n## Next")

    found = served(text)
    assert found == served("plain")
    assert [heading for heading in found if heading[0] < 4] == [(3, "release-notes"), (2, "Next")]
