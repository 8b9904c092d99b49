"""The cast of every test: an agent, a reviewer, an admin, and an outsider from another tenant."""

import os
import shutil

import hypothesis
import pytest

from accounts.tenancy import tenant_scope
from myelinate.core.config import config
from tests.support.api import TENANT, Caller
from tests.support.model import ModelServer
from tests.support.server import Deployment, new_database

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture
def agent(db):
    return Caller("learn")


@pytest.fixture
def reviewer(db):
    return Caller("learn", "review")


@pytest.fixture
def admin(db):
    return Caller("admin")


@pytest.fixture
def outsider(db):
    return Caller("learn", "review", "admin", tenant="rival")


@pytest.fixture
def tenant(db):
    """Lets the test itself read and write the cast's rows."""
    with tenant_scope(TENANT):
        yield TENANT


@pytest.fixture
def configure(settings):
    def change(**values):
        assert values.keys() <= type(config()).model_fields.keys()
        checked = type(config()).model_validate(values)
        settings.MYELINATE = config().model_copy(update={k: getattr(checked, k) for k in values})

    return change


@pytest.fixture
def deployment(tmp_path):
    """On the kind of database that the whole run uses."""
    with new_database(os.environ.get("TEST_DATABASE_URL")) as url:
        made = Deployment(tmp_path, database_url=url)
        yield made
        made.stop()


@pytest.fixture(scope="session")
def program():
    """Finds a program. Without it the test is skipped, but in CI, which installs them all."""

    def find(name, path=None):
        found = shutil.which(name, path=path)
        if not found:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
        return found

    return find


@pytest.fixture
def browser(program, monkeypatch):
    from playwright.sync_api import sync_playwright

    # Playwright runs an event loop in this thread, which Django would take for async code.
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program("chromium"))
        yield chromium
        chromium.close()


@pytest.fixture
def model(configure):
    """Anthropic's SDK against a loopback server, since no test may need a hosted model."""
    with ModelServer() as server:
        configure(llm_provider="anthropic", anthropic_api_key="k", anthropic_base_url=server.url)
        yield server
