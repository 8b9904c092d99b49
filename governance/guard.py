"""Takes back what policy applied with no canary, when live traffic shows that it does harm."""

from collections.abc import Iterable

from accounts.actors import system_actor
from accounts.agents import policy_for
from governance.control import skill_disable, skill_rollback, undone_mark
from governance.tallies import HOLDOUT, arms_of, version_arm
from governance.verdicts import is_harmful
from myelinate.core.policy import Policy
from myelinate.core.stats import Evidence
from skills.models import Skill
from skills.store import skill_save

GUARD = "system:guard"


def skills_guard(skill_ids: Iterable[str]) -> None:
    """Call after crediting them, with the lock of each one's agent."""
    for skill in Skill.objects.filter(pk__in=skill_ids, guarded_since__isnull=False):
        policy = policy_for(skill.agent_id)
        if policy.guard_enabled:
            _check(skill, skill.guarded_since or 0, policy)


def _check(skill: Skill, since: int, policy: Policy) -> None:
    arms = arms_of(skill.agent_id, skill.id)
    current, holdout = arms[version_arm(skill.version)], arms[HOLDOUT]
    actor = system_actor("guard")
    # Versions follow each other in time, so the longer the watch, the more it measures drift.
    is_young = current.n <= policy.canary_max_samples
    # Each earlier version, since a harmful one may be followed by another before it shows.
    for version in range(skill.version - 1, max(since, 1) - 1, -1) if is_young else ():
        if is_harmful(baseline := arms[version_arm(version)], current, policy):
            reason = f"v{skill.version} {_record(current)}, and v{version} {_record(baseline)}"
            skill_rollback(skill_id=skill.id, version=version, reason=reason, actor=actor)
            return
    if since == 0 and is_harmful(holdout, current, policy):
        reason = f"with it the agent {_record(current)}, and without it {_record(holdout)}"
        skill_disable(skill_id=skill.id, disabled=True, reason=reason, actor=actor)
        undone_mark(skill, kept=set(), reason=f"disabled by {GUARD}: {reason}", actor=actor)
        return
    awaits_holdout = since == 0 and policy.holdout_rate and holdout.n < policy.canary_max_samples
    if not is_young and not awaits_holdout:
        skill.guarded_since = None
        skill_save(skill)


def _record(evidence: Evidence) -> str:
    return f"succeeded in {evidence.total / evidence.n:.0%} of {evidence.n:.0f} sessions"
