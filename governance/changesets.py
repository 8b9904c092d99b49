"""Creating, locking and closing a changeset. Callers hold the lock of its agent."""

import json
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from django.utils import timezone

from accounts.actors import Actor
from accounts.agents import agent_lock, policy_for
from accounts.audit import audit_record
from accounts.events import event_emit
from accounts.tenancy import find, require_agent
from governance.models import Changeset, ChangesetRun
from governance.ops import Op, op_texts, ops_apply
from governance.proposal import proposal_of
from governance.risk import risk_of
from myelinate.core import metrics
from myelinate.core.config import Event
from myelinate.core.fields import SHARED_AGENT
from myelinate.core.ids import digest
from myelinate.core.masking import masked
from myelinate.core.policy import Policy
from myelinate.core.scan import is_safety_finding, lint, scan
from skills.document import Document
from skills.models import Skill
from skills.prompt import SkillPrompt
from skills.selectors import document_of, skill_own


def changeset_draft(
    *, agent_id: str, ops: Sequence[Op], source: str, findings: Iterable[str] = (), **fields: Any
) -> Changeset:
    """An unsaved changeset on the skill's current version. Raises OpConflict.

    `findings` are those that the text had before it was redacted.
    """
    name = ops[0]["skill"]
    skill = skill_own(agent_id, name)
    before = document_of(skill) if skill else None
    after = ops_apply(before, ops)
    found = sorted({*findings, *_findings(ops, before, after, policy_for(agent_id))})
    changeset = Changeset(
        agent_id=agent_id,
        source=source,
        risk=risk_of(ops),
        skill_name=name,
        skill_id=skill.id if skill else "",
        base_version=skill.version if skill else 0,
        result_digest=_digest(after),
        findings=found,
        is_flagged=any(map(is_safety_finding, found)),
        ops=list(ops),
        **fields,
    )
    changeset.rationale = masked(changeset.rationale)
    if changeset.is_learned and shadowed_skill(changeset, skill):
        changeset.risk = Changeset.Risk.HIGH
    return changeset


def _digest(document: Document) -> str:
    content = document.to_json()
    for rule in content["rules"]:
        del rule["id"]  # Each proposal draws its own.
    return digest(json.dumps(content))


def _findings(
    ops: Sequence[Op], before: Document | None, after: Document, policy: Policy
) -> list[str]:
    found = scan(*{text for op in ops for text in op_texts(op)})
    for op in ops:
        if "content" in op:
            found += lint(op["content"], max_words=policy.max_bullet_words)
    size = SkillPrompt(after).size
    # Whoever approved a large skill need not be asked again when it shrinks.
    if size > policy.max_skill_chars and (before is None or size > SkillPrompt(before).size):
        found.append(f"size:{size}>{policy.max_skill_chars}")
    return found


def shadowed_skill(changeset: Changeset, own: Skill | None) -> Skill | None:
    """The tenant-wide skill that this one hides, unless a person's own skill already hides it."""
    if changeset.agent_id == SHARED_AGENT or (own and not own.is_learned):
        return None
    return skill_own(SHARED_AGENT, changeset.skill_name)


def changeset_propose(
    changeset: Changeset, *, episode_ids: Collection[str] = (), actor: Actor
) -> None:
    changeset.save()
    runs_attach(changeset, episode_ids)
    metrics.changesets.labels(changeset.source, changeset.status).inc()
    audit_record(
        "changeset.proposed",
        changeset.id,
        actor,
        risk=changeset.risk,
        source=changeset.source,
        ops=len(changeset.ops),
        findings=changeset.findings,
    )


def runs_attach(changeset: Changeset, episode_ids: Collection[str]) -> None:
    ChangesetRun.objects.insert(
        [ChangesetRun(changeset=changeset, episode_id=id) for id in episode_ids],
        if_absent=True,
    )


def changeset_lock(changeset_id: str) -> Changeset:
    """Lock its agent, then read it. Raises NotFound or Forbidden."""
    agent_id = find(Changeset.objects.only("agent_id"), changeset_id).agent_id
    require_agent(agent_id)
    agent_lock(agent_id)
    return find(Changeset.objects, changeset_id)


def changeset_move(changeset: Changeset, status: str) -> None:
    changeset.status, changeset.updated_at = status, timezone.now()
    changeset.save()
    metrics.changesets.labels(changeset.source, status).inc()


def changeset_reject(changeset: Changeset, *, reason: str, actor: Actor) -> None:
    changeset.reason = reason
    changeset_move(changeset, Changeset.Status.REJECTED)
    audit_record("changeset.rejected", changeset.id, actor, reason=reason)


def changeset_fail(changeset: Changeset, *, reason: str, actor: Actor) -> None:
    changeset.reason = reason
    changeset_move(changeset, Changeset.Status.FAILED)
    audit_record("changeset.failed", changeset.id, actor, reason=reason)
    changeset_announce("changeset.failed", changeset)


def changeset_announce(event: Event, changeset: Changeset) -> None:
    event_emit(event, changeset.id, lambda: proposal_of(changeset))
