import json
import os
import re
from urllib.parse import quote

import pytest
import schemathesis
from django.core.handlers.wsgi import WSGIHandler
from django.db import connection
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from myelinate.access.openapi import openapi_document
from myelinate.body import with_whole_body
from tests.access.routes import OPERATIONS, sample_of
from tests.support.server import BOOTSTRAP_KEY

EXAMPLES = int(os.environ.get("SCHEMATHESIS_EXAMPLES", 8))
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
DESCRIBED = [
    f"{method.upper()} {path}"
    for path, methods in openapi_document()["paths"].items()
    for method in methods
]


@pytest.fixture(scope="module")
def schema():
    return schemathesis.openapi.from_dict(openapi_document())


@pytest.fixture(scope="module")
def handler():
    return WSGIHandler()


@pytest.fixture
def application(handler, monkeypatch):
    """As the server runs it, but it leaves the test's connection open."""
    monkeypatch.setattr(connection, "close_if_unusable_or_obsolete", lambda: None)
    return with_whole_body(handler)


def test_the_document_is_valid_and_needs_no_key(client, schema):
    schema.validate()
    document = client.get("/openapi.json").json()
    assert {*OPERATIONS, "POST /v1/traces", "POST /otlp/v1/traces"} <= set(DESCRIBED)
    for kind, name in re.findall(r"#/components/(\w+)/([^\"]+)", json.dumps(document)):
        assert name in document["components"][kind]
    ids = [each["operationId"] for path in document["paths"].values() for each in path.values()]
    assert len(ids) == len(set(ids))
    run = document["components"]["schemas"]["NewEpisode"]["properties"]
    assert "credits" in run["recall_id"]["description"]


@pytest.mark.parametrize("route", DESCRIBED)
def test_schemathesis_finds_no_5xx_and_no_reply_off_its_schema(route, schema, application, world):
    method, path = route.split()
    headers = {"Authorization": f"Bearer {world.owner.key}"}
    real_ids = sample_of(route, world).path if route in OPERATIONS else {}
    modes = schemathesis.GenerationMode

    @settings(max_examples=EXAMPLES, suppress_health_check=list(HealthCheck))
    @given(
        st.one_of([schema[path][method].as_strategy(generation_mode=m) for m in modes]),
        st.booleans(),
    )
    def check(case, keeps_its_ids):
        if real_ids and not keeps_its_ids:  # Made-up ids reach nothing but a 404.
            case.path_parameters = {k: quote(v, safe="") for k, v in real_ids.items()}
        case.validate_response(case.call(app=application, headers=headers), checks=CHECKS)

    check()


def test_both_viewers_work_with_nothing_from_another_host(deployment, browser):
    server = deployment.serve()
    page = browser.new_page()
    page.set_default_timeout(120_000)  # Redoc is slow to draw on a busy machine.
    answers = []
    page.on("response", lambda reply: answers.append((reply.url, reply.status)))
    page.route(lambda url: not url.startswith(server.url), lambda sent: sent.abort())

    page.goto(f"{server.url}/redoc")
    page.locator("h2", has_text="Record a run").first.wait_for()

    page.goto(f"{server.url}/docs")
    page.get_by_role("button", name="Authorize").click()
    for n, value in enumerate((BOOTSTRAP_KEY, "acme")):
        form = page.locator(".auth-container").nth(n)
        form.get_by_role("textbox").fill(value)
        form.get_by_role("button", name="Apply credentials").click()
    page.locator(".close-modal").click()
    page.get_by_text("List keys").click()
    page.get_by_role("button", name="Try it out").click()
    with page.expect_response(re.compile("/v1/admin/api-keys")):
        page.get_by_role("button", name="Execute").click()
    assert {status for _, status in answers} == {200}, answers
