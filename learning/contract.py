"""What a learning provider is shown, and what it answers."""

from dataclasses import dataclass, field
from typing import Any, Literal

from skills.document import Document, Section


@dataclass(frozen=True, slots=True)
class Run:
    """A run with a reliable outcome. Its text is redacted and free of our own instructions."""

    id: str
    task: str
    reward: float
    is_new: bool = True
    rests_on_feedback: bool = False
    """Whether a user's score is the only reason to think that it went as it did."""
    verifier_details: str = ""
    error: str = ""
    corrections: tuple[str, ...] = ()
    comments: tuple[str, ...] = ()
    messages: tuple[dict[str, Any], ...] = ()
    tool_calls: tuple[dict[str, Any], ...] = ()
    served: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The ids of the rules that the run was given, by skill name."""
    cited: tuple[str, ...] = ()
    """Those of them that the agent said it followed."""


@dataclass(frozen=True, slots=True)
class Library:
    """What the agent knows, and what already waits for approval."""

    skills: tuple[Document, ...] = ()
    """Skills that learning may edit."""
    read_only: tuple[Document, ...] = ()
    """Tenant-wide and locked skills."""
    waiting: tuple[Document, ...] = ()
    """Per skill, the learned rules that are proposed but not applied. The skill may be new."""
    refused: tuple["Refused", ...] = ()


@dataclass(frozen=True, slots=True)
class Refused:
    """A change that was rejected or undone, and why."""

    skill: str
    edits: tuple[str, ...]
    reason: str
    added: tuple[str, ...] = ()
    """The full text of the rules that it would have added."""


@dataclass(frozen=True, slots=True)
class Lesson:
    """One edit to one rule, and the runs that show the need for it."""

    skill: str
    content: str
    run_ids: tuple[str, ...]
    feedback_run_ids: tuple[str, ...] = ()
    """Those of `run_ids` where only a user's words show it."""
    action: Literal["add", "update", "remove"] = "add"
    rule_id: str = ""
    section: Section = "pitfalls"
    issue: str = ""
    keywords: tuple[str, ...] = ()
    description: str = ""
    """Used when the skill does not exist yet."""
    reason: str = ""


@dataclass(frozen=True, slots=True)
class Tag:
    run_id: str
    skill: str
    rule_id: str
    effect: Literal["helpful", "harmful", "neutral"]


@dataclass(frozen=True, slots=True)
class Noted:
    """A memory that a run holds."""

    run_id: str
    kind: str
    content: str
    is_personal: bool = True


@dataclass(frozen=True, slots=True)
class Reflection:
    lessons: tuple[Lesson, ...] = ()
    tags: tuple[Tag, ...] = ()
    dropped: tuple[str, ...] = ()
    """What the provider suggested that could not be used, and why."""
