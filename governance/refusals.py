"""Edits that were turned down, so that they do not return, under any name or phrase."""

import re
from functools import cache, partial

from django.db.models import Q

from governance.models import Changeset
from governance.ops import Op, op_digest
from myelinate.core.ids import wording
from skills.models import Skill

REFUSED = Q(status=Changeset.Status.REJECTED) | ~Q(undone_by="")

_CHANGESETS_READ = 500
_LEAST_OVERLAP = 0.7


def ops_refused(agent_id: str, skill_name: str) -> set[str]:
    """The digests of the ops that were rejected or undone, whoever proposed them."""
    refused = Changeset.objects.filter(REFUSED, agent_id=agent_id, skill_name=skill_name)
    return {op_digest(op) for ops in refused.values_list("ops", flat=True) for op in ops}


class Refusals:
    """What one agent's reviewers, canaries and guard rejected, undid or disabled."""

    def __init__(self, agent_id: str) -> None:
        self._ops_in = cache(partial(ops_refused, agent_id))
        disabled = Skill.objects.filter(agent_id=agent_id, status=Skill.Status.DEPRECATED)
        self._disabled_names = disabled.order_by("name").values_list("name", flat=True)
        refused = Changeset.objects.filter(
            REFUSED | Q(status=Changeset.Status.APPLIED, skill_id__in=disabled.values("id")),
            agent_id=agent_id,
            source=Changeset.Source.REFLECTION,
        )
        latest = refused.order_by("-updated_at").values_list("id", "ops")[:_CHANGESETS_READ]
        self._rules: dict[str, tuple[str, set[str]]] = {
            wording(op["content"]): (id, _words(op["content"]))
            for id, ops in latest
            for op in ops
            if op["type"] == "add"
        }

    def __contains__(self, op: Op) -> bool:
        """Whether this edit was refused in its own skill or, for a new rule, in any."""
        if op["type"] == "add" and wording(op["content"]) in self._rules:
            return True
        return op_digest(op) in self._ops_in(op["skill"])

    def resembling(self, text: str) -> str:
        """The id of a refused changeset with a rule in nearly these words, or nothing."""
        words = _words(text)
        for changeset_id, theirs in self._rules.values():
            if len(words & theirs) > _LEAST_OVERLAP * len(words | theirs):
                return changeset_id
        return ""

    def disabled_namesake(self, name: str) -> str:
        """A disabled skill whose name has all the words of this one, or the other way round."""
        words = _words(name)
        namesakes = (n for n in self._disabled_names if words <= _words(n) or _words(n) <= words)
        return next(namesakes, "")


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", wording(text)))
