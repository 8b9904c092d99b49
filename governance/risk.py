"""How much harm a changeset could do."""

from collections.abc import Iterable
from typing import Literal

from governance.ops import Op

Risk = Literal["low", "medium", "high"]


def risk_of(ops: Iterable[Op]) -> Risk:
    """The tier of the riskiest op. A type that is not listed here is high."""
    risk: Risk = "low"
    for op in ops:
        is_merge = op["type"] == "remove" and op.get("merged_into")
        if is_merge or op["type"] in ("update", "move", "set_metadata"):
            risk = "medium"
        elif op["type"] not in ("create_skill", "add"):
            return "high"
    return risk
