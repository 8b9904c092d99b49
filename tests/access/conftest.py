import pytest
from django.core.cache import caches

from accounts import limits, oidc
from tests.access.provider import AUDIENCE, Provider
from tests.access.routes import World


@pytest.fixture(autouse=True)
def _nothing_remembered():
    for cache in caches.all():
        cache.clear()
    oidc._signing_keys.cache_clear()
    limits._shared_counters.cache_clear()


@pytest.fixture
def provider(db, configure):
    made = Provider()
    configure(oidc_jwks_url=f"{made.url}/keys", oidc_issuer=made.url, oidc_audience=AUDIENCE)
    yield made
    made.stop()


@pytest.fixture
def world(db, model):
    model.answers["Reply"] = lambda call: {"answer": call.text, "evidence": []}
    return World()
