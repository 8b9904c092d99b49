from datetime import datetime
from typing import Literal

from typing_extensions import TypedDict

from myelinate.access.replies.changesets import Receipt
from myelinate.access.replies.common import Created, Reply, Scheduled
from skills import models
from skills.document import Section


class Rule(TypedDict):
    id: str
    section: Section
    content: str
    issue: str
    keywords: list[str]
    headings: list[str]


class RuleWithEvidence(Rule):
    helpful: int
    harmful: int
    neutral: int
    used: int
    sources: list[str]
    status: Literal["active", "removed"]


class RuleInVersion(Rule):
    position: float


class Skill(Created):
    id: str
    agent_id: str
    name: str
    description: str
    version: int
    status: models.Skill.Status
    pinned: bool
    locked: bool
    tags: list[str]
    uses: int
    success_rate: float | None
    updated_at: datetime
    bullets: list[RuleWithEvidence]


class SkillVersion(Created):
    version: int
    source: str
    changeset_id: str | None
    created_by: str
    description: str
    bullets: list[RuleInVersion]


class RolledBack(TypedDict):
    version: int


class Pinned(TypedDict):
    pinned: bool


class Locked(TypedDict):
    locked: bool


class Switched(TypedDict):
    status: models.Skill.Status


REPLIES = {
    "GET /v1/skills": Reply("List an agent's skills and the tenant-wide ones", list[Skill]),
    "GET /v1/skills/{ref}": Reply("Read a skill, by id or name", Skill),
    "GET /v1/skills/{ref}/SKILL.md": Reply("Export a skill", str, media_type="text/plain"),
    "GET /v1/skills/{ref}/versions": Reply("List its versions, newest first", list[SkillVersion]),
    "POST /v1/skills": Reply("Write a skill, replacing its rules", Receipt),
    "POST /v1/skills/import": Reply("Import a SKILL.md", Receipt),
    "POST /v1/skills/{id}/rollback": Reply("Restore a version as the next one", RolledBack),
    "POST /v1/skills/{id}/pin": Reply("Keep a skill from going stale", Pinned),
    "POST /v1/skills/{id}/lock": Reply("Keep learning and holdout off a skill", Locked),
    "POST /v1/skills/{id}/disable": Reply("Stop or resume serving a skill", Switched),
    "POST /v1/skills/{id}/evolve": Reply("Search for a better version of it", Scheduled, 202),
}
