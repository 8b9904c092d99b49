"""Evidence by randomised unit. A session counts once in a tally, with its mean reward."""

import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from django.db.models import QuerySet, Sum
from django.utils import timezone

from accounts.counters import counters_add
from accounts.prepared import prepared
from governance.models import Tally, UnitState
from myelinate.core.ids import digest
from myelinate.core.stats import Evidence, Unit

WHOLE_AGENT = ""
TREATED, HOLDOUT = "treated", "holdout"


class Place(NamedTuple):
    subject: str
    arm: str
    rate: float = 0.0


class Credit(NamedTuple):
    """One run's reward in one tally went from `old` to `new`. None is no reward."""

    place: Place
    unit: str
    """Empty for a run that is a unit by itself."""
    day: str
    old: float | None
    new: float | None


def version_arm(version: int) -> str:
    return f"v{version}"


def unit_key(*, session_id: str = "", user_id: str = "") -> str:
    if session_id:
        return digest("session", session_id)
    return digest("user", user_id) if user_id else ""


def tallies_add(agent_id: str, credits: Sequence[Credit]) -> None:
    """The caller holds the agent's lock."""
    keys = {credit.unit for credit in credits if credit.unit}
    states = defaultdict(dict, _unit_states(agent_id, keys))
    changes: defaultdict[tuple[object, ...], list[float]] = defaultdict(lambda: [0, 0.0, 0.0])
    for place, unit, day, old, new in credits:
        name = " ".join(map(str, place))
        part = states[unit].get(name) if unit else None
        # With no state left for its unit, as after a purge, a run stands for itself.
        before = Unit(*part[:2]) if part else Unit().replacing(None, old)
        after = before.replacing(old, new)
        day = part[2] if part else day
        if unit and after.runs:
            states[unit][name] = [*after, day]
        elif unit:
            states[unit].pop(name, None)
        change = changes[agent_id, *place, day]
        change[0] += after.n - before.n
        change[1] += after.mean - before.mean
        change[2] += after.mean**2 - before.mean**2
    counters_add(
        Tally,
        keys=("agent_id", "subject", "arm", "rate", "day"),
        add=("n", "total", "squares"),
        rows=changes,
    )
    now = timezone.now()
    counters_add(
        UnitState,
        keys=("agent_id", "unit"),
        add=(),
        replace=("parts", "updated_at"),
        rows={(agent_id, unit): (json.dumps(states[unit]), now) for unit in keys},
    )


@prepared
def _unit_states(agent_id: str, units: Collection[str]) -> QuerySet[UnitState, tuple[str, Any]]:
    return UnitState.objects.filter(agent_id=agent_id, unit__in=units).values_list("unit", "parts")


@prepared
def _sums_by_arm(agent_id: str, subject: str) -> QuerySet[Tally, tuple[Any, ...]]:
    rows = Tally.objects.filter(agent_id=agent_id, subject=subject).values_list("arm")
    return rows.annotate(units=Sum("n"), rewards=Sum("total"))


def arms_of(agent_id: str, subject: str) -> defaultdict[str, Evidence]:
    sums = _sums_by_arm(agent_id, subject)
    return defaultdict(Evidence, {arm: Evidence(int(n), total) for arm, n, total in sums})
