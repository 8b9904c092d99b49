import json

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.test import Client

from myelinate.access.settings import access_settings
from myelinate.core.config import config, config_read

PAGE = "https://app.example.com"
ALLOWED = "Access-Control-Allow-Origin"


@pytest.fixture
def allow(configure, settings):
    def change(*origins):
        configure(cors_origins=json.dumps(origins))
        for name, value in access_settings(config()).items():
            if name.startswith("CORS_"):
                setattr(settings, name, value)

    return change


def preflight(path="/v1/recall", origin=PAGE):
    headers = {"Origin": origin, "Access-Control-Request-Method": "POST"}
    return Client().options(path, headers=headers)


def test_it_is_off_until_origins_are_listed():
    assert ALLOWED not in preflight()


@pytest.mark.parametrize("path", ["/v1/recall", "/otlp/v1/traces", "/mcp", "/mcp/"])
def test_a_listed_page_may_send_its_key_but_no_cookie(path, allow):
    allow(PAGE)
    reply = preflight(path)
    assert (reply.status_code, reply[ALLOWED]) == (200, PAGE)
    assert "authorization" in reply["Access-Control-Allow-Headers"]
    assert "Access-Control-Allow-Credentials" not in reply
    assert ALLOWED not in preflight(path, origin=PAGE + ".example.net")


def test_the_console_is_never_shared(db, allow):
    allow("*")
    assert preflight()[ALLOWED] == "*"
    assert ALLOWED not in preflight("/admin/")


def test_a_page_can_read_why_it_was_refused(allow, configure):
    allow(PAGE)
    configure(ip_rate_limit_per_minute=1)
    replies = [Client().get("/v1/skills", headers={"Origin": PAGE}) for _ in range(3)]
    assert {(reply.status_code, reply[ALLOWED]) for reply in replies} == {(401, PAGE), (429, PAGE)}
    assert "retry-after" in replies[0]["Access-Control-Expose-Headers"]


def test_an_origin_copied_from_the_address_bar_works(allow):
    allow("https://App.Example.com:443/")
    assert preflight()[ALLOWED] == PAGE


@pytest.mark.parametrize("origin", ["app.example.com", f"{PAGE}/app", "https://*.example.com"])
def test_what_could_never_match_is_refused_at_start(origin):
    with pytest.raises(ImproperlyConfigured, match=r"MYELINATE_CORS_ORIGINS.*scheme and a host"):
        config_read({"MYELINATE_CORS_ORIGINS": json.dumps([origin])})


def test_an_open_server_answers_only_its_own_pages_and_those_listed_by_name(db, allow, configure):
    configure(env="dev", bootstrap_admin_key=None)
    allow("*", PAGE)
    origins = ["http://testserver", PAGE, "https://other.example.com", "null"]
    replies = [Client().get("/v1/skills", headers={"Origin": origin}) for origin in origins]
    assert [reply.status_code for reply in replies] == [200, 200, 403, 403]
