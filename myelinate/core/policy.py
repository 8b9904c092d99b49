"""The settings that a tenant or an agent may override at run time."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

Preset = Literal["development", "production", "regulated"]


class Policy(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    governance_mode: Literal["auto", "propose_only"] = Field(
        "auto", description="`propose_only`: policy approves nothing and no canary starts."
    )
    auto_approve_low_risk: bool = Field(True, description="Policy may approve additions.")
    auto_approve_medium_risk: bool = Field(False, description="Policy may approve edits.")
    auto_approve_min_episodes: int = Field(
        2,
        ge=1,
        le=10,
        description="Independent runs that a learned rule needs for policy to approve it.",
    )
    auto_approve_min_eval_score: float = Field(
        0.7, ge=0, le=1, description="The least `eval_score` that policy approves."
    )
    auto_approve_memories: bool = Field(True, description="Off: every memory waits for review.")
    allow_self_approval: bool = Field(
        True, description="Off: an authored change waits for a second person."
    )
    max_ops_per_changeset: int = Field(6, ge=2, le=100, description="Ops in a learned changeset.")
    max_skill_chars: int = Field(16_000, ge=1, description="A larger skill waits for review.")
    max_bullet_words: int = Field(80, ge=1, description="A longer rule gets a lint finding.")
    canary_enabled: bool = Field(True, description="Try edits to a proven skill on live traffic.")
    canary_threshold: float = Field(0.95, gt=0.5, lt=1, description="Certainty for a verdict.")
    canary_floor: float = Field(0.1, gt=0, le=0.5, description="Each arm's least share of traffic.")
    canary_min_samples: int = Field(
        20, ge=1, le=10**6, description="Sessions per arm before a verdict; uses before a canary."
    )
    canary_max_samples: int = Field(
        300, ge=1, le=10**6, description="Candidate sessions after which a canary is inconclusive."
    )
    canary_max_days: float = Field(14, ge=0, le=3650, description="Days until a canary expires.")
    guard_enabled: bool = Field(True, description="Undo auto-applied changes that do harm.")
    guard_threshold: float = Field(0.995, gt=0.5, lt=1, description="Certainty of harm to undo.")
    holdout_rate: float = Field(0.05, ge=0, le=1, description="Share of sessions given no skills.")
    self_judge_unknown_outcomes: bool = Field(
        True, description="A model estimates the outcome of a run that has none."
    )
    min_judge_confidence: float = Field(
        0.7, ge=0, le=1, description="Below this, the run can teach memories but no skill."
    )
    share_learned_facts: bool = Field(
        False, description="Facts learned from one user's run are served to every user."
    )
    daily_token_budget: int = Field(
        5_000_000, ge=0, le=10**15, description="Model tokens per UTC day; 0 is no limit."
    )


_PRODUCTION: dict[str, Any] = {
    "auto_approve_low_risk": True,
    "auto_approve_medium_risk": False,
    "auto_approve_min_eval_score": 0.7,
    "auto_approve_memories": True,
    "allow_self_approval": True,
    "canary_enabled": True,
    "holdout_rate": 0.05,
    "min_judge_confidence": 0.7,
}

PRESETS: dict[str, dict[str, Any]] = {
    "development": _PRODUCTION | {"auto_approve_medium_risk": True, "holdout_rate": 0.0},
    "production": _PRODUCTION | {"share_learned_facts": False},
    "regulated": _PRODUCTION
    | {
        "auto_approve_low_risk": False,
        "auto_approve_min_eval_score": 0.8,
        "auto_approve_memories": False,
        "allow_self_approval": False,
        "holdout_rate": 0.1,
        "min_judge_confidence": 0.8,
        "share_learned_facts": False,
    },
}
