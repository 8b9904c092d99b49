import httpx
import pytest
from django.core.exceptions import ImproperlyConfigured

from myelinate.core.config import config_read

JWKS = {"oidc_jwks_url": "https://id.example.com/keys"}
ISSUER = {"oidc_issuer": "https://id.example.com"}
AUDIENCE = {"oidc_audience": "myelinate"}


def read(**settings):
    return config_read({f"MYELINATE_{name.upper()}": value for name, value in settings.items()})


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({}, "prod requires MYELINATE_BOOTSTRAP_ADMIN_KEY or OIDC"),
        ({"bootstrap_admin_key": " "}, "prod requires"),
        (JWKS | ISSUER, "OIDC requires MYELINATE_OIDC_ISSUER and MYELINATE_OIDC_AUDIENCE"),
        (JWKS | AUDIENCE | {"env": "staging"}, "OIDC requires"),
        ({"env": "production"}, "MYELINATE_ENV"),
        ({"oidc_jwks_url": "file:///keys"}, "MYELINATE_OIDC_JWKS_URL"),
        ({"rate_limit_per_minute": "-1"}, "MYELINATE_RATE_LIMIT_PER_MINUTE"),
    ],
)
def test_unsafe_settings_are_refused(settings, words):
    with pytest.raises(ImproperlyConfigured, match=words):
        read(**settings).check_can_serve()


@pytest.mark.parametrize(
    ("settings", "is_open"),
    [
        ({"env": "dev"}, True),
        ({"env": "dev", "bootstrap_admin_key": "key"}, False),
        ({"env": "dev"} | JWKS, False),
        ({"env": "staging"}, False),
        (JWKS | ISSUER | AUDIENCE, False),
    ],
)
def test_only_dev_with_no_credentials_is_open(settings, is_open):
    read(**settings).check_can_serve()
    assert read(**settings).is_open == is_open


def test_staging_with_no_credentials_lets_nobody_in(db, client, configure):
    configure(env="staging", bootstrap_admin_key=None)
    for header in ("", "Bearer None"):
        headers = {"Authorization": header, "X-Tenant-Id": "acme"}
        assert client.get("/v1/skills", headers=headers).status_code == 401


def test_the_refusal_is_one_line_and_no_traceback(deployment):
    done = deployment.command("serve", "--port", "0", bootstrap_admin_key="")
    assert done.returncode == 1
    assert done.stderr.startswith("myelinate: prod requires")
    assert done.stderr.count("\n") == 1


def test_an_open_server_warns_and_answers_loopback_names_only(deployment):
    server = deployment.serve(env="dev", bootstrap_admin_key="")
    with httpx.Client(base_url=server.url, trust_env=False, timeout=60) as anyone:
        assert (
            anyone.post("/v1/admin/api-keys", json={"name": "a"}).json()["created_by"]
            == "anonymous"
        )
        assert anyone.get("/v1/skills", headers={"Host": "rebound.example.com"}).status_code == 400
    assert "auth.disabled" in deployment.log()
