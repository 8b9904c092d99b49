"""The console in Chromium."""

import threading

import pytest
from django.core.servers.basehttp import ThreadedWSGIServer, WSGIRequestHandler
from django.core.wsgi import get_wsgi_application
from django.db import connections
from playwright.sync_api import expect

from tests.console.scene import AGENT, scene_build
from tests.console.support import QUEUE, add, link_for, propose
from tests.support.api import Caller

PASSWORD = "correct horse battery"
MARKUP = '<img src=x onerror="document.title=1"><b x-init="document.title=1">bold</b></textarea>'

pytestmark = pytest.mark.django_db(transaction=True)
expect.set_options(timeout=30_000)


@pytest.fixture
def site(transactional_db):
    """The product's own application, which also serves the static files."""
    server = ThreadedWSGIServer(("127.0.0.1", 0), WSGIRequestHandler)
    server.set_app(get_wsgi_application())
    threading.Thread(target=server.serve_forever).start()
    yield f"http://127.0.0.1:{server.server_port}"
    server.shutdown()
    server.server_close()


@pytest.fixture
def visit(site, browser):
    """Opens a window of its own for a member. No script may fail, and no other host be asked."""
    problems = []

    def window(name, *scopes, **options):
        page = browser.new_context(base_url=site, **options).new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda line: "Security Policy" in line.text and problems.append(line))
        page.on("request", lambda sent: sent.url.startswith(site) or problems.append(sent.url))
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(link_for(name, *scopes, password=PASSWORD))
        return page

    yield window
    connections.close_all()  # Under Playwright's event loop, Django opened one of its own.
    assert not problems


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_sign_in_review_approve_and_roll_back(visit):
    api, rule = Caller("learn", "review"), "Drain the queue before you restart a worker."
    api.author("deploys", "Deploy the web service.", "Run the migrations before the deploy.")
    run = api.run("Deploy it", outcome="failure", messages=[{"role": "user", "content": "Ship!"}])
    propose("deploys", add(rule), runs=[run])
    page = visit("ada", "review")
    press(page, "Sign out")
    page.goto(QUEUE)
    page.get_by_label("Username").fill("ada")
    page.get_by_label("Password").fill(PASSWORD)
    press(page, "Sign in")

    page.get_by_role("link", name="deploys").click()
    expect(page.locator("ins")).to_have_text(rule)
    page.locator(".run summary").click()
    expect(page.locator(".transcript")).to_contain_text("Ship!")
    page.keyboard.press("a")
    assert rule not in api.recall("deploy the web service")["instructions"]
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("applied as version 2")
    assert rule in api.recall("deploy the web service")["instructions"]

    page.get_by_role("link", name="Skills").click()
    page.get_by_role("link", name="deploys").click()
    page.get_by_role("link", name="Roll back to version 1").click()
    expect(page.locator("del")).to_have_text(rule)
    press(page, "Roll back to version 1")
    expect(page.get_by_role("status")).to_contain_text("Version 3 restores version 1")
    assert rule not in api.recall("deploy the web service")["instructions"]


def test_mint_a_key_use_it_and_revoke_it(visit):
    page = visit("root", "admin")
    page.get_by_role("link", name="Mint a key").click()
    page.get_by_label("Name").fill("first agent")
    press(page, "Mint key")
    agent = Caller("learn")
    agent.key = page.locator("#token").inner_text()
    assert agent.recall("anything")["recall_id"]

    page.get_by_role("link", name="Done").click()
    assert agent.key not in page.content()
    page.get_by_role("row", name="first agent").get_by_role("button", name="Revoke").click()
    expect(page.get_by_role("status")).to_contain_text("revoked")
    agent.post("/v1/recall", {"query": "anything"}, expect=401)


def test_of_two_reviewers_the_second_is_told_and_changes_nothing(visit):
    scene = scene_build()
    first, second = (
        visit("ada", "review"),
        visit("bo", "review", viewport={"width": 390, "height": 800}),
    )
    for page in (first, second):
        page.goto(f"{QUEUE}{scene.changeset}/")
    assert second.evaluate("document.documentElement.scrollWidth") <= 390
    press(first, "Approve without canary")
    expect(first).to_have_url(f"{QUEUE}{scene.flagged}/")

    second.keyboard.type("rToo generous.")
    for key in ("Escape", "r", "Enter"):
        second.keyboard.press(key)

    expect(second.get_by_role("alert")).to_contain_text("decided while you were reading")
    expect(second.locator(".decision")).to_contain_text("approved by ada")
    expect(second.locator("textarea")).to_have_value("Too generous.")
    assert scene.api.get("/v1/skills/refunds", agent_id=AGENT)["version"] == 2


def test_markup_in_a_rule_stays_text(visit):
    api = Caller("learn", "review")
    api.author("markup", MARKUP, MARKUP)
    message = {"role": "user", "content": MARKUP}
    run = api.run(MARKUP, user_id=MARKUP, messages=[message], error=MARKUP)
    memory = api.remember(MARKUP)
    changeset = propose("markup", add(f"{MARKUP} again"), rationale=MARKUP, runs=[run])
    skill = f"/admin/skills/skill/{api.get('/v1/skills/markup')['id']}/"
    page = visit("ada", "review")
    for address in (
        "/admin/",
        f"{QUEUE}{changeset}/",
        f"{QUEUE}{changeset}/edit/",
        skill,
        f"{skill}edit/",
        f"/admin/episodes/episode/{run}/",
        f"/admin/memories/memory/{memory}/",
    ):
        page.goto(address)
        expect(page.locator("main")).to_contain_text(MARKUP)
        assert page.locator("main img, main [x-init]").count() == 0
        assert page.title().endswith("Myelinate")
