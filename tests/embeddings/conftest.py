import os

import pytest

from accounts.embedding import link
from myelinate.core.config_embeddings import EmbeddingsConfig
from myelinate.core.embedders import EmbeddingFailed, embedder_open
from tests.embeddings.endpoint import Endpoint


@pytest.fixture
def restart(configure, db):
    """What a server does as it starts, with these settings."""

    def start(**settings):
        configure(**settings)
        link.cache_clear()
        link().connect()

    yield start
    link.cache_clear()


@pytest.fixture
def endpoint():
    with Endpoint() as server:
        yield server
        server.shutdown()


@pytest.fixture
def remote(endpoint, restart):
    restart(embeddings_url=endpoint.url, embeddings_api_key="endpoint-key")
    return endpoint


@pytest.fixture(scope="session")
def downloaded():
    """Without the default model the test is skipped, but in CI."""
    try:
        embedder_open(EmbeddingsConfig(embeddings_provider="local"))
    except EmbeddingFailed as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))
