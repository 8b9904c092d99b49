"""What the learner is told that the agent knows."""

from collections import defaultdict
from dataclasses import replace

from django.db.models import Q, QuerySet

from governance.models import OPEN, Changeset
from learning.contract import Library, Refused
from myelinate.core.fields import SHARED_AGENT
from skills.document import Document, Rule
from skills.models import Skill
from skills.selectors import documents_of, precedence, skills_of

REFUSED_SHOWN = 8
_WAITING_READ = 500


def library_of(agent_id: str) -> Library:
    by_name = {skill.name: skill for skill in sorted(skills_of(agent_id), key=precedence)}
    editable: list[Document] = []
    read_only: list[Document] = []
    for skill, document in documents_of(by_name.values()):
        is_closed = skill.locked or skill.status == Skill.Status.DEPRECATED
        (read_only if is_closed or skill.agent_id == SHARED_AGENT else editable).append(document)
    descriptions = {name: skill.description for name, skill in by_name.items()}
    return Library(
        skills=tuple(editable),
        read_only=tuple(read_only),
        waiting=_waiting(agent_id, descriptions),
        refused=refused_in(Changeset.objects.filter(agent_id=agent_id), REFUSED_SHOWN),
    )


def _waiting(agent_id: str, descriptions: dict[str, str]) -> tuple[Document, ...]:
    proposed = Changeset.objects.filter(
        agent_id=agent_id, status__in=OPEN, source=Changeset.Source.REFLECTION
    )
    rules = defaultdict(list)
    for ops in proposed.order_by("-created_at").values_list("ops", flat=True)[:_WAITING_READ]:
        for op in ops:
            if op["type"] == "create_skill":
                descriptions.setdefault(op["skill"], op["description"])
            elif op["type"] == "add":
                rule = Rule(op["new_id"], op["section"], op["content"], op.get("issue", ""))
                rules[op["skill"]].append(replace(rule, keywords=tuple(op.get("keywords", ()))))
    return tuple(Document(name, descriptions[name], tuple(own)) for name, own in rules.items())


def refused_in(changesets: QuerySet[Changeset], limit: int) -> tuple[Refused, ...]:
    """The latest of them that a person, a canary or the guard turned down."""
    refused = changesets.filter(Q(status=Changeset.Status.REJECTED) | ~Q(undone_by=""))
    return tuple(
        Refused(
            skill=changeset.skill_name,
            edits=tuple(
                f"{op['type']} {op.get('bullet_id', '')}".strip()
                + f": {op.get('content') or op.get('description') or ''}"[:400]
                for op in changeset.ops[:20]
            ),
            reason=changeset.reason[:1000],
        )
        for changeset in refused.order_by("-updated_at")[:limit]
    )
