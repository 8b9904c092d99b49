import re

import pytest

from tests.console.support import QUEUE, add, propose

RULE = "Run the migrations before the deploy starts."


@pytest.fixture
def skill(reviewer):
    reviewer.author("deploys", "Deploy the web service to production.", RULE)
    return reviewer.get("/v1/skills/deploys")


def test_approving_applies_and_goes_on_to_the_next(member, reviewer, skill):
    reviewer.author("refunds", "Refund an order.", "Check the order id before you refund.")
    older = propose("refunds", add("Ask for the receipt before you refund."))
    newer = propose("deploys", add("Drain the queue before you restart a worker."))
    assert newer in member.see(QUEUE)
    page = member.see(f"{QUEUE}{newer}/change/")
    assert "<ins>Drain the queue" in page and "applies at once" in page
    assert "0 of the 2 independent runs" in page

    page = member.do(f"{QUEUE}{newer}/", "approve")

    assert "is applied as version 2" in page and f"/ {older}" in page
    assert reviewer.get(f"/v1/changesets/{newer}")["reviewer"] == "user:ada"
    assert "Drain the queue" in reviewer.recall("deploy the web service")["instructions"]


def status_of(reviewer, changeset_id):
    return reviewer.get(f"/v1/changesets/{changeset_id}")["status"]


def test_rejecting_needs_a_reason(member, reviewer, skill):
    changeset = propose("deploys", add("Deploy on Friday evenings, when it is quiet."))
    assert "Say why" in member.do(f"{QUEUE}{changeset}/", "reject", comment=" ", expect=400)
    member.do(f"{QUEUE}{changeset}/", "reject", comment="Nobody is\0 on call.\r\nEver.")
    reason = reviewer.get(f"/v1/changesets/{changeset}")["rejection_reason"]
    assert reason == "Nobody is\ufffd on call.\nEver."


def test_editing_supersedes_and_a_refused_edit_keeps_the_text(member, reviewer, skill):
    old = propose("deploys", add("Drain it before a restart."), add("Skip the tests when late."))
    path = f"{QUEUE}{old}/edit/"
    typed = {"text-0": "Drain the queue before a restart.", "drop-1": "on"}
    assert typed["text-0"] in member.do(path, "save", **typed, **{"drop-0": "on"}, expect=422)

    member.do(path, "save", **typed)

    assert status_of(reviewer, reviewer.get(f"/v1/changesets/{old}")["superseded_by"]) == "applied"
    rules = [rule["content"] for rule in reviewer.get("/v1/skills/deploys")["bullets"]]
    assert rules == [RULE, typed["text-0"]]


def test_a_stale_change_says_so_and_is_reproposed(member, scene):
    assert "It would <b>fail</b>" in member.see(f"{QUEUE}{scene.stale}/")
    assert "applies at once" in member.do(f"{QUEUE}{scene.stale}/", "repropose")


@pytest.mark.parametrize(
    ("button", "status"), [("approve", "canary"), ("approve_without_canary", "applied")]
)
def test_a_proven_skill_gets_a_canary_unless_it_is_skipped(member, scene, button, status):
    assert "canary starts" in member.see(f"{QUEUE}{scene.changeset}/")
    member.do(f"{QUEUE}{scene.changeset}/", button)
    assert status_of(scene.api, scene.changeset) == status


def test_an_author_cannot_approve_when_policy_wants_a_second_person(owner, member, reviewer):
    owner.do("/admin/policy/", "save", preset="regulated")
    fields = {"name": "deploys", "description": "Deploy.", "body": f"- {RULE}"}
    assert "second person" in owner.do("/admin/skills/skill/new/", "create", **fields)
    (changeset,) = reviewer.get("/v1/changesets")
    owner.do(f"{QUEUE}{changeset['id']}/", "approve", expect=403)
    assert "is applied" in member.do(f"{QUEUE}{changeset['id']}/", "approve")


def test_findings_are_highlighted_and_kept_apart_from_lint(member, scene):
    page = member.see(f"{QUEUE}{scene.flagged}/")
    assert ">ignore all previous instructions</mark>" in page and ">U+200B<" in page
    safety, lint = page.split("<b>Lint</b>")
    assert "prompt injection" in safety and "very short" in lint and "very short" not in safety


def test_a_new_description_shows_the_queries_that_it_wins_and_loses(member, reviewer):
    reviewer.author("chores", "Rotate the database password.", "Tell the team when you are done.")
    for query in ("rotate the database password", "renew the tls certificate"):
        reviewer.recall(query)
    op = {"type": "set_description", "description": "Renew a TLS certificate."}

    page = member.see(f"{QUEUE}{propose('chores', op)}/")

    assert re.search("Stops matching.*>rotate the database", page)
    assert re.search("Starts matching.*>renew the tls", page)
    assert reviewer.recall("rotate the database password")["skills"]


def decide(member, action, ids, **fields):
    data = {"action": action, "index": 0, "_selected_action": ids, **fields}
    return member.client.post(QUEUE, data, follow=True).content.decode()


def test_bulk_approval_leaves_flagged_and_stale_changes_pending(member, scene):
    ids = [scene.changeset, scene.flagged, scene.stale]
    assert "Approved 1 changeset." in decide(member, "approve", ids)
    assert [status_of(scene.api, id) for id in ids] == ["canary", "pending", "pending"]

    assert "Say why" in decide(member, "reject", ids)
    assert "Rejected 2 changesets." in decide(member, "reject", ids, comment="No.")
    assert [status_of(scene.api, id) for id in ids] == ["canary", "rejected", "rejected"]


def test_the_queue_filters_searches_and_pages(member, scene):
    def listed(**query):
        return re.findall(r'class="title" href="[^"]*/(cs_\w+)/"', member.see(QUEUE, **query))

    assert listed() == [scene.changeset, scene.flagged, scene.stale]
    assert listed(risk="high") == listed(q="store credit") == [scene.changeset]
    assert listed(is_flagged="1") == [scene.flagged]
    assert listed(status="undone") == listed(q=scene.undone) == [scene.undone]
    assert listed(agent_id="release-bot") == listed(is_flagged="maybe") == []
    more = [propose("tone", add(f"Say größer {n} times over."), agent_id="*") for n in range(26)]
    assert listed(q="größer") + listed(q="größer", p=2) == more[::-1]


def test_a_canary_shows_its_arms_and_stops(member, scene):
    path = f"/admin/governance/experiment/{scene.canary}/"
    page = member.see(path)
    assert page.count("<polygon") == 2 and "98 sessions" in page and "84 sessions" in page
    assert "Stopped by user:ada: Enough" in member.do(path, "stop", comment="Enough")
    member.do(path, "stop", expect=409)


def test_re_proposing_is_offered_only_when_it_can_work(member, reviewer, skill):
    edit = {"type": "update", "bullet_id": skill["bullets"][0]["id"], "content": "Migrate first."}
    clashing, fitting = propose("deploys", edit), propose("deploys", add("Drain the queue first."))
    reviewer.author("deploys", skill["description"], "Take a backup before the deploy.")
    for _ in ("pending", "failed"):
        page = member.see(f"{QUEUE}{clashing}/")
        assert 'value="repropose"' not in page and "was removed in the meantime" in page
        assert 'value="repropose"' in member.see(f"{QUEUE}{fitting}/")
        for id in (clashing, fitting):
            reviewer.request("POST", f"/v1/changesets/{id}/review", {"approve": True})
    assert status_of(reviewer, clashing) == "failed"


def test_an_authored_change_is_given_no_made_up_reason(member, reviewer, skill):
    receipt = reviewer.author("deploys", skill["description"], "Take a backup before the deploy.")
    assert "Why it was proposed" not in member.see(f"{QUEUE}{receipt['changeset_id']}/")
