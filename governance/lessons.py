"""Turns learned edits into changesets, rule by rule, so that each stands on its own evidence."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from accounts.actors import Actor
from accounts.agents import policy_for
from governance.approval import changeset_submit, is_stale
from governance.changesets import changeset_draft, changeset_fail, changeset_propose, runs_attach
from governance.corroboration import independent_runs
from governance.holds import has_room, hold_reason
from governance.models import OPEN, Changeset, Lesson, Support
from governance.ops import Op, OpConflict, op_digest, op_texts, rule_id_of
from governance.refusals import Refusals
from governance.revisions import changeset_repropose
from myelinate.core.errors import Conflict
from myelinate.core.ids import wording
from myelinate.core.scan import scan
from skills.evidence import sources_add
from skills.models import RuleSource, Skill
from skills.selectors import document_of, skill_own, skills_of

Fate = Literal[
    "proposed", "already_known", "rejected_before", "read_only", "queue_full", "unusable"
]

MAX_WAITING_PER_SKILL = 25


@dataclass(frozen=True)
class Suggestion:
    """An `add`, `update` or `remove` whose text is already redacted."""

    op: Op
    runs: Mapping[str, bool]
    """By episode id: whether only a user's words show the need."""
    description: str = ""
    """For the skill, should it not exist yet."""
    findings: tuple[str, ...] = ()


def lessons_submit(agent_id: str, suggestions: list[Suggestion], *, actor: Actor) -> list[Fate]:
    """Propose what is new, and add to the support of the rest. The caller holds the lock."""
    policy = policy_for(agent_id)
    needed = policy.auto_approve_min_episodes
    fates: list[Fate] = ["proposed"] * len(suggestions)
    fresh: dict[int, tuple[int, Suggestion, Lesson]] = {}
    joined: set[str] = set()
    refusals = Refusals(agent_id)
    for position, suggestion in enumerate(suggestions):
        fates[position], lesson = _take_in(agent_id, suggestion, refusals)
        if lesson and lesson.changeset and lesson.changeset.status in OPEN:
            runs_attach(lesson.changeset, suggestion.runs.keys())
            joined.add(lesson.changeset.id)
        elif lesson:
            fresh.setdefault(lesson.pk, (position, suggestion, lesson))

    for changeset_id in sorted(joined):
        _reconsider(Changeset.objects.get(pk=changeset_id), actor)
    together: defaultdict[str, list[tuple[int, Suggestion, Lesson]]] = defaultdict(list)
    alone = []
    for member in fresh.values():
        _, suggestion, lesson = member
        is_plain = _is_plain(suggestion, refusals) and has_room(agent_id, suggestion.op["skill"])
        if is_plain and independent_runs(lesson, enough=needed) >= needed:
            together[suggestion.op["skill"]].append(member)
        else:
            alone.append([member])
    size = policy.max_ops_per_changeset - 1  # One op may be needed to create the skill.
    groups = [all_[i : i + size] for all_ in together.values() for i in range(0, len(all_), size)]
    # Those that policy may apply go first, so that the others start from the newest version.
    for number, group in enumerate([*groups, *alone]):
        if number >= len(groups) and _has_full_queue(agent_id, group[0][1].op["skill"]):
            fates[group[0][0]] = "queue_full"  # Its support is kept, for when it next recurs.
            continue
        try:
            _propose(agent_id, [member[1:] for member in group], actor)
        except OpConflict:
            for position, _, _ in group:
                fates[position] = "unusable"
    return fates


def _has_full_queue(agent_id: str, name: str) -> bool:
    waiting = Changeset.objects.filter(
        agent_id=agent_id,
        skill_name=name,
        source=Changeset.Source.REFLECTION,
        status=Changeset.Status.PENDING,
    )
    return waiting.count() >= MAX_WAITING_PER_SKILL


def _is_plain(suggestion: Suggestion, refusals: Refusals) -> bool:
    """Whether it is an addition that would not hold up others in its changeset."""
    op = suggestion.op
    return op["type"] == "add" and not (
        suggestion.findings or scan(*op_texts(op)) or refusals.resembling(op["content"])
    )


def _take_in(
    agent_id: str, suggestion: Suggestion, refusals: Refusals
) -> tuple[Fate, Lesson | None]:
    """The lesson, with its support recorded, if it is to be proposed or already is."""
    op = suggestion.op
    named = {skill.agent_id: skill for skill in skills_of(agent_id).filter(name=op["skill"])}
    own = named.get(agent_id)
    if _is_read_only(own, named.values()) or (not own and _is_twin(agent_id, op["skill"])):
        return "read_only", None
    live = {rule.id: wording(rule.content) for rule in document_of(own).rules} if own else {}
    lesson = Lesson.objects.filter(agent_id=agent_id, digest=op_digest(op)).first()
    earlier = lesson.changeset if lesson else None
    status = earlier.status if earlier else None
    text = wording(op.get("content", ""))
    stated_by = next((rule_id for rule_id, said in live.items() if said == text), None)
    if lesson and status == Changeset.Status.APPLIED and op["type"] == "add":
        stated_by = stated_by or (lesson.rule_id if lesson.rule_id in live else None)
    if own and stated_by:
        if lesson:
            _support_add(lesson, suggestion)
        if RuleSource.objects.filter(skill_id=own.id, rule_id=stated_by).exists():
            sources_add(own.id, stated_by, suggestion.runs)
        return "already_known", None
    # Applied and no longer there: someone took it out again.
    if status in (Changeset.Status.REJECTED, Changeset.Status.APPLIED) or op in refusals:
        return "rejected_before", None
    lesson = lesson or Lesson.objects.create(
        agent_id=agent_id, digest=op_digest(op), rule_id=rule_id_of(op)
    )
    _support_add(lesson, suggestion)
    return "proposed", lesson


def _support_add(lesson: Lesson, suggestion: Suggestion) -> None:
    Support.objects.bulk_create(
        [
            Support(lesson=lesson, episode_id=id, from_feedback=is_word)
            for id, is_word in suggestion.runs.items()
        ],
        update_conflicts=True,
        unique_fields=["lesson", "episode_id"],
        update_fields=["from_feedback"],
    )


def _is_read_only(own: Skill | None, named: Iterable[Skill]) -> bool:
    if own and (own.locked or own.status == Skill.Status.DEPRECATED):
        return True
    return (own is None or own.is_learned) and any(skill.locked for skill in named)


def _is_twin(agent_id: str, name: str) -> bool:
    """Whether a new skill would carry on a disabled one, as `deploys-2` does `deploys`."""
    stem, _, number = name.rpartition("-")
    original = skill_own(agent_id, stem) if number.isdigit() else None
    return original is not None and original.status == Skill.Status.DEPRECATED


def _reconsider(changeset: Changeset, actor: Actor) -> None:
    if changeset.status != Changeset.Status.PENDING:
        return
    skill = skill_own(changeset.agent_id, changeset.skill_name)
    if is_stale(changeset, skill) and not hold_reason(changeset, policy_for(changeset.agent_id)):
        try:
            changeset_repropose(changeset_id=changeset.id, actor=actor)
        except Conflict as conflict:  # It can never apply. If it recurs, it is proposed afresh.
            changeset_fail(changeset, reason=f"stale: {conflict}", actor=actor)
    else:
        changeset_submit(changeset, actor=actor)


def _propose(agent_id: str, group: list[tuple[Suggestion, Lesson]], actor: Actor) -> None:
    first = group[0][0]
    name = first.op["skill"]
    ops: list[Op] = [
        {**s.op, "new_id": lesson.rule_id} if "new_id" in s.op else s.op for s, lesson in group
    ]
    if skill_own(agent_id, name) is None:
        if not first.description:
            raise OpConflict("a new skill needs a description")
        ops.insert(0, Op(type="create_skill", skill=name, description=first.description))
    lessons = [lesson for _, lesson in group]
    changeset = changeset_draft(
        agent_id=agent_id,
        ops=ops,
        source=Changeset.Source.REFLECTION,
        findings=[finding for suggestion, _ in group for finding in suggestion.findings],
        rationale="\n".join(dict.fromkeys(op["reason"] for op in ops if op.get("reason"))),
    )
    support = Support.objects.filter(lesson__in=lessons).order_by("id")
    episode_ids = dict.fromkeys(support.values_list("episode_id", flat=True))
    changeset_propose(changeset, episode_ids=episode_ids.keys(), actor=actor)
    Lesson.objects.filter(pk__in=[lesson.pk for lesson in lessons]).update(changeset=changeset)
    changeset_submit(changeset, actor=actor)
