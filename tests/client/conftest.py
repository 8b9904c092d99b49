import os

import pytest

from tests.support.server import Deployment, new_database


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    """One real server for these tests, which keep apart by tenant."""
    with new_database(os.environ.get("TEST_DATABASE_URL")) as url:
        deployment = Deployment(tmp_path_factory.mktemp("client"), database_url=url)
        try:
            yield deployment.serve(worker_poll_seconds=0.1, max_request_bytes=200_000)
        finally:
            deployment.stop()


@pytest.fixture
def api(server, request, monkeypatch):
    """An admin of a new tenant, whose agent key is in the environment."""
    with server.client(tenant=request.node.name) as client:
        key = client.post("/v1/admin/api-keys", json={"name": "agent"}).json()["key"]
        monkeypatch.setenv("MYELINATE_URL", server.url)
        monkeypatch.setenv("MYELINATE_API_KEY", key)
        skill = {"name": "orders", "description": "Say where an order is", "body": "- Be kind."}
        client.post("/v1/skills", json={"agent_id": "support", **skill}).raise_for_status()
        yield client
