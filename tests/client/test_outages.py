"""A server that fails in each way that it can. The agent goes on, and no run is lost."""

import asyncio
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from textwrap import dedent

import httpx
import pytest
from myelinate_client import AsyncLearner, Learner, _link

from tests.client.test_loop import QUESTION, episodes
from tests.client.tool_model import JsonHandler, serving
from tests.support.server import ROOT, wait_until

TIMEOUT = 0.5


@pytest.fixture
def proxy(api):
    """Stands before the real server. `fault` names what it does in place of passing on."""
    ended = threading.Event()

    class Handler(JsonHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            proxy.seen.append(self.path)
            with suppress(OSError, RuntimeError, httpx.HTTPError):
                getattr(self, proxy.fault or "pass_on")(body)

        do_GET = do_POST

        def forward(self, body):
            headers = {name: self.headers[name] for name in ("Authorization", "Content-Type")}
            return api.request(self.command, self.path, content=body, headers=headers)

        def pass_on(self, body):
            response = self.forward(body)
            self.reply(response.content, response.status_code)

        def slow(self, body):
            time.sleep(1.2 * TIMEOUT)
            self.pass_on(body)

        def lose_reply(self, body):
            self.forward(body)

        def hang(self, body):
            while proxy.fault and not ended.wait(0.02):
                pass

        def drip(self, body):
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: 99999\r\n\r\n")
            while proxy.fault and not ended.wait(0.02):
                self.wfile.write(b" ")

        def busy(self, body):
            self.reply({"detail": "the database is unavailable"}, 503)

        def limited(self, body):
            self.reply({"detail": "rate limit exceeded"}, 429, {"Retry-After": proxy.retry_after})

        def bug(self, body):
            self.reply(b"", 500) if b"poison" in body else self.pass_on(body)

        def sign_in_page(self, body):
            self.reply(b"<html>Sign in</html>")

    with serving(Handler) as proxy:
        proxy.fault, proxy.seen, proxy.retry_after = None, [], "60"
        yield proxy
        ended.set()


def run_turns(learner, count):
    """The turns, and how long they took together."""
    started, turns = time.monotonic(), []

    async def run_async():
        async with learner.turn(QUESTION) as turn:
            turns.append(turn)
            await turn.skill_view("orders")
        await learner.feedback(turn, 1)

    for _ in range(count):
        if isinstance(learner, AsyncLearner):
            asyncio.run(run_async())
            continue
        with learner.turn(QUESTION) as turn:
            turns.append(turn)
            turn.skill_view("orders")
        learner.feedback(turn, 1)
    return turns, time.monotonic() - started


@pytest.mark.parametrize("kind", [Learner, AsyncLearner])
@pytest.mark.parametrize("fault", ["hang", "drip", "lose_reply", "busy"])
def test_an_outage_costs_one_wait_and_loses_nothing(api, proxy, fault, kind):
    learner, proxy.fault = kind("support", url=proxy.url, timeout=TIMEOUT), fault
    turns, seconds = run_turns(learner, 10)
    assert seconds < 8 * TIMEOUT  # Waiting at each call would take 30 or 40 times the time-out.
    assert {(turn.instructions, turn.episode_id) for turn in turns} == {("", None)}

    proxy.fault = None
    assert learner._link.flush(30)
    stored = {episode["episode_id"]: episode["reward"] for episode in episodes(api)}
    assert stored == {turn.episode_id: 1 for turn in turns} and len(stored) == 10
    assert wait_until(lambda: run_turns(learner, 1)[0][0].instructions)
    learner._link.close()


def test_recall_comes_back_with_no_write_waiting(proxy):
    with Learner("support", url=proxy.url, timeout=TIMEOUT) as learner:
        proxy.fault = "hang"
        assert learner.recall(QUESTION).recall_id is None
        proxy.fault = None
        assert "Be kind." in wait_until(lambda: learner.recall(QUESTION).instructions)


def test_retry_after_is_honoured(proxy):
    with Learner("support", url=proxy.url, timeout=TIMEOUT) as learner:
        proxy.fault = "limited"
        assert learner.remember("Ada likes tea.") is None
        time.sleep(0.5)
        assert proxy.seen == ["/v1/memories"]
        proxy.fault = None
        assert learner.flush(30)


def test_a_write_that_always_fails_does_not_block_the_rest(api, proxy, caplog):
    with Learner("support", url=proxy.url, timeout=TIMEOUT) as learner:
        proxy.fault = "bug"
        for task in ("poison", "fine"):
            with learner.turn(task):
                pass
        assert learner.flush(30)
    assert [episode["task"] for episode in episodes(api)] == ["fine"]
    assert "/v1/episodes answered 500" in caplog.text


def test_a_reply_from_something_else_breaks_nothing(proxy, caplog):
    proxy.fault = "sign_in_page"
    with Learner("support", url=proxy.url, timeout=30) as learner:
        [turn], _ = run_turns(learner, 1)
        assert (turn.instructions, turn.episode_id, learner.ask("Why?")) == ("", None, None)
        assert learner.skill_view("orders") is None
    assert "Sign in" in caplog.text


def test_what_waits_is_bounded(api, proxy, monkeypatch, caplog):
    monkeypatch.setattr(_link, "MAX_WAITING_BYTES", 2500)
    with Learner("support", url=proxy.url, timeout=TIMEOUT) as learner:
        proxy.fault = "busy"
        for number in range(4):
            with learner.turn(f"{number} " + "tea " * 160):
                pass
        proxy.fault = None
        assert learner.flush(30)
    assert [episode["task"][0] for episode in episodes(api)] == ["0", "1"]
    assert caplog.text.count("too much is waiting") == 2


def run_script(script, **variables):
    return subprocess.run(
        [sys.executable, "-c", "from myelinate_client import Learner\n" + dedent(script)],
        env=os.environ | {"PYTHONPATH": str(ROOT / "client/src")} | variables,
        capture_output=True,
        text=True,
        timeout=60,
    )


def test_a_program_ends_though_the_server_is_gone():
    script = "with Learner(timeout=0.2).turn('task') as turn: print(repr(turn.instructions))"
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))  # Bound but not listening, so connections are refused.
        done = run_script(script, MYELINATE_URL=f"http://127.0.0.1:{unused.getsockname()[1]}")
    assert (done.returncode, done.stdout) == (0, "''\n")
    assert "unreachable" in done.stderr and "1 writes" in done.stderr


def test_the_programmers_own_mistakes_are_raised():
    with pytest.raises(ValueError, match="http://"):
        Learner(url="learner.internal")
    with pytest.raises(ValueError, match="from 0 to 1"):
        Learner(url="http://127.0.0.1").feedback("ep_1", 5)


def test_closing_waits_for_a_server_that_is_slow_but_works(api, proxy):
    with Learner("support", url=proxy.url, timeout=TIMEOUT) as learner:
        proxy.fault = "slow"
        run_turns(learner, 2)
    assert [episode["reward"] for episode in episodes(api)] == [1, 1]


def test_closing_waits_out_a_rate_limit(api, proxy):
    with Learner("support", url=proxy.url, timeout=0.2) as learner:
        proxy.fault, proxy.retry_after = "limited", "2"
        run_turns(learner, 3)
        threading.Timer(1.5, setattr, [proxy, "fault", None]).start()
    assert [episode["reward"] for episode in episodes(api)] == [1, 1, 1]


@pytest.mark.parametrize("fault", ["hang", "busy", "limited"])
def test_closing_gives_up_on_a_server_that_stores_nothing(proxy, fault, caplog):
    with Learner("support", url=proxy.url, timeout=0.1) as learner:
        proxy.fault, proxy.retry_after = fault, "1"
        _, started = run_turns(learner, 3), time.monotonic()
    assert time.monotonic() - started < 10
    assert "closing with 3 writes" in caplog.text


def test_forked_workers_get_their_own_answers_and_a_program_loses_nothing_at_its_end(api):
    done = run_script(
        """
        import multiprocessing
        learner = Learner("support", timeout=20)
        users = ["ada", "bob", "cy", "dee"]
        for user in users:
            learner.remember(f"{user} drinks tea", user_id=user)

        def is_own(user):
            with learner.turn("Who drinks tea?", user_id=user) as turn:
                return [m["content"] for m in turn.recall.memories] == [f"{user} drinks tea"]

        with multiprocessing.get_context("fork").Pool(4) as pool:
            print(sum(pool.map(is_own, users * 5, 1)), is_own("ada"))
        """
    )
    assert (done.stdout, len(episodes(api))) == ("20 True\n", 21), done.stderr
