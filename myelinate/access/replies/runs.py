from datetime import datetime
from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from episodes.models import Episode
from memories.models import Memory
from myelinate.access.replies.common import Created, Reply, Verdict, no_content
from skills.document import Section


class ServedRule(TypedDict):
    id: str
    section: Section
    content: str


class RecalledSkill(TypedDict):
    id: str
    name: str
    description: str
    version: int
    score: float
    arm: Literal["incumbent", "candidate"] | None
    bullets: list[ServedRule] | None


class RecalledMemory(TypedDict):
    id: str
    kind: Memory.Kind
    content: str
    score: float
    valid_from: datetime


class Recalled(TypedDict):
    """Put `instructions` in the agent's prompt, and send `recall_id` back with the run."""

    recall_id: str
    instructions: str
    skills: list[RecalledSkill]
    skill_index: list[RecalledSkill]
    memories: list[RecalledMemory]
    profile: str | None
    holdout: bool


class Recorded(TypedDict):
    episode_id: str
    reflection_scheduled: bool


class RecordedBatch(TypedDict):
    episode_ids: list[str]


class LatestRun(Created):
    episode_id: str
    task: str


class StoredCall(TypedDict):
    name: str
    arguments: str | None
    result: str | None
    error: str | None


class ServedSkill(TypedDict):
    skill_id: str
    version: int
    arm: Literal["incumbent", "candidate", "holdout"] | None
    exp: str | None
    loaded: NotRequired[bool]


class Owner(TypedDict):
    agent_id: str
    user_id: str | None


class Run(Created):
    episode_id: str
    task: str
    messages: list[dict[str, Any]]
    tool_calls: list[StoredCall]
    reward: float | None
    reward_strength: Literal["strong", "judged", "weak"]
    served: list[ServedSkill]
    holdout: bool
    framework: str | None
    occurred_at: datetime | None
    scope: Owner
    session_id: str | None
    recall_id: str | None
    outcome: Episode.Outcome
    verification: Verdict | None
    feedback_score: float | None
    error: str | None
    duration_ms: int | None
    metadata: dict[str, Any]
    retracted: bool


class GivenFeedback(Created):
    score: float
    comment: str | None
    correction: str | None
    source: str


class LearningOutcome(TypedDict):
    status: Episode.Learning | Literal["learning_off", "over_budget", "needs_another_run"]
    summary: str
    changeset_ids: list[str]


class RunWithFeedback(Run):
    feedback: list[GivenFeedback]


class RunDetail(RunWithFeedback):
    learning: LearningOutcome


class Taught(TypedDict):
    id: str
    content: str
    has_other_support: bool


class TaughtRule(Taught):
    skill_id: str
    skill: str


class Retracted(TypedDict):
    episodes: int
    feedback: int
    rules: list[TaughtRule]
    memories: list[Taught]
    changeset_ids: list[str]
    closed_changeset_ids: list[str]
    dry_run: bool


class Answer(TypedDict):
    answer: str
    evidence: list[str]


REPLIES = {
    "POST /v1/recall": Reply("Get the skills and memories for a task", Recalled),
    "POST /v1/episodes": Reply("Record a run", Recorded),
    "POST /v1/episodes:batch": Reply("Record up to 1,000 runs, all or none", RecordedBatch),
    "GET /v1/episodes/latest": Reply("Find a session's last run", LatestRun),
    "GET /v1/episodes/{id}": Reply("Read a run, its feedback and what it taught", RunDetail),
    "POST /v1/feedback": no_content("Score or correct a run"),
    "POST /v1/ask": Reply("Ask the model what is known, with its evidence", Answer),
    "POST /v1/retractions": Reply("Take back a run, or all that a key sent", Retracted),
    "GET /v1/agents/{agent_id}/export": Reply(
        "Stream an agent's runs, one a line", Run, media_type="application/x-ndjson"
    ),
}
