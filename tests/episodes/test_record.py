import json

import pytest

from episodes.models import Episode, Feedback
from tests.episodes.test_recall import DEPLOY, TASK
from tests.support.api import at_once

OPENAI = [
    {"role": "system", "content": "You are a support agent."},
    {"role": "user", "content": [{"type": "text", "text": "Where is order 7?"}]},
    {
        "role": "assistant",
        "content": None,
        "tool_calls": [
            {"id": "c1", "type": "function", "function": {"name": "find", "arguments": '{"n": 7}'}},
            {"id": "c2", "type": "function", "function": {"name": "track", "arguments": "{}"}},
        ],
    },
    {"role": "tool", "tool_call_id": "c2", "content": "no parcel"},
    {"role": "tool", "tool_call_id": "c1", "content": "shipped"},
]
ANTHROPIC = [
    {"role": "user", "content": "Where is order 7?"},
    {
        "role": "assistant",
        "content": [
            {"type": "tool_use", "id": "c1", "name": "find", "input": {"n": 7}},
            {"type": "tool_use", "id": "c2", "name": "track", "input": {}},
        ],
    },
    {
        "role": "user",
        "content": [
            {"type": "tool_result", "tool_use_id": "c1", "content": "shipped"},
            {
                "type": "tool_result",
                "tool_use_id": "c2",
                "content": [{"type": "text", "text": "no parcel"}],
                "is_error": True,
            },
        ],
    },
]


@pytest.fixture
def standing(reviewer):
    reviewer.author(*DEPLOY)

    def read():
        skill = reviewer.get("/v1/skills/deploy-checks")
        return skill["uses"], skill["success_rate"]

    return read


@pytest.mark.parametrize("messages", [OPENAI, ANTHROPIC])
def test_messages_are_kept_as_sent_and_export_their_calls(agent, reviewer, messages):
    agent.record(messages=messages)

    (line,) = reviewer.export()

    assert (line["task"], line["messages"]) == ("Where is order 7?", messages)
    assert [(c["name"], c["arguments"], c["result"]) for c in line["tool_calls"]] == [
        ("find", '{"n": 7}', "shipped"),
        ("track", "{}", "no parcel"),
    ]


@pytest.mark.parametrize(
    ("fields", "score", "reward", "strength"),
    [
        ({"outcome": "success", "verification": {"passed": False}}, 1, 0, "strong"),
        ({"outcome": "success"}, 0.25, 0.25, "strong"),
        ({"outcome": "partial"}, None, 0.5, "strong"),
        ({"metadata": {"verification": {"passed": True}}}, None, None, "weak"),
    ],
)
def test_the_strongest_signal_is_the_reward(agent, reviewer, fields, score, reward, strength):
    episode_id = agent.record(**fields)
    if score is not None:
        agent.post("/v1/feedback", {"episode_id": episode_id, "score": score}, expect=204)

    episode = reviewer.get(f"/v1/episodes/{episode_id}")

    assert (episode["reward"], episode["reward_strength"]) == (reward, strength)


def test_a_later_signal_replaces_the_earlier_credit(agent, standing):
    episode_id = agent.run(TASK, outcome="success")
    assert standing() == (1, 0.667)

    for score, rate in [(0, 0.333), (1, 0.667), (0, 0.333)]:
        agent.post("/v1/feedback", {"episode_id": episode_id, "score": score})
        assert standing() == (1, rate)


def test_a_recall_is_credited_once_and_only_to_its_own_agent(agent, outsider, standing):
    recall_id = agent.recall(TASK)["recall_id"]
    outsider.record(recall_id=recall_id, outcome="failure")
    agent.record(agent_id="other", recall_id=recall_id, outcome="failure")
    assert standing() == (0, None)

    agent.post("/v1/episodes:batch", [{"recall_id": recall_id, "outcome": "success"}] * 2)
    agent.record(recall_id=recall_id, outcome="failure")

    assert standing() == (1, 0.667)


def test_a_loaded_skill_is_credited_and_not_twice_when_also_recalled(agent, reviewer, standing):
    agent.record(skills_loaded=["deploy-checks", "deploy-checks", "unknown"], outcome="success")
    agent.run(TASK, skills_loaded=["deploy-checks"], outcome="success")

    assert standing() == (2, 0.75)
    assert [line["served"][0].get("loaded") for line in reviewer.export()] == [True, None]
    assert reviewer.get("/v1/skills/deploy-checks")["bullets"][0]["used"] == 2


def test_an_idempotency_key_is_per_agent(agent):
    first = agent.post("/v1/episodes", {"idempotency_key": "k", "outcome": "failure"})
    again = agent.post("/v1/episodes", {"idempotency_key": "k", "outcome": "failure"})

    assert first["reflection_scheduled"] is True
    assert again == {"episode_id": first["episode_id"], "reflection_scheduled": False}
    assert agent.record(agent_id="other", idempotency_key="k") != first["episode_id"]


@pytest.mark.django_db(transaction=True)
def test_one_run_and_one_feedback_sent_six_times_at_once_count_once(agent, standing, tenant):
    run = {"idempotency_key": "k", "recall_id": agent.recall(TASK)["recall_id"]}

    (episode_id,) = set(at_once(*[lambda: agent.record(**run, outcome="failure")] * 6))
    at_once(*[lambda: agent.post("/v1/feedback", {"episode_id": episode_id, "score": 1})] * 6)

    assert (Episode.objects.count(), Feedback.objects.count()) == (1, 1)
    assert standing() == (1, 0.667)


def test_a_batch_is_stored_whole_and_in_order_or_not_at_all(agent, reviewer):
    batch = [{"task": f"task {n}"} for n in range(120)]
    problem = agent.post("/v1/episodes:batch", [*batch, {"outcome": "great"}], expect=422)
    agent.post("/v1/episodes:batch", [{}] * 1001, expect=413)
    assert problem["detail"][0]["loc"] == ["body", 120, "outcome"]
    assert reviewer.export() == []

    ids = agent.post("/v1/episodes:batch", batch)["episode_ids"]

    lines = reviewer.export()
    assert [line["episode_id"] for line in lines] == ids
    assert [line["episode_id"] for line in reviewer.export(limit=3)] == ids[:3]
    assert [e["episode_id"] for e in reviewer.export(after=lines[117]["created_at"])] == ids[118:]


def test_latest_is_the_sessions_newest_run(agent, outsider):
    agent.record(session_id="s", task="first")
    newest = agent.record(session_id="s", task="second")
    agent.record(session_id="t", task="third")

    assert agent.get("/v1/episodes/latest", session_id="s")["episode_id"] == newest
    outsider.get("/v1/episodes/latest", session_id="s", expect=404)
    outsider.post("/v1/feedback", {"episode_id": newest, "score": 1}, expect=404)


def test_secrets_are_redacted_everywhere_and_ids_are_kept(agent, reviewer):
    secret = "DB_PASSWORD=hunter2secret"
    episode_id = agent.record(
        user_id="ann@example.com",
        task=secret,
        error=secret,
        messages=[{"role": "user", "content": [{"type": "text", "text": secret}]}],
        tool_calls=[{"name": "t", "arguments": '{"auth": {"password": "hunter2secret"}}'}],
        verification={"passed": False, "details": secret},
        metadata={"env": [{"api_key": "hunter2secret"}]},
    )
    agent.post("/v1/feedback", {"episode_id": episode_id, "score": 0, "comment": secret})

    episode = reviewer.get(f"/v1/episodes/{episode_id}")

    assert "hunter2secret" not in json.dumps(episode)
    assert "REDACTED" in json.loads(episode["tool_calls"][0]["arguments"])["auth"]["password"]
    assert episode["scope"]["user_id"] == "ann@example.com"


def test_capture_mode_outcomes_keeps_no_transcript(agent, reviewer, configure):
    configure(capture_mode="outcomes")
    agent.record(task="t" * 500, messages=ANTHROPIC, outcome="success")

    (line,) = reviewer.export()

    assert (len(line["task"]), line["messages"], line["reward"]) == (300, [], 1)
    assert [(c["name"], c["arguments"], c["result"], c["error"]) for c in line["tool_calls"]] == [
        ("find", None, None, None),
        ("track", None, None, "error"),
    ]


def test_the_task_is_read_from_a_message_in_parts(agent, reviewer):
    agent.record(messages=[{"role": "user", "parts": [{"type": "text", "text": TASK}]}])
    assert reviewer.export()[0]["task"] == TASK


def test_the_task_is_not_our_own_instructions(agent, reviewer, standing):
    text = agent.recall(TASK)["instructions"]
    agent.record(messages=[{"role": "user", "content": f"{text}\n\n{TASK}"}])

    assert reviewer.export()[0]["task"] == TASK


@pytest.mark.parametrize(
    ("changes", "fields", "scheduled"),
    [
        ({}, {"outcome": "success"}, [False, False, False, False, True]),
        ({}, {"outcome": "failure"}, [True]),
        ({"reflect_on_failure": False}, {"outcome": "failure"}, [False]),
        ({"reflect_min_tool_calls": 2}, {"messages": OPENAI}, [True]),
        ({"llm_provider": "none"}, {"outcome": "failure"}, [False]),
    ],
)
def test_reflection_triggers(agent, configure, changes, fields, scheduled):
    configure(**changes)

    answers = [agent.post("/v1/episodes", fields) for _ in scheduled]

    assert [answer["reflection_scheduled"] for answer in answers] == scheduled


@pytest.mark.parametrize("size", [1, 30])
def test_queries_do_not_grow_with_a_batch(
    size, agent, standing, configure, django_assert_num_queries
):
    configure(reflect_every_n_episodes=0, curate_every_n_episodes=0)
    agent.run(TASK, outcome="partial")
    batch = [
        {
            "recall_id": agent.recall(TASK, session_id=f"s{n}")["recall_id"],
            "idempotency_key": f"k{n}",
            "outcome": "partial",
        }
        for n in range(size)
    ]

    with django_assert_num_queries(13):
        agent.post("/v1/episodes:batch", batch)


def test_a_message_keeps_the_order_of_its_keys(reviewer):
    block = {"type": "tool_use", "name": "move", "input": {"to_folder": "b", "id": "a"}}
    reviewer.record(messages=[{"role": "assistant", "content": [block]}])

    assert list(reviewer.export()[0]["messages"][0]["content"][0]["input"]) == ["to_folder", "id"]
