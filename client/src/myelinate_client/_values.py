"""What goes to the server, and what comes back."""

import dataclasses
import math
import time
import uuid
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, Literal

Outcome = Literal["success", "failure", "partial", "unknown"]
MemoryKind = Literal["fact", "preference", "lesson"]

_MAX_DEPTH = 32


@dataclass(frozen=True)
class Recall:
    """Empty when the server did not answer."""

    recall_id: str | None = None
    instructions: str = ""
    skills: list[dict[str, Any]] = field(default_factory=list)
    memories: list[dict[str, Any]] = field(default_factory=list)
    holdout: bool = False


@dataclass(frozen=True)
class Answer:
    answer: str
    evidence: list[str]


@dataclass
class Run:
    """What a turn records. Set its fields, or use its methods, inside the `with` block."""

    task: str
    user_id: str | None = None
    session_id: str | None = None
    recall: Recall = field(default_factory=Recall)
    outcome: Outcome = "unknown"
    error: str | None = None
    verification: dict[str, Any] | None = None
    messages: list[Any] = field(default_factory=list)
    """Plain, or in OpenAI's or Anthropic's shape. The SDKs' own objects are fine."""
    tool_calls: list[dict[str, Any]] = field(default_factory=list)
    skills_loaded: list[str] = field(default_factory=list)
    metadata: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._key = f"py:{uuid.uuid4().hex}"
        self._started = time.monotonic()
        self._recorded: Future[str | None] = Future()

    @property
    def instructions(self) -> str:
        """Markdown for the system prompt. Empty when nothing fits, or the server is down."""
        return self.recall.instructions

    @property
    def episode_id(self) -> str | None:
        """None until the server has stored the run."""
        return self._recorded.result() if self._recorded.done() else None

    def add_message(self, role: str, content: Any) -> None:
        self.messages.append({"role": role, "content": content})

    def add_tool_call(
        self, name: str, arguments: Any = None, result: Any = None, error: object = None
    ) -> None:
        failure = None if error is None else str(error)
        self.tool_calls.append(
            {"name": name, "arguments": arguments, "result": result, "error": failure}
        )

    def verify(self, passed: bool, details: str | None = None, source: str = "verifier") -> None:
        """Report a check of the result. Its messages, word for word, are what is learned from."""
        self.verification = {"passed": bool(passed), "details": details, "source": source}

    def _failed(self, error: Exception) -> None:
        self.error = self.error or f"{type(error).__name__}: {error}"
        if self.outcome == "unknown":
            self.outcome = "failure"

    def _essentials(self) -> dict[str, Any]:
        return {
            "idempotency_key": self._key,
            "session_id": as_id(self.session_id),
            "recall_id": self.recall.recall_id,
            "task": self.task,
            "outcome": self.outcome,
            "verification": self.verification,
            "error": self.error,
            "skills_loaded": list(dict.fromkeys(self.skills_loaded)),
            "duration_ms": round((time.monotonic() - self._started) * 1000),
        }

    def _transcript(self) -> dict[str, Any]:
        return {"messages": self.messages, "tool_calls": self.tool_calls, "metadata": self.metadata}


def as_id(value: object) -> str | None:
    """Ids often come as numbers, for which the server would refuse the whole run."""
    return None if value is None else str(value)


def as_json(value: Any, outer: tuple[int, ...] = ()) -> Any:
    """Whatever an agent has in hand, as JSON data. `outer` holds the ids of its containers."""
    if isinstance(value, Enum):
        value = value.value
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if id(value) in outer or len(outer) > _MAX_DEPTH:
        return "..."
    outer = (*outer, id(value))
    if isinstance(value, type):
        return str(value)
    if hasattr(value, "model_dump"):
        value = value.model_dump(exclude_none=True)
    elif dataclasses.is_dataclass(value):
        value = {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {str(key): as_json(item, outer) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [as_json(item, outer) for item in value]
    return str(value)
