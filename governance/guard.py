"""Takes back what policy applied with no canary, when live traffic shows that it does harm."""

from collections import defaultdict
from collections.abc import Collection

from accounts.actors import system_actor
from accounts.agents import policy_for
from governance.control import skill_disable, skill_rollback, undone_mark
from governance.lineage import lineage_of, origins_of, sources_of
from governance.tallies import HOLDOUT, arms_of, version_arm
from governance.verdicts import Ruling, guard_ruling
from myelinate.core.policy import Policy
from myelinate.core.stats import Evidence
from skills.models import Skill
from skills.selectors import skills_with_ids
from skills.store import skill_save

GUARD = "system:guard"
_NO_SKILL = 0


def skills_guard(skill_ids: Collection[str], *, fresh: int = 1) -> None:
    """Call after crediting `fresh` runs to them, with the lock of each one's agent."""
    for skill in skills_with_ids(skill_ids):
        if skill.guarded_since is None:
            continue
        policy = policy_for(skill.agent_id)
        if policy.guard_enabled:
            _check(skill, policy, fresh)


def _check(skill: Skill, policy: Policy, fresh: int) -> None:
    stages = _stages(skill)
    ruling = guard_ruling([*stages.values()], policy, is_new=_NO_SKILL in stages, fresh=fresh)
    if ruling.action == "release":
        skill.guarded_since = None
        skill_save(skill)
    elif ruling.action == "undo" and (version := [*stages][ruling.stage]) != _NO_SKILL:
        _roll_back(skill, version, ruling)
    elif ruling.action == "undo":
        _disable(skill, ruling)


def _stages(skill: Skill) -> dict[int, Evidence]:
    """The evidence for each version from the last trusted one on, with its restored copies'."""
    arms, origins = arms_of(skill.agent_id, skill.id), origins_of(sources_of(skill))
    evidence = defaultdict(Evidence, {_NO_SKILL: arms[HOLDOUT]})
    for version, origin in origins.items():
        evidence[origin] = evidence[origin].plus(arms[version_arm(version)])
    trusted = origins[skill.guarded_since] if skill.guarded_since else _NO_SKILL
    versions = [_NO_SKILL, *lineage_of(skill.version, origins)]
    return {version: evidence[version] for version in versions if version >= trusted}


def _roll_back(skill: Skill, version: int, ruling: Ruling) -> None:
    reason = f"v{version} {_record(ruling.baseline)}, and what followed {_record(ruling.since)}"
    actor = system_actor("guard")
    restored = skill_rollback(skill_id=skill.id, version=version, reason=reason, actor=actor)
    if ruling.stage:  # The version that it went back to is still unproven itself.
        restored.guarded_since = skill.guarded_since
        skill_save(restored)


def _disable(skill: Skill, ruling: Ruling) -> None:
    reason = f"with it the agent {_record(ruling.since)}, and without it {_record(ruling.baseline)}"
    actor = system_actor("guard")
    skill_disable(skill_id=skill.id, disabled=True, reason=reason, actor=actor)
    undone_mark(skill, kept=(), reason=f"disabled by {GUARD}: {reason}", actor=actor)


def _record(evidence: Evidence) -> str:
    return f"succeeded in {evidence.total / evidence.n:.0%} of {evidence.n:.0f} sessions"
