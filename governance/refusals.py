"""Learned rules that were turned down, so that they do not return under another name or phrase."""

import re

from django.db.models import Q

from governance.models import Changeset
from myelinate.core.ids import wording
from skills.models import Skill

_CHANGESETS_READ = 500
_LEAST_OVERLAP = 0.7


class Refusals:
    """What one agent's reviewers, canaries and guard rejected, undid or disabled."""

    def __init__(self, agent_id: str) -> None:
        disabled = Skill.objects.filter(agent_id=agent_id, status=Skill.Status.DEPRECATED)
        refused = Changeset.objects.filter(
            Q(status=Changeset.Status.REJECTED)
            | ~Q(undone_by="")
            | Q(status=Changeset.Status.APPLIED, skill_id__in=disabled.values("id")),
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

    def __contains__(self, text: str) -> bool:
        return wording(text) in self._rules

    def resembling(self, text: str) -> str:
        """The id of a refused changeset with a rule in nearly these words, or nothing."""
        words = _words(text)
        for changeset_id, theirs in self._rules.values():
            if len(words & theirs) > _LEAST_OVERLAP * len(words | theirs):
                return changeset_id
        return ""


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", wording(text)))
