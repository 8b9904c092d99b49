"""The learning benchmark can show both ends of its scale."""

from benchmarks.learning_agent import check, perform
from benchmarks.learning_tasks import HELD_OUT, RECORDED

ADVICE = """Give datetimes a time zone, use pathlib and logging, and set a timeout.
Annotate functions, give dict its type parameters, and write `str | None`.
Store cents, upper-case currencies and created_by. Leave out deleted customers."""


def test_no_held_out_task_is_recorded():
    recorded = {task.text for tasks in RECORDED for task in tasks}

    assert recorded.isdisjoint(task.text for task in HELD_OUT)


def test_the_agent_fails_every_task_untold_and_passes_every_task_when_told():
    assert [task for task in HELD_OUT if not check(task, perform(task, ""))] == []
    assert {check(task, perform(task, ADVICE)) for task in HELD_OUT} == {""}
