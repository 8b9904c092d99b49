"""What the learner is told that the agent knows."""

from collections import defaultdict
from collections.abc import Sequence

from django.db.models import QuerySet

from governance.models import OPEN, Changeset
from governance.ops import Op
from governance.refusals import REFUSED
from learning.contract import Library, Refused
from myelinate.core.fields import SHARED_AGENT
from skills.document import Document, Rule
from skills.models import Skill
from skills.selectors import documents_of, precedence, skills_of

REFUSED_SHOWN = 8
_EDITS_SHOWN = 18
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
                notes = op.get("issue", ""), tuple(op.get("keywords", ()))
                rules[op["skill"]].append(Rule(op["new_id"], op["section"], op["content"], *notes))
    return tuple(Document(name, descriptions[name], tuple(own)) for name, own in rules.items())


def refused_in(changesets: QuerySet[Changeset], limit: int) -> tuple[Refused, ...]:
    """The latest of them that a person, a canary or the guard turned down."""
    return tuple(
        Refused(
            skill=changeset.skill_name,
            edits=edits_worded(changeset.ops),
            reason=changeset.reason[:1000],
            added=tuple(op["content"] for op in changeset.ops if op["type"] == "add"),
        )
        for changeset in changesets.filter(REFUSED).order_by("-updated_at")[:limit]
    )


def edits_worded(ops: Sequence[Op]) -> tuple[str, ...]:
    return tuple(
        f"{op['type']} {op.get('bullet_id', '')}".strip()
        + f": {op.get('content') or op.get('description') or ''}"[:400]
        for op in ops[:_EDITS_SHOWN]
    )
