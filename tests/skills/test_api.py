"""Writing, importing, reading and exporting skills over HTTP."""

import pytest
import yaml

from tests.support.api import Caller

RULE = "Run the smoke tests after the deploy"
FILE = """\
---
name: Release Notes
description: >
  Use when writing release notes:
  for any audience
license: MIT
---

# Release notes

## Steps

1. Collect the merged changes
   - skip the reverts
2. Collect the merged changes

## Weak examples (avoid)

| Note | Why |
|---|---|
| Fixed stuff | Says nothing |

変更点を短く書いてください。

```sh
git log --oneline

git tag
```
"""


def upload(reviewer, markdown, **options):
    return reviewer.post("/v1/skills/import", {"markdown": markdown}, **options)


def exported(reviewer, name="release-notes"):
    response = reviewer.request("GET", f"/v1/skills/{name}/SKILL.md")
    assert response["Content-Type"] == "text/plain; charset=utf-8"
    return response.text


def test_an_export_can_leave_the_ids_out(reviewer):
    reviewer.author("deploys", "Deploying", RULE)
    plain = reviewer.request("GET", "/v1/skills/deploys/SKILL.md", rule_ids="false").text

    assert plain.endswith(f"- {RULE}\n")
    assert "<!-- b-" in reviewer.request("GET", "/v1/skills/deploys/SKILL.md").text


def test_a_skill_reads_as_it_was_written(reviewer, agent):
    bullet = {"section": "pitfalls", "content": RULE, "issue": "outage", "keywords": ["smoke"]}
    body = {"name": "deploys", "description": "Deploying", "bullets": [bullet], "tags": ["ops"]}
    receipt = reviewer.post("/v1/skills", body)
    [skill] = agent.get("/v1/skills")
    assert agent.get("/v1/skills/deploys") == agent.get(f"/v1/skills/{skill['id']}") == skill
    facts = {"version": 1, "status": "active", "tags": ["ops"], "uses": 0, "success_rate": None}
    assert facts.items() <= skill.items()
    counters = {"helpful": 0, "harmful": 0, "neutral": 0, "used": 0, "sources": []}
    assert (bullet | counters).items() <= skill["bullets"][0].items()
    [version] = agent.get("/v1/skills/deploys/versions")
    assert (version["changeset_id"], version["source"]) == (receipt["changeset_id"], "api")
    assert version["bullets"][0]["position"] == 1.0


@pytest.mark.parametrize("saved", [FILE, "\ufeff" + FILE.replace("\n", "\r\n")])
def test_a_file_keeps_its_words_and_comes_back_unchanged(reviewer, saved):
    assert upload(reviewer, saved)["status"] == "applied"
    text = exported(reviewer)
    front = yaml.safe_load(text.split("---\n")[1])
    assert front["description"].strip() == "Use when writing release notes: for any audience"
    assert (front["name"], front["license"]) == ("release-notes", "MIT")
    words = iter(text.split())
    assert all(word in words for word in FILE.split("---\n", 2)[2].split())
    assert upload(reviewer, text)["status"] == upload(reviewer, FILE)["status"] == "unchanged"
    assert "Weak examples (avoid)" in reviewer.recall("write the release notes")["instructions"]


def test_rules_over_the_authoring_limits_can_be_sent_back(reviewer):
    upload(reviewer, FILE.replace("for any audience", "wordy " * 300) + "\n" + "long " * 500)
    skill = reviewer.get("/v1/skills/release-notes")
    assert reviewer.post("/v1/skills", skill)["status"] == "unchanged"
    skill["bullets"].append({"content": RULE})
    assert reviewer.post("/v1/skills", skill)["status"] == "applied"


def test_an_edited_export_keeps_its_rules_ids(reviewer):
    reviewer.author("deploys", "Deploying", RULE, "Tell the team about it")
    before = reviewer.get("/v1/skills/deploys")["bullets"]
    upload(reviewer, exported(reviewer, "deploys").replace("smoke", "health"))
    after = reviewer.get("/v1/skills/deploys")["bullets"]
    assert [rule["id"] for rule in after] == [rule["id"] for rule in before]
    assert "health" in after[0]["content"]


@pytest.mark.parametrize(
    ("markdown", "status", "words"),
    [
        ("# Only a body\n", 409, "name"),
        ("---\nname: notes\n---\n- A rule\n", 409, "description"),
        ("---\nname: notes\ndescription: ok\nother: [unclosed\n---\n", 422, "line"),
        (FILE + "x" * 200_000, 422, "200000"),
    ],
    ids=["no name", "no description", "broken YAML", "too long"],
)
def test_a_bad_file_is_refused_with_the_cause(reviewer, markdown, status, words):
    assert words in str(upload(reviewer, markdown, expect=status)["detail"])
    assert reviewer.get("/v1/changesets", status="") == []


@pytest.mark.parametrize(
    ("fields", "place"),
    [
        ({"name": "Bad Name"}, ["name"]),
        ({"description": "  "}, ["description"]),
        ({"description": "x" * 1025}, ["description"]),
        ({"bullets": [{"content": "no"}]}, ["bullets", 0, "content"]),
        ({"bullets": [{"content": "x" * 2001}]}, ["bullets", 0, "content"]),
        ({"bullets": [{"content": RULE, "section": "misc"}]}, ["bullets", 0, "section"]),
    ],
)
def test_a_bad_field_is_named(reviewer, fields, place):
    body = {"name": "deploys", "description": "Deploying", **fields}
    assert reviewer.post("/v1/skills", body, expect=422)["detail"][0]["loc"] == ["body", *place]


def test_a_body_stands_in_for_bullets(reviewer):
    reviewer.author("deploys", "Deploying", body=f"## Pitfalls\n\n- {RULE}\n")
    [rule] = reviewer.get("/v1/skills/deploys")["bullets"]
    assert (rule["section"], rule["content"]) == ("pitfalls", RULE)


def test_a_nul_is_cleaned_and_the_rest_kept(reviewer):
    reviewer.author("deploys", "De\0ploying", f"{RULE}\0 \ud83d")
    assert RULE in exported(reviewer, "deploys")


def test_a_skill_may_be_called_import(reviewer):
    reviewer.author("import", "Importing data", RULE)
    assert reviewer.get("/v1/skills/import")["name"] == "import"


def test_an_agents_skill_hides_the_shared_one_without_changing_it(reviewer):
    reviewer.author("deploys", "For everyone", RULE, agent_id="*")
    reviewer.author("deploys", "For one team", RULE, agent_id="team/bot")
    seen = [reviewer.get("/v1/skills/deploys", agent_id=id) for id in ("team/bot", "other", "*")]
    assert [skill["agent_id"] for skill in seen] == ["team/bot", "*", "*"]
    assert (seen[1]["description"], seen[1]["version"]) == ("For everyone", 1)


def test_the_list_is_by_name_filtered_and_paged(reviewer):
    for name in ("cc", "aa", "bb"):
        reviewer.author(name, "Deploying", RULE)
    reviewer.post(f"/v1/skills/{reviewer.get('/v1/skills/bb')['id']}/disable")
    assert [skill["name"] for skill in reviewer.get("/v1/skills", status="active")] == ["aa", "cc"]
    page = reviewer.request("GET", "/v1/skills", limit=2)
    assert [skill["name"] for skill in page.json()] == ["aa", "bb"]
    assert 'rel="next"' in page["Link"]


@pytest.mark.parametrize("tail", ["", "/SKILL.md", "/versions"])
def test_who_may_read_a_skill(reviewer, outsider, tail):
    reviewer.author("deploys", "Deploying", RULE)
    skill_id, bound = reviewer.get("/v1/skills/deploys")["id"], Caller("learn", agent_ids=["other"])
    assert outsider.get(f"/v1/skills/{skill_id}{tail}", expect=404) == {"detail": skill_id}
    bound.get(f"/v1/skills/{skill_id}{tail}", expect=404)
    bound.get(f"/v1/skills/deploys{tail}", expect=403)
    Caller("review").get(f"/v1/skills/deploys{tail}", expect=403)


def test_who_may_write_a_skill(agent):
    bound = Caller("review", agent_ids=["own"])
    for caller, agent_id in [(agent, "default"), (bound, "default"), (bound, "*")]:
        caller.post("/v1/skills/import", {"agent_id": agent_id, "markdown": FILE}, expect=403)
    assert bound.author("deploys", "Deploying", RULE, agent_id="own")["status"] == "applied"


@pytest.mark.parametrize("size", [1, 12])
def test_lists_take_as_many_queries_at_any_size(reviewer, size, django_assert_num_queries):
    for number in range(size):
        reviewer.author(f"skill-{number}", "Deploying", RULE)
        reviewer.author("deploys", "Deploying", f"{RULE} {number}")
    with django_assert_num_queries(7):
        assert len(reviewer.get("/v1/skills")) == size + 1
    with django_assert_num_queries(3):
        assert len(reviewer.get("/v1/skills/deploys/versions")) == size


@pytest.mark.parametrize(("size", "kind"), [(2, "string_too_short"), (2001, "string_too_long")])
def test_a_rule_of_the_wrong_length_gets_the_usual_type_of_error(reviewer, size, kind):
    body = {"name": "deploys", "description": "Deploying", "bullets": [{"content": "x" * size}]}
    [problem] = reviewer.post("/v1/skills", body, expect=422)["detail"]
    assert (problem["type"], problem["loc"]) == (kind, ["body", "bullets", 0, "content"])


def test_a_list_under_no_heading_is_steps(reviewer):
    body = "Why we do this.\n\n- Build it\n\n# Shipping\n\n1. Tag it\n\n## Other\n\n- Rest\n"
    reviewer.post("/v1/skills", {"name": "deploys", "description": "Deploying", "body": body})
    sections = [rule["section"] for rule in reviewer.get("/v1/skills/deploys")["bullets"]]
    assert sections == ["notes", "steps", "steps", "notes"]


def test_a_removed_rule_is_kept_with_its_evidence_and_shown_on_request(reviewer, agent):
    def rules(**query):
        bullets = agent.get("/v1/skills/deploys", **query)["bullets"]
        return [(rule["content"], rule["status"], rule["used"]) for rule in bullets]

    reviewer.author("deploys", "Deploying", RULE, "Tell the team")
    agent.run("deploying", outcome="success")
    reviewer.author("deploys", "Deploying", RULE)
    assert rules() == [(RULE, "active", 1)]
    assert rules(include_removed=True) == [(RULE, "active", 1), ("Tell the team", "removed", 1)]
    reviewer.post(f"/v1/skills/{agent.get('/v1/skills/deploys')['id']}/rollback", {"version": 1})
    assert [status for _, status, _ in rules(include_removed=True)] == ["active", "active"]
