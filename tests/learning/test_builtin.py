import re
from dataclasses import replace

import pytest

from learning.builtin import reflect
from learning.contract import Library, Run, Tag
from skills.document import Document, Rule
from tests.learning.builtin_support import applied, failures, learn, recalled

# For each kind: a complaint, tasks to learn from, and unseen tasks.
KINDS = [
    (
        "entry must link to its pull request",
        [
            "Could you add a changelog entry for the billing fix?",
            "Update the changelog, we shipped dark mode",
            "The CSV export is merged and needs a line in the changelog",
        ],
        ["Put the login bug in the changelog", "changelog entry for faster search please"],
    ),
    (
        "test_a.py:3:1: PT009 Use a regular `assert` instead of unittest-style `assertEqual`",
        [
            "Write unit tests for the billing module",
            "We have no tests around date parsing, can you add some?",
            "Cover the retry helper with unit tests",
        ],
        ["Add tests for the cart", "I'd like a unit test that checks rounding"],
    ),
    (
        "Error: resource is missing the tag 'cost-center'",
        [
            "Create a Terraform module for the billing bucket",
            "Add a queue to our Terraform config",
            "Provision a small Redis instance with Terraform",
        ],
        ["Terraform for a new load balancer", "Define the DNS zone in terraform"],
    ),
    (
        "summary must list the action items",
        [
            "Summarise this morning's meeting for Priya",
            "Priya wants a summary of the planning meeting",
            "Hi, I'm Priya Nair from Acme. Turn my meeting notes into a summary, ref AC-1234",
        ],
        ["Give me a summary of the board meeting", "Write up the notes from today's meeting"],
    ),
]
UNRELATED = [
    "What is the weather in Oslo?",
    "Write a poem about autumn",
    "Explain our billing plans",
]
LONG_LINE = "a.py:1:89: E501 line too long ({} > 88)"


def python_runs(*lengths):
    tasks = ["Write a Python function to parse dates", "I need a Python function that sorts names"]
    return failures(*((tasks[n % 2], LONG_LINE.format(size)) for n, size in enumerate(lengths)))


def corrected(*texts):
    return [
        Run(f"c{n}", f"Draft an invoice email, number {n}", 1, corrections=(text,))
        for n, text in enumerate(texts)
    ]


@pytest.mark.parametrize("one_by_one", [False, True])
def test_a_skill_is_recalled_for_its_kind_of_task_and_no_other(one_by_one):
    runs = failures(*((tasks[n], text) for n in range(3) for text, tasks, _ in KINDS))
    skills = ()
    for end in range(1 if one_by_one else len(runs), len(runs) + 1):
        skills = applied(learn(runs[:end], Library(skills)), skills)
    assert [len(skill.rules) for skill in skills] == [1] * len(KINDS)
    for text, _, unseen in KINDS:
        (skill,) = (skill for skill in skills if text.endswith(skill.rules[0].issue))
        assert not re.search("priya|nair|acme|1234", f"{skill.name} {skill.description}".lower())
        assert [recalled(skills, task) for task in unseen] == [[skill.name]] * len(unseen)
    assert [recalled(skills, task) for task in UNRELATED] == [[]] * len(UNRELATED)


@pytest.mark.parametrize(
    ("first", "second", "unseen"),
    [
        ("Напиши отчёт о продажах за май", "Составь отчёт по складу", "Нужен отчёт о расходах"),
        ("田中さんの請求書を作成して", "来月分の請求書をお願いします", "新しい請求書を送って"),
        ("请写一份销售周报", "帮我整理本周的周报", "生成研发团队的周报"),
        (
            "Schreibe eine Rechnung für Müller",
            "Erstelle die Rechnung für Müller",
            "Rechnung senden",
        ),
    ],
)
def test_other_languages_get_a_valid_stable_name_and_are_recalled(first, second, unseen):
    runs = failures((first, "дата не указана"), (second, "дата не указана"))
    (lesson,) = learn(runs)
    assert re.fullmatch(r"[a-z0-9][a-z0-9-]{1,63}", lesson.skill)
    assert not re.search("田中|müller", lesson.description)
    assert learn(runs[::-1])[0].skill == lesson.skill
    assert recalled(applied([lesson]), unseen) == [lesson.skill]


def test_an_acronym_names_a_kind_of_task_and_a_name_in_capitals_does_not():
    tasks = ("Run the nightly ETL for ANN", "Run the ETL for the customer ANN")
    (lesson,) = learn(failures(*((task, "row counts must match") for task in tasks)))
    assert (lesson.skill, lesson.description) == ("etl", "For anything about etl.")
    assert recalled(applied([lesson]), "Start the payroll ETL") == ["etl"]
    assert recalled(applied([lesson]), "Run the tests") == []


def test_one_complaint_in_two_kinds_of_task_reaches_both():
    text = LONG_LINE.format(99)
    others = [("Refactor the cart", text), ("Please refactor our login view", text)]
    runs = failures(*((run.task, text) for run in python_runs(1, 2)), *others)
    assert {lesson.skill for lesson in learn(runs)} == {"python-function", "refactor"}


def test_later_complaints_join_the_skill_of_their_kind():
    skills = applied(learn(python_runs(93, 97)))
    text = "a.py:1:1: D103 Missing docstring in public function"
    runs = failures(("Python function for VAT", text), ("Add a function that slugs titles", text))
    assert [lesson.skill for lesson in learn(runs, Library(waiting=skills))] == ["python-function"]


def test_an_authored_skill_that_covers_the_kind_is_added_to():
    style = Document("house-style", "How we write Python functions and modules.")
    deploys = Document("deploys", "Deploying Python services to production.")
    assert learn(python_runs(93, 97), Library((deploys, style)))[0].skill == "house-style"
    assert learn(python_runs(93, 97), Library((deploys,)))[0].skill == "python-function"


@pytest.mark.parametrize("shelf", ["skills", "waiting"])
def test_a_known_lesson_comes_back_word_for_word(shelf):
    (first,) = learn(python_runs(93, 93))
    (again,) = learn(python_runs(93, 93, 120), Library(**{shelf: applied([first])}))
    assert (again.skill, again.content) == (first.skill, first.content)
    assert again.run_ids == ("r0", "r1", "r2")


def test_a_lesson_needs_a_new_run():
    old, new = python_runs(93, 97)
    old = replace(old, is_new=False)
    assert learn([old, new])[0].run_ids == ("r0", "r1")
    assert learn([old, replace(new, is_new=False)]) == ()


def test_the_cap_keeps_the_best_supported_and_does_not_count_live_rules():
    live = applied(learn(python_runs(93, 97)))
    texts = [LONG_LINE.format(99), *["docstring is absent"] * 2, *["name is unclear"] * 3]
    runs = failures(*((f"Write a Python function, {n}", text) for n, text in enumerate(texts)))
    lessons = learn(runs, Library(live), max_lessons=1)
    assert [lesson.issue for lesson in lessons] == ["name is unclear", live[0].rules[0].issue]


def test_read_only_skills_are_neither_named_nor_repeated():
    runs = python_runs(93, 97)
    taken = Document("python-function", "Python functions.")
    assert learn(runs, Library(read_only=(taken,)))[0].skill == "python-function-2"
    reflection = reflect(runs, Library(read_only=applied(learn(runs))), max_lessons=6)
    assert reflection.lessons == ()
    assert "python-function" in reflection.dropped[0]


def test_a_correction_counts_from_the_first_time_whatever_the_reward():
    (lesson,) = learn(corrected("Put the due date in the subject line."))
    assert lesson.content == "Put the due date in the subject line."
    assert lesson.feedback_run_ids == lesson.run_ids == ("c0",)


def test_a_reworded_correction_supports_the_shorter_wording():
    (lesson,) = learn(
        corrected("Please put due dates in the subject line", "Put due date in subject")
    )
    assert (lesson.content, lesson.run_ids) == ("Put due date in subject", ("c0", "c1"))


@pytest.mark.parametrize(
    "texts",
    [
        ("Indent nested lists with 2 spaces", "Indent nested lists with 4 spaces"),
        ("Attach the invoice file", "Never attach the invoice file"),
        ("Use tabs, not spaces", "Use spaces, not tabs"),
        ("Put the total before the items", "Put the total after the items"),
    ],
)
def test_corrections_that_disagree_do_not_support_each_other(texts):
    assert {(lesson.content, len(lesson.run_ids)) for lesson in learn(corrected(*texts))} == {
        (text, 1) for text in texts
    }


def test_a_run_is_feedback_only_if_its_verifier_was_silent():
    text = "the due date is absent"
    both, only = corrected(text, text)
    (lesson,) = learn([replace(both, reward=0, verifier_details=text), only])
    assert (lesson.run_ids, lesson.feedback_run_ids) == (("c0", "c1"), ("c1",))


def test_warnings_of_passed_runs_teach_nothing():
    assert learn([replace(run, reward=1) for run in python_runs(93, 97)]) == ()


def test_tags_need_evidence():
    (skill,) = applied(learn(python_runs(93, 97)))
    skill = replace(skill, rules=(*skill.rules, Rule("b-1", "steps", "Name things well.")))
    served = {skill.name: ("b-0", "b-1")}
    failed = replace(python_runs(99)[0], served=served)
    passed = Run("passed", failed.task, 1, served=served)
    outage = Run("outage", failed.task, 0, error="HTTP 503", served=served)
    runs = [replace(passed, id="old", is_new=False), failed, passed, outage]
    assert reflect(runs, Library((skill,)), max_lessons=0).tags == (
        Tag("r0", skill.name, "b-0", "neutral"),
        Tag("passed", skill.name, "b-0", "helpful"),
        Tag("passed", skill.name, "b-1", "helpful"),
    )


def test_tasks_with_no_word_in_common_still_teach_one_lesson():
    text = LONG_LINE.format(99)
    runs = failures(("Fix the login redirect", text), ("Add pagination", text), ("", text))
    (lesson,) = learn(runs)
    (again,) = learn(runs, Library(waiting=applied([lesson])))
    assert (again.skill, again.run_ids) == (lesson.skill, ("r0", "r1", "r2"))
