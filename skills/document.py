"""A skill's content as plain, immutable data."""

from dataclasses import dataclass
from typing import Literal, get_args

Section = Literal["steps", "pitfalls", "heuristics", "verification", "snippets", "notes"]
SECTIONS: tuple[Section, ...] = get_args(Section)


@dataclass(frozen=True, slots=True)
class Rule:
    id: str
    section: Section
    content: str
    issue: str = ""
    keywords: tuple[str, ...] = ()
    headings: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Document:
    name: str
    description: str
    rules: tuple[Rule, ...] = ()
    tags: tuple[str, ...] = ()
