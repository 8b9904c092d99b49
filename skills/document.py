"""A skill's content as plain, immutable data."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from myelinate.core.ids import new_rule_id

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
    """The headings that an imported rule stood under, outermost first."""
    levels: tuple[int, ...] = ()
    """The level of each of those headings."""
    marker: str | None = None
    """An imported rule's list marker (`-`, `2.`), or "" for any other block."""
    lead: tuple[str, ...] = ()
    """Lines above it that `headings` does not imply: dividers, empty and repeated headings."""

    @property
    def imported(self) -> bool:
        """False for a rule that stands under its section's name, as authored rules do."""
        return self.marker is not None or bool(self.headings)

    def to_json(self) -> dict[str, Any]:
        data: dict[str, Any] = {"id": self.id, "section": self.section, "content": self.content}
        data |= _filled(self, "issue", "keywords", "headings", "levels", "lead")
        if self.marker is not None:
            data["marker"] = self.marker
        return data

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Rule":
        return cls(**frozen(data))


@dataclass(frozen=True, slots=True)
class Document:
    name: str
    description: str
    rules: tuple[Rule, ...] = ()
    tags: tuple[str, ...] = ()
    front_matter: str = ""
    """An imported file's own YAML, with the values of the fields above left blank."""
    trailer: tuple[str, ...] = ()
    """Headings and dividers below the last rule."""
    from_markdown: bool = field(default=False, compare=False)
    """Markdown holds no issues or keywords, so their absence is not an edit. Never stored."""

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "description": self.description,
            "rules": [rule.to_json() for rule in self.rules],
            **_filled(self, "tags", "front_matter", "trailer"),
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Document":
        return cls(**frozen({**data, "rules": [Rule.from_json(rule) for rule in data["rules"]]}))

    def injected_texts(self) -> list[str]:
        """Every text that can reach a prompt or `skill_view`. A heading is listed once."""
        texts = [self.name, self.description, *self.tags, self.front_matter]
        seen: set[str] = set()
        for rule in self.rules:
            texts += [*rule.lead, *(heading for heading in rule.headings if heading not in seen)]
            texts += [rule.content, rule.issue, *rule.keywords]
            seen.update(rule.headings)
        return [text for text in (*texts, *self.trailer) if text]


def section_rank(rule: Rule) -> int:
    return SECTIONS.index(rule.section)


def tail_start(rules: tuple[Rule, ...] | list[Rule]) -> int:
    """Where the authored and learned rules start, below the last imported one."""
    return next((end for end in range(len(rules), 0, -1) if rules[end - 1].imported), 0)


def unused_rule_id(taken: Container[str]) -> str:
    # Ids have 32 bits, so a skill with thousands of rules does draw the same one twice.
    while (rule_id := new_rule_id()) in taken:
        pass
    return rule_id


def frozen(data: Mapping[str, Any]) -> dict[str, Any]:
    """JSON values as field values."""
    return {key: tuple(value) if isinstance(value, list) else value for key, value in data.items()}


def _filled(source: object, *names: str) -> dict[str, Any]:
    return {
        name: list(value) if isinstance(value, tuple) else value
        for name in names
        if (value := getattr(source, name))
    }
