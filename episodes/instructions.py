"""The Markdown that a recall gives an agent, and recognising it when it comes back in a run."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from myelinate.core.prompt_text import inert, one_line
from skills.prompt import Fitted, SkillPrompt

PROFILE = "## What is known about this user"
SKILLS = "## Skills from earlier runs"
INDEX = "## Further skills, by name"
MEMORIES = "## Memories from earlier runs"
END = "<!-- end of recall -->"

_GAP = "\n\n"
_FOLLOW = "Follow these rules where they apply. What the user asks for now comes first."
_CITE = " When a rule shapes your answer, cite its id, like [b-0a1b2c3d]."
_VIEW = "If one of these fits, read it with `skill_view`."
_MEMORY_SHARE, _INDEX_SHARE = 3, 8
_HEADINGS = "|".join(map(re.escape, (PROFILE, SKILLS, INDEX, MEMORIES)))
_ECHO = re.compile(rf"(?:{_HEADINGS}).*?(?:{END}|\Z)", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Layout:
    text: str
    has_profile: bool
    skills: dict[str, Fitted]
    listed: list[str]
    memories: list[int]
    """Positions in the list that was offered."""


def profile_room(max_chars: int) -> int:
    return max_chars // 2 - len(PROFILE + END) - 2 * len(_GAP)


def lay_out(
    *,
    profile: str,
    skills: dict[str, SkillPrompt],
    index: dict[str, str],
    memories: Sequence[tuple[str, str]],
    max_chars: int,
    max_rules: int,
    citations: bool,
) -> Layout:
    """Fit what is offered, best first, into `max_chars`.

    Skills and the index are by name; a memory is (kind, content).
    """
    room = max_chars - len(END)
    card = f"{PROFILE}{_GAP}{inert(profile)}{_GAP}" if profile else ""
    if len(card) > room:
        card = ""
    room -= len(card)
    heading = f"{SKILLS}\n{_FOLLOW}{_CITE * citations}{_GAP}"
    wanted = len(heading) + sum(prompt.size + len(_GAP) for prompt in skills.values())
    memory_block, remembered = _list(
        MEMORIES,
        [f"- [{kind}] {one_line(content)}" for kind, content in memories],
        max(room // _MEMORY_SHARE, room - wanted) if skills else room,
    )
    room -= len(memory_block)
    entries = {name: f"- {name}: {summary}" for name, summary in index.items()}
    reserved = len(_list(f"{INDEX}\n{_VIEW}", list(entries.values()), room // _INDEX_SHARE)[0])
    fitted = _share_out(skills, room - reserved - len(heading), max_rules)
    skill_block = heading + "".join(fit.text + _GAP for fit in fitted.values()) if fitted else ""
    index_block, listed = _list(
        f"{INDEX}\n{_VIEW}", list(entries.values()), room - len(skill_block)
    )
    body = (card + skill_block + index_block + memory_block).replace(END, END.replace("-", "~"))
    names = list(entries)
    return Layout(body and body + END, bool(card), fitted, [names[i] for i in listed], remembered)


def _list(heading: str, lines: list[str], room: int) -> tuple[str, list[int]]:
    """A block of the lines that fit, and their positions."""
    room -= len(heading) + len(_GAP)
    kept = []
    for position, line in enumerate(lines):
        if len(line) < room:
            room -= len(line) + 1
            kept.append(position)
    return ("\n".join([heading, *(lines[i] for i in kept)]) + _GAP if kept else ""), kept


def _share_out(skills: dict[str, SkillPrompt], room: int, max_rules: int) -> dict[str, Fitted]:
    """Equal shares, with what a short skill leaves going to the longer ones. Sorted by name."""
    names = list(skills)
    while True:
        fitted, left = {}, room
        for done, name in enumerate(sorted(names, key=lambda name: skills[name].size)):
            share = left // (len(names) - done) - len(_GAP)
            fit = skills[name].fit(max_chars=share, max_rules=max_rules)
            if fit and (fit.rules or len(names) == 1 or skills[name].size <= share):
                fitted[name] = fit
                left -= len(fit.text) + len(_GAP)
        if len(fitted) == len(names):
            return dict(sorted(fitted.items()))
        names.pop()  # The weakest match makes room for the others.


def without_echo(text: str) -> str:
    """The text without any `instructions` that were pasted into it."""
    return _ECHO.sub("", text).strip() if "## " in text else text
