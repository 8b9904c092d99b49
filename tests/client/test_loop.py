"""The client and its examples against real gunicorn."""

import asyncio
import inspect
import json
import re
import runpy
from dataclasses import dataclass
from datetime import date

import pytest
from myelinate_client import AsyncLearner, Learner

from tests.client.tool_model import ANSWER, tool_model
from tests.support.server import ROOT, wait_until

QUESTION = "Where is order 17?"


def episodes(api):
    return [json.loads(line) for line in api.get("/v1/agents/support/export").iter_lines()]


def test_failures_become_a_rule_that_the_next_turn_gets(api):
    with Learner("support", timeout=30) as learner:
        for task in ("Write the commit message for the login fix", "Commit the new parser"):
            with learner.turn(task) as turn:
                assert turn.instructions == ""
                turn.verify(False, "The commit message must start with a ticket number.")

        def next_instructions():
            return learner.recall("Write a commit message for the cache").instructions

        assert "ticket number" in wait_until(next_instructions)


def check_the_run(api, turn):
    assert "Be kind." in turn.instructions and "Ada likes tea." in turn.instructions
    [episode] = episodes(api)
    assert (episode["episode_id"], episode["recall_id"]) == (turn.episode_id, turn.recall.recall_id)
    assert (episode["scope"]["user_id"], episode["session_id"]) == ("ada", "s1")
    assert (episode["task"], episode["outcome"], episode["reward"]) == (QUESTION, "success", 0.25)
    assert turn.skills_loaded == ["orders"]
    assert len(api.get("/v1/memories?agent_id=support&user_id=ada").json()) == 2


def test_sync(api):
    with Learner("support", timeout=30) as learner:
        assert learner.ask("What does Ada like?").evidence == []
        assert learner.remember("Ada likes tea.", kind="preference", user_id="ada")
        with learner.turn(QUESTION, user_id="ada", session_id="s1") as turn:
            assert "name: orders" in turn.skill_view("orders")
            assert "not available" in turn.skill_view("../no such")
            assert [turn.remember("Ada is in Oslo.") for _ in "12"] == ["Noted.", "Already known."]
            turn.outcome = "success"
        assert learner.feedback(turn.episode_id, 0.25, comment="Slow.")
    check_the_run(api, turn)


def test_async(api):
    async def run():
        async with AsyncLearner("support", timeout=30) as learner:
            assert (await learner.ask("What does Ada like?")).evidence == []
            assert await learner.remember("Ada likes tea.", kind="preference", user_id="ada")
            async with learner.turn(QUESTION, user_id="ada", session_id="s1") as turn:
                assert "name: orders" in await turn.skill_view("orders")
                assert await turn.remember("Ada is in Oslo.") == "Noted."
                turn.outcome = "success"
            assert await learner.feedback(turn, 0.25)
            assert await learner.flush()
        return turn

    check_the_run(api, asyncio.run(run()))


def test_the_agents_exception_is_recorded_and_passed_on(api):
    async def run_async():
        async with AsyncLearner("support", timeout=30) as learner, learner.turn(QUESTION):
            raise KeyError("order")

    with pytest.raises(KeyError), Learner("support", timeout=30) as learner, learner.turn(QUESTION):
        raise KeyError("order")
    with pytest.raises(KeyError):
        asyncio.run(run_async())
    assert [(e["outcome"], e["error"]) for e in episodes(api)] == [
        ("failure", "KeyError: 'order'")
    ] * 2


def test_any_value_can_be_recorded(api):
    @dataclass
    class Order:
        due: date
        weight: float

    loop = []
    loop.append(loop)
    with Learner("support", timeout=30) as learner, learner.turn("a\0 \ud83d", user_id=7) as turn:
        turn.add_tool_call(
            "find", {(1, 2): {3}}, Order(date(2027, 1, 8), float("nan")), OSError("x")
        )
        turn.metadata["loop"] = loop
    [episode] = episodes(api)
    assert episode["tool_calls"] == [
        {
            "name": "find",
            "arguments": '{"(1, 2)": [3]}',
            "result": '{"due": "2027-01-08", "weight": "nan"}',
            "error": "x",
        }
    ]
    assert (episode["metadata"], episode["scope"]["user_id"]) == ({"loop": ["..."]}, "7")


@pytest.mark.parametrize(
    "message", [{"role": "user", "content": "word " * 50_000}, "no role"], ids=["large", "invalid"]
)
def test_a_refused_transcript_does_not_lose_the_outcome(api, caplog, message):
    with Learner("support", timeout=30) as learner, learner.turn(QUESTION) as turn:
        turn.messages.append(message)
        turn.verify(True)
    assert [(e["messages"], e["reward"]) for e in episodes(api)] == [([], 1)]
    assert "without its transcript" in caplog.text


def test_a_wrong_key_is_logged_and_breaks_nothing(api, caplog):
    with Learner("support", api_key="myl_wröng", timeout=30) as learner:
        with learner.turn(QUESTION) as turn:
            assert turn.instructions == ""
        assert (learner.flush(0), turn.episode_id) == (True, None)
    assert "/v1/episodes answered 401" in caplog.text


@pytest.mark.parametrize(
    "example", sorted((ROOT / "client/examples").glob("*.py")), ids=lambda p: p.stem
)
def test_example(api, monkeypatch, example):
    with tool_model({"name": "orders"}) as model:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", model.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "unused")
        program = runpy.run_path(str(example))
        program["learner"]._link.timeout = 30  # The machine that runs the tests may be busy.
        reply = program["answer"](QUESTION, "ada")
        assert (asyncio.run(reply) if inspect.iscoroutine(reply) else reply) == ANSWER
    assert "Be kind." in json.dumps(model.requests[0]["system"])
    [episode] = episodes(api)
    assert (episode["task"], episode["reward"], len(episode["served"])) == (QUESTION, 0, 1)
    assert ANSWER in json.dumps(episode["messages"][-1])
    [call] = episode["tool_calls"]
    assert (call["name"], "name: orders" in call["result"]) == ("skill_view", True)


@pytest.mark.parametrize("page", ["client/README.md", "docs/connecting.md"], ids=["readme", "docs"])
def test_the_first_example_of_a_page(api, page):
    names = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[1], names)
    assert names["learner"].flush(30)
    assert [episode["reward"] for episode in episodes(api)] == [0]
