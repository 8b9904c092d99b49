"""Plays the demo against a server, and reports what the server did."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import httpx

from myelinate.demo import tasks
from myelinate.demo.agent import perform
from myelinate.demo.checker import Conventions
from myelinate.demo.tasks import Task

AGENT_ID = "demo-agent"
TARGET = 0.9
LEARNING_TIMEOUT_SECONDS = 30
POLL_SECONDS = 0.25


@dataclass(frozen=True)
class DemoResult:
    before: float
    """The share of the evaluation tasks passed before any run was recorded."""
    after: float
    evaluation_tasks: int
    recorded_runs: int
    skills: tuple[str, ...]
    outage_taught_nothing: bool
    correction_taught_nothing: bool
    correction_changeset_id: str | None
    """The pending changeset that holds one user's repeated correction."""
    pending_changeset_ids: tuple[str, ...]

    @property
    def succeeded(self) -> bool:
        return (
            self.before == 0
            and self.after >= TARGET
            and self.outage_taught_nothing
            and self.correction_taught_nothing
            and self.correction_changeset_id is not None
        )


def demo_run(client: httpx.Client, say: Callable[[str], None]) -> DemoResult:
    """Needs a client with all three scopes, and a server that has not met the demo's agent.

    Raises `httpx.HTTPError` if a request fails and `TimeoutError` if learning does not finish.
    """
    demo = _Demo(client)
    count = len(tasks.EVALUATION)
    say("The agent is a script, not a model. It follows a convention only if recall states it.")
    say("A checker inspects its commit messages, SQL migrations, Dockerfiles and customer replies.")
    before = demo.evaluate()
    say(f"\nBefore learning, it passes {before:.0%} of {count} tasks that are never recorded.")

    for number, batch in enumerate(tasks.TRAINING_ROUNDS, 1):
        passed = sum(demo.work(task) for task in batch)
        demo.wait_for_learning()
        say(f"Round {number}: {len(batch)} runs recorded, {passed} passed.")
    skills = demo.call("GET", "/v1/skills", params={"agent_id": AGENT_ID})
    say("\nLearned, and approved by policy:")
    for skill in skills:
        say(f"  {skill['name']}")
        for rule in skill["bullets"]:
            say(f"    - {rule['content']}")

    outage_taught_nothing = _show_outage(demo, say)
    correction_taught_nothing, held_id = _show_correction(demo, say)
    demo.correct(tasks.REVIEWED_TASK, "user-2", tasks.REVIEWED_CORRECTION)
    demo.call(
        "POST", "/v1/skills/import", json={"agent_id": AGENT_ID, "markdown": tasks.HELD_IMPORT}
    )
    demo.wait_for_learning()

    after = demo.evaluate()
    say(f"\nAfter {demo.recorded} recorded runs, it passes {after:.0%} of the same {count} tasks.")
    pending = demo.changesets("pending")
    say("\nWaiting for review:")
    for changeset in pending:
        is_flagged = any(not item.startswith("lint:") for item in changeset["safety_findings"])
        reason = "held by the safety scan" if is_flagged else "needs a second, independent run"
        say(f"  {changeset['ops'][0]['skill']}: {reason}")
    return DemoResult(
        before=before,
        after=after,
        evaluation_tasks=count,
        recorded_runs=demo.recorded,
        skills=tuple(skill["name"] for skill in skills),
        outage_taught_nothing=outage_taught_nothing,
        correction_taught_nothing=correction_taught_nothing,
        correction_changeset_id=held_id,
        pending_changeset_ids=tuple(changeset["id"] for changeset in pending),
    )


def _show_outage(demo: "_Demo", say: Callable[[str], None]) -> bool:
    known = {changeset["id"] for changeset in demo.changesets("")}
    recall = demo.recall(tasks.OUTAGE_TASK)
    demo.record(tasks.OUTAGE_TASK, recall, outcome="failure", error=tasks.OUTAGE)
    demo.wait_for_learning()
    taught_nothing = {changeset["id"] for changeset in demo.changesets("")} == known
    say(f'\nOne run fails with "{tasks.OUTAGE}".')
    say("  Nothing is proposed." if taught_nothing else "  Unexpected: a change was proposed.")
    return taught_nothing


def _show_correction(demo: "_Demo", say: Callable[[str], None]) -> tuple[bool, str | None]:
    for task in tasks.CORRECTED_TASKS:
        demo.correct(task, "user-1", tasks.CORRECTION)
    demo.wait_for_learning()
    is_served = tasks.CORRECTION in demo.recall(tasks.CORRECTED_TASKS[0])["instructions"]
    held = [
        changeset["id"]
        for changeset in demo.changesets("pending")
        if any(tasks.CORRECTION in (op.get("content") or "") for op in changeset["ops"])
    ]
    say(f'One user says {len(tasks.CORRECTED_TASKS)} times: "{tasks.CORRECTION}"')
    if is_served or not held:
        say(f"  Unexpected: it is {'served to everyone' if is_served else 'not up for review'}.")
    else:
        say("  It is served to nobody, and waits for a reviewer.")
    return not is_served, held[0] if held else None


class _Demo:
    def __init__(self, client: httpx.Client) -> None:
        self._client = client
        self._conventions = Conventions()
        self.recorded = 0

    def call(self, method: str, path: str, **options: Any) -> Any:
        response = self._client.request(method, path, **options).raise_for_status()
        return response.json() if response.content else None

    def changesets(self, status: str) -> Any:
        return self.call("GET", "/v1/changesets", params={"agent_id": AGENT_ID, "status": status})

    def recall(self, task: Task, user_id: str | None = None) -> Any:
        scope = {"agent_id": AGENT_ID, "user_id": user_id}
        return self.call("POST", "/v1/recall", json={"scope": scope, "query": task.text})

    def record(self, task: Task, recall: Any, user_id: str | None = None, **fields: Any) -> str:
        self.recorded += 1
        episode = {
            "scope": {"agent_id": AGENT_ID, "user_id": user_id},
            "recall_id": recall["recall_id"],
            "task": task.text,
            "messages": [
                {"role": "user", "content": task.text},
                {"role": "assistant", "content": perform(task, recall["instructions"])},
            ],
            "framework": "scripted-demo",
        }
        return str(self.call("POST", "/v1/episodes", json=episode | fields)["episode_id"])

    def work(self, task: Task) -> bool:
        recall = self.recall(task)
        problems = self._problems(task, recall)
        verification = {"passed": not problems, "details": "\n".join(problems)}
        self.record(task, recall, verification=verification)
        return not problems

    def correct(self, task: Task, user_id: str, correction: str) -> None:
        episode_id = self.record(task, self.recall(task, user_id), user_id)
        feedback = {"episode_id": episode_id, "score": 0.5, "correction": correction}
        self.call("POST", "/v1/feedback", json=feedback)

    def evaluate(self) -> float:
        passed = sum(not self._problems(task, self.recall(task)) for task in tasks.EVALUATION)
        return passed / len(tasks.EVALUATION)

    def wait_for_learning(self) -> None:
        self.call("POST", f"/v1/agents/{AGENT_ID}/reflect", json={})
        deadline = time.monotonic() + LEARNING_TIMEOUT_SECONDS
        # A running job may queue another, so the queue is read on both sides of it.
        while any(
            self.call("GET", "/v1/admin/jobs", params={"status": status})
            for status in ("queued", "running", "queued")
        ):
            if time.monotonic() > deadline:
                raise TimeoutError(f"Learning took more than {LEARNING_TIMEOUT_SECONDS} seconds.")
            time.sleep(POLL_SECONDS)

    def _problems(self, task: Task, recall: Any) -> list[str]:
        return self._conventions.check(task.kind, perform(task, recall["instructions"]))
