"""The document that an author asks for with a list of bullets or a Markdown body."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from governance.ops_matching import is_edit, rules_matched
from skills.document import Document, Rule, frozen, section_rank, tail_start, unused_rule_id
from skills.skillmd import BrokenSkillFile, body_parse
from skills.skillmd_blocks import blocks, list_item, tidy
from skills.skillmd_outline import rewritten, settled

MIN_BULLET_CHARS, MAX_BULLET_CHARS = 3, 2000


class BadBullet(ValueError):
    def __init__(self, index: int, message: str, kind: str = "value_error") -> None:
        super().__init__(message)
        self.index, self.message, self.kind = index, message, kind


def document_authored(
    current: Document | None,
    *,
    name: str,
    description: str,
    bullets: Sequence[Mapping[str, Any]] | None,
    body: str | None,
    tags: Sequence[str] | None,
) -> Document:
    """Whatever is None, and any key that a bullet leaves out, stays as it is in `current`.

    Raises BadBullet, or BrokenSkillFile for the body.
    """
    document = replace(current or Document(name, ""), description=description.strip())
    if tags is not None:
        document = replace(document, tags=tuple(tags))
    if body is not None and not bullets:
        parsed = body_parse(body, name=name)
        return replace(document, rules=parsed.rules, trailer=parsed.trailer, from_markdown=True)
    if bullets is None:
        return document
    return replace(document, rules=_rules(name, document.rules, bullets), from_markdown=False)


def _rules(
    name: str, current: tuple[Rule, ...], bullets: Sequence[Mapping[str, Any]]
) -> tuple[Rule, ...]:
    # Serializers trim text, and an imported block can start with its indentation.
    trimmed = [replace(rule, content=rule.content.strip()) for rule in current]
    sent = [Rule("", b.get("section") or "steps", tidy(b["content"]).strip()) for b in bullets]
    matches = rules_matched(trimmed, sent)
    kept = {match for match in matches if match is not None}
    split = tail_start(current)
    last_in_file = max((i for i, m in enumerate(matches) if m is not None and m < split), default=0)
    taken = {rule.id for rule in current}

    in_file: list[Rule] = []
    below: list[Rule] = []
    cursor = -1
    for index, (bullet, match) in enumerate(zip(bullets, matches, strict=True)):
        if match is not None:
            cursor, rule = match, current[match]
            stays = match < split
            if (bullet.get("section") or rule.section) != rule.section:
                rule = Rule(rule.id, bullet["section"], rule.content, rule.issue, rule.keywords)
                stays = False
        else:
            _check(index, sent[index].content)
            rule = replace(sent[index], id=unused_rule_id(taken))
            taken.add(rule.id)
            following = cursor + 1
            if following < split and following not in kept and is_edit(current[following], rule):
                cursor = following
                rule = _in_place_of(name, current[following], rule)
            elif in_file and index < last_in_file:
                rule = _in_place_of(name, replace(in_file[-1], lead=()), rule)
            stays = rule.imported
        notes = {key: bullet[key] for key in ("issue", "keywords") if bullet.get(key) is not None}
        (in_file if stays else below).append(replace(rule, **frozen(notes)))

    if (*in_file, *below) == current:
        return current
    return settled(name, [*in_file, *sorted(below, key=section_rank)])


def _check(index: int, content: str) -> None:
    if not MIN_BULLET_CHARS <= len(content) <= MAX_BULLET_CHARS:
        limits = f"{MIN_BULLET_CHARS} to {MAX_BULLET_CHARS}"
        message = f"a rule needs {limits} characters, and this has {len(content)}"
        is_short = len(content) < MIN_BULLET_CHARS
        raise BadBullet(index, message, "string_too_short" if is_short else "string_too_long")
    try:
        list(blocks(list_item("-", content, own_line=True)))
    except BrokenSkillFile as error:
        raise BadBullet(index, "the rule is nested too deeply to be exported") from error


def _in_place_of(name: str, model: Rule, rule: Rule) -> Rule:
    """The new rule under the model's headings, unless that would change its section."""
    moved = replace(rewritten(name, model, rule.content), id=rule.id, issue="", keywords=())
    return moved if moved.section == rule.section else rule
