import pytest

from learning.contract import Library, Run
from myelinate.demo import tasks
from myelinate.demo.agent import perform
from myelinate.demo.checker import Conventions
from tests.learning.builtin_support import applied, instructions, learn, recalled

OTHER_TEAM = Conventions(40, "Area: web", "2s", "crm_", "images.example.org", 4242, "Yours, Ops")


def problems(conventions, task, skills):
    return conventions.check(task.kind, perform(task, instructions(skills, task.text)))


def pass_rate(conventions, skills):
    passed = [not problems(conventions, task, skills) for task in tasks.EVALUATION]
    return sum(passed) / len(passed)


def train(conventions):
    runs, skills = [], ()
    for batch in tasks.TRAINING_ROUNDS:
        for task in batch:
            found = problems(conventions, task, skills)
            runs.append(
                Run(str(len(runs)), task.text, not found, verifier_details="\n".join(found))
            )
            skills = applied(learn(runs, Library(skills), max_lessons=6), skills)
    return skills


@pytest.mark.parametrize("conventions", [Conventions(), OTHER_TEAM])
def test_the_agent_learns_whatever_values_the_checker_enforces(conventions):
    assert pass_rate(conventions, ()) == 0
    skills = train(conventions)
    assert len(skills) == 4
    assert pass_rate(conventions, skills) >= 0.9


def test_another_teams_rules_do_not_help():
    assert pass_rate(Conventions(), train(OTHER_TEAM)) == 0


def test_each_kind_of_task_recalls_its_own_skill_first():
    skills = train(Conventions())
    firsts = {(task.kind, *recalled(skills, task.text)[:1]) for task in tasks.EVALUATION}
    assert len({first for first in firsts if len(first) == 2}) == 4


def test_evaluation_tasks_are_never_recorded():
    recorded = [task for batch in tasks.TRAINING_ROUNDS for task in batch]
    recorded += [tasks.OUTAGE_TASK, *tasks.CORRECTED_TASKS, tasks.REVIEWED_TASK]
    assert len(recorded) <= 24
    assert not {task.subject for task in recorded} & {task.subject for task in tasks.EVALUATION}
