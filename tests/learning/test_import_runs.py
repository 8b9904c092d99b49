"""Files of runs as people have them."""

import json

import pytest
from django.core.management import CommandError

from tests.support.api import TENANT


@pytest.fixture
def load(command, tmp_path):
    def run(*lines):
        (tmp_path / "runs.jsonl").write_text("\n".join(map(json.dumps, lines)))
        return command("import", tmp_path / "runs.jsonl", "--tenant", TENANT)[1].splitlines()

    return run


def test_a_user_named_beside_the_task_can_be_erased(load, admin, reviewer):
    load({"task": "Book a flight", "user_id": "ann", "agent_id": "travel"})

    assert len(reviewer.export("travel")) == 1
    assert admin.delete("/v1/admin/users/ann")["episodes"] == 1


def test_fields_that_are_not_stored_are_named(load):
    out = load({"task": "Book", "success": True}, {"task": "Pay", "success": False, "Reward": 0})

    assert out == ["ignored fields: success, Reward", "runs=2 skipped=0"]


def test_a_second_import_says_so_and_leaves_later_feedback_alone(load, reviewer):
    line = {"task": "Book", "reward": 0.25}
    load(line)
    reviewer.post("/v1/feedback", {"episode_id": reviewer.export()[0]["episode_id"], "score": 1})

    assert load(line) == ["runs=0 already_stored=1 skipped=0"]
    assert reviewer.export()[0]["reward"] == 1


def test_the_same_task_with_another_reward_is_another_run(load, reviewer):
    load({"task": "Book", "reward": 0.25})
    load({"task": "Book", "reward": 0.75})

    assert [line["reward"] for line in reviewer.export()] == [0.25, 0.75]


def test_an_agents_own_export_adds_nothing_to_it(load, reviewer):
    reviewer.record(task="Book", outcome="failure")

    assert load(*reviewer.export()) == ["runs=0 already_stored=1 skipped=0"]


def test_a_bad_reward_is_called_by_its_name(load):
    out = load({"task": "Book", "reward": 7}, {"task": "Pay", "reward": float("nan")})

    assert [line.split(": ")[1] for line in out[:2]] == ["reward", "reward"]


@pytest.mark.parametrize(("lines", "cause"), [([], "no runs"), ([[{"task": "a"}]], "JSON array")])
def test_a_file_that_is_not_lines_of_runs_is_refused_whole(load, lines, cause):
    with pytest.raises(CommandError, match=cause):
        load(*lines)
