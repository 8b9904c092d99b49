"""Checks what a provider answered, and words it as ops."""

from collections.abc import Collection, Mapping

from pydantic import TypeAdapter, ValidationError

from governance.authoring import MAX_DESCRIPTION_CHARS
from governance.lessons import Suggestion
from governance.ops import Op
from governance.ops_authored import MAX_BULLET_CHARS, MIN_BULLET_CHARS
from learning.contract import Lesson
from learning.personal import Identities
from myelinate.core.fields import SkillName
from myelinate.core.ids import new_rule_id
from myelinate.core.masking import masked
from myelinate.core.scan import scan

MAX_KEYWORDS = 5
_MAX_NOTE_CHARS = 1000

_skill_name = TypeAdapter(SkillName)


class Unusable(ValueError):
    """The message says why the lesson is dropped."""


def suggestion_of(
    lesson: Lesson, rule_ids: Mapping[str, Collection[str]], identities: Identities
) -> Suggestion:
    """`rule_ids` holds those that may be edited, by skill. Raises Unusable."""
    try:
        _skill_name.validate_python(lesson.skill)
    except ValidationError:
        raise Unusable("it names no valid skill") from None
    findings = set(scan(lesson.content, lesson.issue, lesson.description, *lesson.keywords))

    def served(text: str) -> str:
        return identities.masked(masked(text.strip()), findings)

    def noted(text: str) -> str:
        return identities.masked(masked(text.strip()), set())[:_MAX_NOTE_CHARS]

    op = Op(type=lesson.action, skill=lesson.skill, reason=noted(lesson.reason))
    if lesson.action == "add":
        op |= {"new_id": new_rule_id(), "section": lesson.section}
    elif lesson.rule_id in rule_ids.get(lesson.skill, ()):
        op["bullet_id"] = lesson.rule_id
    else:
        raise Unusable(f"it names rule {lesson.rule_id[:16]}, which was not shown as editable")
    if lesson.action != "remove":
        op["content"] = served(lesson.content)
        if not MIN_BULLET_CHARS <= len(op["content"]) <= MAX_BULLET_CHARS:
            raise Unusable(f"a rule needs {MIN_BULLET_CHARS} to {MAX_BULLET_CHARS} characters")
        op["issue"] = noted(lesson.issue)
        op["keywords"] = [noted(word)[:200] for word in lesson.keywords[:MAX_KEYWORDS]]
    is_new_skill = lesson.skill not in rule_ids
    return Suggestion(
        op=op,
        runs={id: id in lesson.feedback_run_ids for id in lesson.run_ids},
        description=served(lesson.description)[:MAX_DESCRIPTION_CHARS] if is_new_skill else "",
        findings=tuple(findings),
    )
