"""Proposals from curation and evolution, which work on a skill as a whole."""

from collections.abc import Collection, Sequence
from typing import Any

from accounts.actors import system_actor
from governance.approval import changeset_submit, obstacle_to
from governance.changesets import changeset_draft, changeset_fail, changeset_propose
from governance.models import OPEN, Changeset
from governance.ops import Op, op_digest
from governance.refusals import ops_refused
from skills.models import Skill


def has_open_proposal(skill: Skill, source: str) -> bool:
    return Changeset.objects.filter(
        agent_id=skill.agent_id,
        skill_name=skill.name,
        source=source,
        status__in=OPEN,
        base_version=skill.version,
    ).exists()


def upkeep_propose(
    read: Skill, ops: Sequence[Op], *, source: str, episode_ids: Collection[str] = (), **fields: Any
) -> Changeset | None:
    """Propose ops written for the skill as it was `read`. The caller holds the agent's lock.

    Returns None if the skill has moved on or closed to learning, or an op was refused before.
    """
    skill = Skill.objects.get(pk=read.pk)
    if skill.version != read.version or has_open_proposal(skill, source):
        return None
    if not ops_refused(skill.agent_id, skill.name).isdisjoint(map(op_digest, ops)):
        return None
    changeset = changeset_draft(agent_id=skill.agent_id, ops=ops, source=source, **fields)
    if obstacle_to(changeset, skill):
        return None
    actor = system_actor(source)
    outdated = Changeset.objects.filter(
        agent_id=skill.agent_id,
        skill_name=skill.name,
        source=source,
        status=Changeset.Status.PENDING,
    )
    for old in outdated:
        old.superseded_by = changeset.id
        changeset_fail(old, reason=obstacle_to(old, skill), actor=actor)
    changeset_propose(changeset, episode_ids=episode_ids, actor=actor)
    changeset_submit(changeset, actor=actor)
    return changeset
