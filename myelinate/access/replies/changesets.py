from typing import Literal, NotRequired

from typing_extensions import TypedDict

from episodes.models import Episode
from governance import models
from governance.ops import OpType
from myelinate.access.replies.common import Created, Reply, Verdict
from skills.document import Section


class Op(TypedDict):
    """One edit. Its other fields depend on `type`."""

    type: OpType
    skill: str
    reason: NotRequired[str]
    description: NotRequired[str]
    new_id: NotRequired[str]
    bullet_id: NotRequired[str]
    merged_into: NotRequired[str]
    section: NotRequired[Section]
    content: NotRequired[str]
    issue: NotRequired[str]
    keywords: NotRequired[list[str]]
    after: NotRequired[str | None]
    headings: NotRequired[list[str]]
    levels: NotRequired[list[int]]
    marker: NotRequired[str]
    lead: NotRequired[list[str]]
    tags: NotRequired[list[str]]
    front_matter: NotRequired[str]
    trailer: NotRequired[list[str]]


class Undone(TypedDict):
    by: str
    reason: str


class ChangesetFacts(Created):
    agent_id: str
    status: models.Changeset.Status
    risk: models.Changeset.Risk
    source: models.Changeset.Source
    rationale: str
    eval_score: float | None
    baseline_score: float | None
    safety_findings: list[str]
    hold_reason: str | None
    reviewer: str | None
    review_comment: str | None
    rejection_reason: str | None
    superseded_by: str | None
    undone: Undone | None


class Changeset(ChangesetFacts):
    id: str
    ops: list[Op]
    episode_ids: list[str]
    authors: list[str]
    base_versions: dict[str, int]
    applied_versions: dict[str, int]


class SkillDiff(TypedDict):
    skill: str
    skill_id: str | None
    current_version: int
    current_skill_md: str
    proposed_skill_md: str
    diff: str
    ops: list[Op]


class SupportingRun(Created):
    episode_id: str
    task: str
    outcome: Episode.Outcome
    verification: Verdict | None
    feedback_score: float | None


class Proposal(ChangesetFacts):
    changeset_id: str
    approve_url: str
    console_url: str
    skills: list[SkillDiff]
    evidence: list[SupportingRun]


class Receipt(TypedDict):
    changeset_id: str | None
    status: models.Changeset.Status | Literal["unchanged"]


class Decided(TypedDict):
    status: models.Changeset.Status


REPLIES = {
    "GET /v1/changesets": Reply("List changesets, by default the pending ones", list[Changeset]),
    "GET /v1/changesets/{id}": Reply("Read a changeset", Changeset),
    "GET /v1/changesets/{id}/proposal": Reply("Read its diff and evidence", Proposal),
    "POST /v1/changesets/{id}/review": Reply("Approve or reject it", Decided),
    "POST /v1/changesets/{id}/edit": Reply("Reword or drop some of its ops", Receipt),
    "POST /v1/changesets/{id}/repropose": Reply("Redo a stale one on the current version", Receipt),
    "POST /v1/changesets/{id}/stop": Reply("Stop its canary", Decided),
}
