"""A model words one lesson anew each time. Giving a repeat the first wording lets it count as
support, and keeps the skill from growing."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from accounts.usage import model_ask
from learning.contract import Lesson, Library
from myelinate.core.config import config
from myelinate.core.llm_answers import DATA_ONLY, Shape, as_prompt
from myelinate.core.resemblance import is_rewording, overlap, words_of

_CANDIDATES = 3

SYSTEM = f"""\
You compare rules for an AI agent. Each numbered pair has a `new` rule and an `existing` one. \
{DATA_ONLY}

In `same`, list the pairs where the new rule asks nothing of the agent that the existing one does \
not. Rules that differ in a value, a condition or a direction are not the same.
"""


class Repeats(Shape):
    same: list[int]


def restated(lessons: Sequence[Lesson], library: Library, *, agent_id: str) -> list[Lesson]:
    known: defaultdict[str, list[str]] = defaultdict(list)
    for skill in (*library.skills, *library.read_only, *library.waiting):
        known[skill.name] += [rule.content for rule in skill.rules]
    for refused in library.refused:
        known[refused.skill] += refused.added
    result = list(lessons)
    pairs: list[tuple[int, str]] = []
    for position, lesson in enumerate(lessons):
        if lesson.action != "add":
            continue
        words = words_of(lesson.content)
        alike = sorted((overlap(words, words_of(text)), text) for text in known[lesson.skill])
        near = [text for score, text in alike[::-1] if score >= config().dedup_jaccard]
        if sure := next((text for text in near if is_rewording(lesson.content, text)), None):
            result[position] = replace(lesson, content=sure)
        else:
            pairs += [(position, text) for text in near[:_CANDIDATES]]
            known[lesson.skill].append(lesson.content)
    for position, text in _same(pairs, lessons, agent_id)[::-1] if pairs else ():
        result[position] = replace(lessons[position], content=text)
    return result


def _same(
    pairs: list[tuple[int, str]], lessons: Sequence[Lesson], agent_id: str
) -> list[tuple[int, str]]:
    shown = [
        {"pair": number, "new": lessons[position].content, "existing": text}
        for number, (position, text) in enumerate(pairs, 1)
    ]
    answer = model_ask(
        purpose="dedup",
        agent_id=agent_id,
        system=SYSTEM,
        prompt=as_prompt(pairs=shown),
        schema=Repeats,
    )
    return [pair for number, pair in enumerate(pairs, 1) if number in answer.same]
