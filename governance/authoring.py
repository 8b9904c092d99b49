"""Skills that people write or import. They are scanned, and never rewritten."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from accounts.actors import Actor
from accounts.agents import agent_lock
from accounts.prepared import prepared
from accounts.tenancy import require_agent
from governance.approval import changeset_submit
from governance.changesets import changeset_draft, changeset_propose
from governance.models import OPEN, Changeset
from governance.ops import BadBullet, OpConflict, document_authored, ops_between
from myelinate.core.errors import BadField, Conflict
from skills.document import Document
from skills.selectors import document_of, skill_own
from skills.skillmd import BrokenSkillFile, IncompleteSkillFile, skillmd_parse

MAX_DESCRIPTION_CHARS = 1024
MAX_MARKDOWN_CHARS = 200_000


def skill_author(
    *,
    agent_id: str,
    name: str,
    description: str,
    bullets: Sequence[Mapping[str, Any]] | None = None,
    body: str | None = None,
    tags: Sequence[str] | None = None,
    actor: Actor,
) -> Changeset | None:
    """Propose the skill as given. Returns None if it is so already. Raises BadField."""

    def wanted(current: Document | None) -> Document:
        is_unchanged = current and current.description == description.strip()
        if len(description) > MAX_DESCRIPTION_CHARS and not is_unchanged:
            message = f"String should have at most {MAX_DESCRIPTION_CHARS} characters"
            raise BadField(("body", "description"), message, "string_too_long")
        try:
            return document_authored(
                current, name=name, description=description, bullets=bullets, body=body, tags=tags
            )
        except BadBullet as error:
            place = ("body", "bullets", error.index, "content")
            raise BadField(place, error.message, error.kind) from None
        except BrokenSkillFile as error:
            raise BadField(("body", "body"), str(error)) from None

    return _propose(agent_id, name, wanted, source=Changeset.Source.API, actor=actor)


def skill_import(*, agent_id: str, markdown: str, actor: Actor) -> Changeset | None:
    """Propose the skill in a SKILL.md. Raises BadField, or Conflict when it has no name."""
    if len(markdown) > MAX_MARKDOWN_CHARS:
        message = f"String should have at most {MAX_MARKDOWN_CHARS} characters"
        raise BadField(("body", "markdown"), message, "string_too_long")
    try:
        document = skillmd_parse(markdown)
    except IncompleteSkillFile as error:
        raise Conflict(str(error)) from None
    except BrokenSkillFile as error:
        raise BadField(("body", "markdown"), str(error)) from None
    source = Changeset.Source.IMPORT
    return _propose(agent_id, document.name, lambda _: document, source=source, actor=actor)


@prepared
def _twins(agent_id: str, name: str, source: str, base: int, result: str) -> QuerySet[Changeset]:
    alike = Changeset.objects.filter(agent_id=agent_id, skill_name=name, source=source)
    return alike.filter(status__in=OPEN, base_version=base, result_digest=result)


@transaction.atomic
def _propose(
    agent_id: str,
    name: str,
    wanted: Callable[[Document | None], Document],
    *,
    source: str,
    actor: Actor,
) -> Changeset | None:
    require_agent(agent_id)
    agent_lock(agent_id)
    skill = skill_own(agent_id, name)
    current = document_of(skill) if skill else None
    if not (ops := ops_between(current, wanted(current))):
        return None
    try:
        changeset = changeset_draft(agent_id=agent_id, ops=ops, source=source, authors=[actor.name])
    except OpConflict as conflict:
        raise BadField(("body",), str(conflict)) from None
    if twins := _twins(agent_id, name, source, changeset.base_version, changeset.result_digest):
        return twins[0]
    changeset_propose(changeset, actor=actor)
    changeset_submit(changeset, actor=actor)
    return changeset
