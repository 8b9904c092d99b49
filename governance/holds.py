"""Whether policy approves a changeset, and if not, why."""

from governance.corroboration import independent_runs
from governance.models import Changeset, Lesson
from governance.refusals import Refusals
from myelinate.core.config import config
from myelinate.core.policy import Policy
from skills.selectors import document_of, skill_own

RUNS_NEEDED = "independent runs needed"


def hold_reason(changeset: Changeset, policy: Policy) -> str:
    """Why a person must decide. Empty when none has to."""
    if changeset.is_flagged:
        if all(each.startswith(("size:", "lint:")) for each in changeset.findings):
            return "the skill is larger than policy's max_skill_chars"
        return "the safety scan flagged it"
    if changeset.is_authored:
        return "" if policy.allow_self_approval else "policy asks for a second person's approval"
    if changeset.authors:
        return "a person edited it"
    if not changeset.is_learned:
        return "it takes back what withdrawn runs taught"
    reason = _policy_reason(changeset, policy)
    if reason or changeset.source != Changeset.Source.REFLECTION:
        return reason
    return _support_reason(changeset, policy) or _refusal_reason(changeset)


def has_room(agent_id: str, skill_name: str) -> bool:
    """Whether a learned rule can be added without crowding out an earlier one."""
    skill = skill_own(agent_id, skill_name)
    added = [rule for rule in document_of(skill).rules if not rule.imported] if skill else []
    return len(added) < config().max_bullets_per_skill_injected


def _policy_reason(changeset: Changeset, policy: Policy) -> str:
    if policy.governance_mode == "propose_only":
        return "policy only proposes, and approves nothing"
    allowed = {"low": policy.auto_approve_low_risk, "medium": policy.auto_approve_medium_risk}
    if changeset.risk not in allowed:
        return "a high-risk change always needs a person"
    if not allowed[changeset.risk]:
        return f"policy sends {changeset.risk}-risk changes to review"
    floor = policy.auto_approve_min_eval_score
    if changeset.eval_score is not None and changeset.eval_score < floor:
        return f"its score of {changeset.eval_score:.2f} is below {floor:.2f}"
    return ""


def _support_reason(changeset: Changeset, policy: Policy) -> str:
    adds = any(op["type"] == "add" for op in changeset.ops)
    if adds and not has_room(changeset.agent_id, changeset.skill_name):
        return "the skill already has as many rules as a recall serves"
    needed = policy.auto_approve_min_episodes
    lessons = Lesson.objects.filter(changeset=changeset)
    found = min((independent_runs(lesson, enough=needed) for lesson in lessons), default=0)
    return f"it has {found} of the {needed} {RUNS_NEEDED}" if found < needed else ""


def _refusal_reason(changeset: Changeset) -> str:
    refusals = Refusals(changeset.agent_id)
    for op in changeset.ops:
        if op["type"] == "add" and (earlier := refusals.resembling(op["content"])):
            return f"it resembles {earlier}, which was turned down"
        if op["type"] == "create_skill" and (name := refusals.disabled_namesake(op["skill"])):
            return f"it may take the place of {name}, which is disabled"
    return ""
