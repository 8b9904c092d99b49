"""A span, whichever encoding it came in."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from episodes.transcript import as_text

Attributes = dict[str, Any]

_ROLES = {
    **dict.fromkeys(("invoke_agent", "invoke_workflow", "agent"), "agent"),
    **dict.fromkeys(("chat", "generate_content", "text_completion", "llm"), "model"),
    **dict.fromkeys(("execute_tool", "tool"), "tool"),
    "chain": "chain",
}
_PARENT_IS_REMOTE = 0x200


class Event(NamedTuple):
    name: str
    attributes: Attributes


@dataclass
class Span:
    trace_id: str
    """Lower-case hex, like the span's own. Empty when it is not valid."""
    id: str
    has_parent: bool
    flags: int
    name: str
    start: int
    """Nanoseconds since 1970, like `end`."""
    end: int
    has_error_status: bool
    status_message: str
    attributes: Attributes
    resource: Attributes
    events: list[Event]

    def text(self, *names: str) -> str:
        """The first of these attributes that has a value."""
        for name in names:
            if name in self.attributes and (text := as_text(self.attributes[name])):
                return text
        return ""

    @cached_property
    def role(self) -> str:
        """`agent`, `model`, `tool`, `chain`, or empty for any other span."""
        for name in ("gen_ai.operation.name", "openinference.span.kind"):
            if role := _ROLES.get(self.text(name).lower()):
                return role
        return "tool" if self.name.startswith("tool.execution") else ""

    @property
    def is_entry(self) -> bool:
        """Whether its parent is in another process, such as a gateway or a browser."""
        return self.has_parent and bool(self.flags & _PARENT_IS_REMOTE)

    @property
    def error(self) -> str:
        """Why it failed. Empty if it did not."""
        exit_code = self.text("process.exit.code")
        tool_fault = self.role == "tool" and (
            self.text("error.type") or (exit_code not in ("", "0") and f"exit code {exit_code}")
        )
        if not (self.has_error_status or tool_fault):
            return ""
        raised = (event.attributes for event in reversed(self.events) if event.name == "exception")
        message = as_text(next(raised, {}).get("exception.message"))
        return self.status_message or message or tool_fault or self.text("error.type") or "error"


def hex_id(raw: bytes, size: int) -> str:
    return raw.hex() if len(raw) == size and any(raw) else ""
