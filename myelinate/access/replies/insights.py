from datetime import date, datetime
from typing import Literal

from typing_extensions import TypedDict

from myelinate.access.replies.common import Reply, Scheduled
from skills.models import Skill

Interval = tuple[float, float]


class Arms(TypedDict):
    treated_n: float
    treated_success: float | None
    holdout_n: float
    holdout_success: float | None


class Lift(Arms):
    lift: float
    lift_90ci: Interval
    significant: bool


class DayOfLift(Arms):
    day: date
    to_date: Lift


class SampleRatio(TypedDict):
    expected_share: float
    observed_share: float
    p_value: float
    mismatch: bool


class SkillRecord(TypedDict):
    id: str
    name: str
    version: int
    status: Skill.Status
    uses: int
    success_rate: float | None
    success_90ci: Interval
    lift: Lift | None


class Canary(TypedDict):
    id: str
    agent_id: str
    skill_id: str
    changeset_id: str
    status: Literal["running", "promoted", "rejected", "expired"]
    summary: str
    p_candidate_better: float | None
    incumbent_n: float
    incumbent_success: float | None
    incumbent_90ci: Interval
    candidate_n: float
    candidate_success: float | None
    candidate_90ci: Interval
    started_at: datetime
    ended_at: datetime | None


class ProblemRule(TypedDict):
    id: str
    skill_id: str
    skill: str
    content: str
    helpful: int
    harmful: int


class ModelUse(TypedDict):
    calls: int
    input_tokens: int
    output_tokens: int


class Cost(ModelUse):
    by_purpose: dict[str, int]


class Insights(TypedDict):
    agent_id: str
    learning_lift: Lift | None
    lift_by_day: list[DayOfLift]
    sample_ratio: SampleRatio | None
    skills: list[SkillRecord]
    experiments: list[Canary]
    pending_changesets: int
    problem_rules: list[ProblemRule]
    tenant_learning_cost_30d: Cost


class Replayed(Scheduled):
    episodes: int


REPLIES = {
    "GET /v1/agents/{agent_id}/insights": Reply("See lift, canaries and cost", Insights),
    "POST /v1/agents/{agent_id}/reflect": Reply("Learn from its new runs now", Scheduled, 202),
    "POST /v1/agents/{agent_id}/replay": Reply("Learn from its past runs again", Replayed, 202),
    "POST /v1/agents/{agent_id}/curate": Reply("Tidy its skills now", Scheduled, 202),
}
