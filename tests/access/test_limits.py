import socket
import subprocess
from types import SimpleNamespace

import pytest
import redis
from django.core.cache import caches
from django.test import Client, RequestFactory
from django_ratelimit import core

from accounts import limits
from myelinate.access.limits import client_address, is_over_limit
from tests.support.server import BOOTSTRAP_KEY


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """It stands still, so that no window ends during a test."""
    now = SimpleNamespace(seconds=1_800_000_000)
    monkeypatch.setattr(core, "time", SimpleNamespace(time=lambda: now.seconds))
    return now


def statuses(count, path="/healthz", **environ):
    return [Client().get(path, **environ).status_code for _ in range(count)]


def test_each_key_has_its_own_limit_for_a_minute(agent, reviewer, configure, clock):
    configure(rate_limit_per_minute=2)
    replies = [agent.request("GET", "/v1/skills") for _ in range(3)]
    assert [reply.status_code for reply in replies] == [200, 200, 429]
    assert replies[-1].json() == {"detail": "rate limit exceeded"}
    assert replies[-1]["Retry-After"] == "60"
    reviewer.get("/v1/skills")
    clock.seconds += 60
    agent.get("/v1/skills")


def test_the_bootstrap_key_has_one_limit_for_all_tenants(db, configure):
    configure(rate_limit_per_minute=1)
    key = {"HTTP_AUTHORIZATION": f"Bearer {BOOTSTRAP_KEY}"}
    assert statuses(1, "/v1/skills", HTTP_X_TENANT_ID="a", **key) == [200]
    assert statuses(1, "/v1/skills", HTTP_X_TENANT_ID="b", **key) == [429]


@pytest.mark.parametrize("path", ["/healthz", "/metrics", "/mcp", "/admin/", "/v1/skills", "/no"])
def test_an_address_is_limited_on_every_route_before_any_query(path, configure):
    configure(ip_rate_limit_per_minute=2)
    assert statuses(2) == [200, 200]
    reply = Client().get(path, HTTP_AUTHORIZATION="Bearer myl_guess")  # No database is allowed.
    assert (reply.status_code, reply["Retry-After"]) == (429, "60")
    assert reply["X-Request-Id"]
    assert statuses(1, REMOTE_ADDR="192.0.2.1") == [200]


def test_zero_is_no_limit():
    assert not any(is_over_limit("test", "key", 0) for _ in range(5))


@pytest.mark.parametrize(
    ("proxies", "peer", "forwarded", "expected"),
    [
        (None, "192.0.2.1", "198.51.100.1", "192.0.2.1"),
        (None, "127.0.0.1", "", "127.0.0.1"),
        (None, "127.0.0.1", "198.51.100.1", "198.51.100.1"),
        (None, "127.0.0.1", "made up, 198.51.100.9, 198.51.100.1", "198.51.100.1"),
        (None, "::ffff:127.0.0.1", "198.51.100.1:4711", "198.51.100.1"),
        (None, "::1", "[2001:db8::7]:4711", "2001:db8::/64"),
        (None, "2001:db8::8%eth0", "", "2001:db8::/64"),
        (None, "127.0.0.1", "made up", "unknown"),
        ("", "127.0.0.1", "198.51.100.1", "127.0.0.1"),
        ("10.0.0.0/8, ::1", "10.1.1.1", "192.0.2.1, 198.51.100.1, 10.2.2.2", "198.51.100.1"),
        ("*", "10.1.1.1", "198.51.100.1, 10.2.2.2", "198.51.100.1"),
    ],
)
def test_only_trusted_proxies_name_the_client(proxies, peer, forwarded, expected, monkeypatch):
    monkeypatch.delenv("FORWARDED_ALLOW_IPS", raising=False)
    if proxies is not None:
        monkeypatch.setenv("FORWARDED_ALLOW_IPS", proxies)
    request = RequestFactory().get("/", REMOTE_ADDR=peer, HTTP_X_FORWARDED_FOR=forwarded)
    assert client_address(request) == expected


class Redis:
    def __init__(self, program, folder):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self._command = [program, "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
        self._folder = folder
        self.url = f"redis://127.0.0.1:{port}"

    def start(self):
        self._process = subprocess.Popen(self._command, cwd=self._folder, stdout=subprocess.PIPE)
        assert any(b"Ready to accept" in line for line in self._process.stdout)

    def stop(self):
        self._process.terminate()
        self._process.communicate()


@pytest.fixture
def redis_server(program, tmp_path, configure, monkeypatch):
    monkeypatch.setattr(limits, "REDIS_TIMEOUT_SECONDS", 10)  # The machine may be busy.
    server = Redis(program("redis-server"), tmp_path)
    server.start()
    configure(redis_url=server.url, ip_rate_limit_per_minute=3)
    yield server
    server.stop()


def become_another_replica():
    caches["limits"].clear()


def test_replicas_share_one_count(redis_server):
    assert statuses(2) == [200, 200]
    become_another_replica()
    assert statuses(2) == [200, 429]
    with redis.Redis.from_url(redis_server.url) as client:
        (key,) = client.keys()
        assert 0 < client.ttl(key) <= 60
        assert b"127.0.0.1" not in key


def test_the_limit_holds_through_an_outage_and_is_shared_again_after(redis_server, monkeypatch):
    monkeypatch.setattr(limits, "REDIS_REST_SECONDS", 0)
    assert statuses(2) == [200, 200]
    redis_server.stop()
    assert statuses(2) == [200, 429]
    redis_server.start()
    assert statuses(3, REMOTE_ADDR="192.0.2.1") == [200] * 3
    become_another_replica()
    assert statuses(1, REMOTE_ADDR="192.0.2.1") == [429]


def test_a_redis_that_hangs_is_waited_for_once(configure, caplog):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"redis://127.0.0.1:{silent.getsockname()[1]}"
        configure(redis_url=url, ip_rate_limit_per_minute=20)
        assert statuses(21) == [200] * 20 + [429]
        silent.setblocking(False)
        silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()
    assert caplog.text.count("Redis is down") == 1
