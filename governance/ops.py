"""The edits that a changeset holds, as JSON-ready dicts: found, applied and carried forward."""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, Literal, Required, TypedDict, cast

from governance.ops_authored import BadBullet, document_authored
from governance.ops_matching import longest_rising, rules_matched
from myelinate.core.ids import digest, wording
from skills.document import Document, Rule, Section, frozen, section_rank, tail_start
from skills.skillmd_blocks import tidy
from skills.skillmd_outline import rewritten, settled

__all__ = [
    "BadBullet",
    "Op",
    "OpConflict",
    "document_authored",
    "op_digest",
    "op_texts",
    "ops_apply",
    "ops_between",
    "ops_rebase",
]

OpType = Literal[
    "create_skill", "set_description", "set_metadata", "add", "update", "move", "remove"
]


class Op(TypedDict, total=False):
    type: Required[OpType]
    skill: Required[str]
    reason: str
    description: str
    new_id: str
    bullet_id: str
    merged_into: str
    section: Section
    content: str
    issue: str
    keywords: list[str]
    after: str | None
    """The rule to follow; None is the top. Without it an add ends its section, and a move stays."""
    headings: list[str]
    levels: list[int]
    marker: str
    lead: list[str]
    tags: list[str]
    front_matter: str
    trailer: list[str]


class OpConflict(Exception):
    """The ops do not fit this version of the skill. The message says why."""


_PLACE = ("section", "headings", "levels", "marker", "lead")
_METADATA = ("tags", "front_matter", "trailer")
_TEXTS = ("skill", "description", "headings", "lead", "content", "issue", "keywords", *_METADATA)


def op_texts(op: Op) -> list[str]:
    """Every text that the op can bring into a prompt or `skill_view`."""
    values = _picked(op, _TEXTS).values()
    texts = (text for value in values for text in ([value] if isinstance(value, str) else value))
    return [text for text in texts if text]


def rule_id_of(op: Op) -> str:
    """The rule that the op adds or changes, if any."""
    return op.get("new_id") or op.get("bullet_id", "")


def op_digest(op: Op) -> str:
    """The same for ops that make the same edit, whatever their reasons and new ids."""
    text = op.get("content") or op.get("description") or ""
    return digest(op["skill"], op["type"], op.get("bullet_id", ""), wording(text))


def ops_between(current: Document | None, wanted: Document) -> list[Op]:
    """The ops that turn `current` into `wanted`. A matched rule keeps its id."""
    name = wanted.name
    ops: list[Op] = []
    if current is None:
        ops.append(Op(type="create_skill", skill=name, description=wanted.description))
        current = Document(name, wanted.description)
    if current.description != wanted.description:
        ops.append(Op(type="set_description", skill=name, description=wanted.description))
    if changed := [key for key in _METADATA if getattr(current, key) != getattr(wanted, key)]:
        ops.append(_op("set_metadata", name, **{key: getattr(wanted, key) for key in changed}))
    return [*ops, *_rule_ops(current, wanted)]


def _rule_ops(current: Document, wanted: Document) -> Iterator[Op]:
    name = wanted.name
    matches = rules_matched(current.rules, wanted.rules)
    kept = set(matches)
    for index, old in enumerate(current.rules):
        if index not in kept:
            yield Op(type="remove", skill=name, bullet_id=old.id, reason="not in the new version")

    unmoved = longest_rising([match for match in matches if match is not None])
    appended = _appended(wanted.rules, matches)
    previous = None
    for index, (rule, match) in enumerate(zip(wanted.rules, matches, strict=True)):
        place = _picked(rule.to_json(), _PLACE)
        if match is None:
            add = _op("add", name, **place, **_wording(rule), new_id=rule.id)
            if index not in appended:
                add["after"], previous = previous, rule.id
            yield add
            continue
        old = current.rules[match]
        if wanted.from_markdown:
            rule = replace(rule, issue=old.issue, keywords=old.keywords)
        if _wording(rule) != _wording(old):
            yield _op("update", name, bullet_id=old.id, **_wording(rule))
            old = rewritten(name, old, rule.content)
        if match not in unmoved:
            yield _op("move", name, bullet_id=old.id, after=previous, **place)
        elif place != _picked(old.to_json(), _PLACE):
            yield _op("move", name, bullet_id=old.id, **place)
        previous = old.id


def _appended(rules: tuple[Rule, ...], matches: list[int | None]) -> set[int]:
    """The new rules that end their section. They need no position, so they rebase freely."""
    start = tail_start(rules)
    if list(rules[start:]) != sorted(rules[start:], key=section_rank):
        return set()
    last_kept = {rules[i].section: i for i in range(start, len(rules)) if matches[i] is not None}
    return {i for i in range(start, len(rules)) if i > last_kept.get(rules[i].section, -1)}


def ops_apply(current: Document | None, ops: Sequence[Op]) -> Document:
    """The skill after the ops. Raises OpConflict."""
    if current is None:
        if not ops or ops[0]["type"] != "create_skill":
            raise OpConflict("the skill does not exist")
        current, ops = Document(ops[0]["skill"], ops[0]["description"]), ops[1:]
    draft = _Draft(current)
    for op in ops:
        if op["skill"] != current.name:
            raise OpConflict(f"an op for {op['skill']} cannot change {current.name}")
        draft.apply(op)
    return draft.finished()


class _Draft:
    """A skill under edit. The order is a ring of ids through None, so each op is constant time."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.rules = {rule.id: rule for rule in document.rules}
        ids: list[str | None] = [None, *self.rules, None]
        self.following = dict(pairwise(ids))
        self.preceding = dict(pairwise(reversed(ids)))

    def apply(self, op: Op) -> None:
        match op["type"]:
            case "create_skill":
                raise OpConflict("the skill already exists")
            case "set_description":
                self.document = replace(self.document, description=op["description"])
            case "set_metadata":
                self.document = replace(self.document, **frozen(_picked(op, _METADATA)))
            case "add":
                if op["new_id"] in self.rules:
                    raise OpConflict(f"rule {op['new_id']} already exists")
                fields = frozen(_picked(op, (*_PLACE, "issue", "keywords")))
                self._put(Rule(id=op["new_id"], content=_content(op), **fields), op)
            case "update":
                rule = rewritten(self.document.name, self._rule(op["bullet_id"]), _content(op))
                self._put(replace(rule, **frozen(_picked(op, ("issue", "keywords")))), op)
            case "move":
                old = self._rule(op["bullet_id"])
                if "section" in op:
                    bare = Rule(old.id, old.section, old.content, old.issue, old.keywords)
                    old = replace(bare, **frozen(_picked(op, _PLACE)))
                self._put(old, op)
            case "remove":
                self._unlink(self._rule(op["bullet_id"]).id)
                del self.rules[op["bullet_id"]]
                if op.get("merged_into"):
                    self._rule(op["merged_into"])
            case unknown:
                raise OpConflict(f"{unknown!r} is not a type of op")

    def finished(self) -> Document:
        ordered = []
        rule_id = None
        while (rule_id := self.following[rule_id]) is not None:
            ordered.append(self.rules[rule_id])
        # Rules with no position join their section below the last imported rule.
        loose = [rule for rule in self.rules.values() if rule.id not in self.following]
        split = tail_start(ordered)
        tail = heapq.merge(ordered[split:], sorted(loose, key=section_rank), key=section_rank)
        rules = settled(self.document.name, [*ordered[:split], *tail])
        return replace(self.document, rules=rules, from_markdown=False)

    def _rule(self, rule_id: str) -> Rule:
        if rule_id not in self.rules:
            raise OpConflict(f"rule {rule_id} does not exist")
        return self.rules[rule_id]

    def _put(self, rule: Rule, op: Op) -> None:
        self.rules[rule.id] = rule
        if "after" not in op:
            return
        self._unlink(rule.id)
        above = op["after"]
        if above not in self.following:
            raise OpConflict(f"rule {rule.id} cannot follow {above}, which is not there")
        below = self.following[above]
        self.following |= {above: rule.id, rule.id: below}
        self.preceding |= {below: rule.id, rule.id: above}

    def _unlink(self, rule_id: str) -> None:
        if rule_id in self.following:
            above, below = self.preceding.pop(rule_id), self.following.pop(rule_id)
            self.following[above], self.preceding[below] = below, above


def ops_rebase(base: Document | None, current: Document | None, ops: Sequence[Op]) -> list[Op]:
    """Ops written for `base`, as ops for `current`: [] if it has them all. Raises OpConflict."""
    if current is None:
        if base is not None:
            raise OpConflict("the skill no longer exists")
        return list(ops)
    base = base or Document(current.name, current.description)
    changes = _changes(base, current)
    base_ids = {rule.id for rule in base.rules}
    gained: dict[str, list[str]] = defaultdict(list)
    for rule in reversed(current.rules):
        if rule.id not in base_ids or changes.get(rule.id) == "edited":
            gained[rule.content].append(rule.id)

    rebased: list[Op] = []
    twins: dict[str, str] = {}
    for op in ops:
        if op["type"] == "create_skill":
            continue
        if op["type"] == "add" and (same := gained.get(_content(op))):
            twins[op["new_id"]] = same.pop()
            continue
        for key, value in frozen(_picked(op, ("description", *_METADATA))).items():
            if getattr(current, key) not in (getattr(base, key), value):
                raise OpConflict(f"the skill's {key.replace('_', ' ')} changed in the meantime")
        references = _picked(op, ("bullet_id", "merged_into", "after"))
        for key, rule_id in references.items():
            change = changes.get(rule_id)
            if change and (key, change) != ("after", "edited"):
                raise OpConflict(f"rule {rule_id} was {change} in the meantime")
        rebased.append(cast(Op, {**op, **{k: twins.get(v, v) for k, v in references.items()}}))
    ops_apply(current, rebased)
    return rebased


def _changes(base: Document, current: Document) -> dict[str, str]:
    """What happened to each rule of `base` that is no longer as it was."""
    verbs = {"update": "edited", "move": "moved"}
    ops = _rule_ops(base, replace(current, from_markdown=False))
    changes = {op["bullet_id"]: verbs[op["type"]] for op in ops if op["type"] in verbs}
    removed = {rule.id for rule in base.rules} - {rule.id for rule in current.rules}
    return changes | dict.fromkeys(removed, "removed")


def _content(op: Op) -> str:
    if not (content := tidy(op["content"])):
        raise OpConflict("a rule cannot be blank")
    return content


def _wording(rule: Rule) -> dict[str, Any]:
    return {"content": rule.content, "issue": rule.issue, "keywords": rule.keywords}


def _op(kind: OpType, skill: str, **fields: Any) -> Op:
    values = {k: list(value) if isinstance(value, tuple) else value for k, value in fields.items()}
    return cast(Op, {"type": kind, "skill": skill, **values})


def _picked(data: Op | dict[str, Any], keys: Sequence[str]) -> dict[str, Any]:
    return {key: value for key, value in data.items() if key in keys}
