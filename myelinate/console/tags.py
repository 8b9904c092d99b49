"""Filters and tags for the console's templates."""

import json
import re
from collections import Counter
from datetime import datetime
from typing import Any

from django import template
from django.utils import timezone
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe
from django.utils.timesince import timesince, timeuntil

from myelinate.console.marking import marked, visible
from myelinate.core.scan import is_safety_finding, scan_spans
from skills.models import SkillUse

register = template.Library()
register.filter(marked)

_PLACES = {
    "cs": "governance/changeset",
    "exp": "governance/experiment",
    "skl": "skills/skill",
    "ep": "episodes/episode",
    "agt": "accounts/agent",
    "mem": "memories/memory",
}
_PUBLIC_ID = re.compile(rf"({'|'.join(_PLACES)})_[0-9A-Za-z]+")
_CODE = re.compile(r"(?<!`)`([^`\n]+)`(?!`)")
_ACTOR = re.compile(r"(?<= by )(?:system:\w+|key:key_\w+|user:[\w.@+-]+)")
_EXCERPT_CHARS, _LEAD_CHARS, _SCANNED_CHARS = 200, 30, 2000
_TONES = {
    "good": "applied active promoted success done",
    "warn": "pending medium partial stale expired",
    "bad": "rejected failed failure high deprecated undone revoked retracted",
    "info": "canary running approved queued",
}
_TONE_OF = {word: tone for tone, words in _TONES.items() for word in words.split()}
_LABELS = {"approved": "queued", "deprecated": "disabled"}
_SYSTEM_PARTS = {
    "guard": "the guard",
    "canary": "the canary",
    "reflection": "the learner",
    "cli": "the command line",
}
_OP_WORDS = {
    "add": "adds {} rule{}",
    "update": "edits {} rule{}",
    "remove": "removes {} rule{}",
    "move": "moves {} rule{}",
    "set_description": "changes the description",
    "set_metadata": "changes metadata",
}
_FINDING_WORDS = {
    "secret": "Secret",
    "personal": "Personal data",
    "size": "Over the size limit, in characters",
    "lint:too-long": "A rule is long",
    "lint:too-short": "A rule is very short",
    "lint:incident-log-shape": "A rule tells of one incident instead of what to do",
}


@register.filter
def url_of(public_id: str) -> str:
    """The page of whatever has this id, or "" if it has none."""
    found = _PUBLIC_ID.fullmatch(public_id)
    return f"/admin/{_PLACES[found[1]]}/{public_id}/" if found else ""


@register.simple_tag
def icon(name: str) -> SafeString:
    return format_html('<span class="material-symbols-outlined" aria-hidden="true">{}</span>', name)


@register.filter
def badge(value: str, suffix: str = "") -> SafeString:
    words = f"{_LABELS.get(value, value)} {suffix}".strip().replace("_", " ").capitalize()
    return format_html('<span class="badge {}">{}</span>', _TONE_OF.get(value, ""), words)


@register.filter
def when(moment: datetime | str | None) -> str:
    if not moment:
        return ""
    moment = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
    age = (timezone.now() - moment).total_seconds()
    words = f"{timesince(moment, depth=1)} ago" if age > 0 else f"in {timeuntil(moment, depth=1)}"
    return format_html(
        '<time datetime="{}" title="{}">{}</time>',
        moment.isoformat(),
        f"{moment:%Y-%m-%d %H:%M:%S} UTC",
        "just now" if abs(age) < 60 else words,
    )


@register.filter
def prose(text: str) -> SafeString:
    """Plain text, but for `code` in backticks."""
    return mark_safe(_CODE.sub(r"<code>\1</code>", visible(str(text))))


@register.filter
def percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.0%}"


@register.filter
def chance(probability: float | None) -> str:
    """Never rounded to a certainty."""
    shown = percent(probability)
    return {"100%": "over 99%", "0%": "under 1%"}.get(shown, shown)


@register.filter
def outcome(reward: float | None) -> str:
    if reward is None:
        return "unknown"
    return "success" if reward > 0.5 else "failure" if reward < 0.5 else "partial"


@register.filter
def success(use: SkillUse) -> str:
    """As observed. The API's rate leans to 50%, which would show two passes of two as 75%."""
    return percent(use.reward_total / use.rewarded if use.rewarded else None)


@register.filter
def points(difference: float) -> str:
    return f"{round(difference * 100):+d}".replace("-", "−").replace("+0", "0")


@register.filter
def number(value: float | None) -> str:
    return f"{value or 0:,.0f}"


@register.filter
def as_json(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent)


@register.filter
def agent_name(agent_id: str) -> str:
    return "all agents" if agent_id == "*" else agent_id


@register.filter
def who(actor: str) -> str:
    kind, _, name = actor.partition(":")
    if kind == "key":
        return format_html(
            '<span title="{}">API key {}</span>', actor, name.removeprefix("key_")[:6]
        )
    if kind == "system":
        return _SYSTEM_PARTS.get(name, name)
    return name if kind == "user" else actor


@register.filter
def actors_named(reason: str) -> SafeString:
    """A stored reason, with "by system:guard" and the like in the console's own words."""
    return mark_safe(_ACTOR.sub(lambda actor: who(actor[0]), escape(reason)))


@register.filter
def ops_summary(ops: list[dict[str, Any]]) -> str:
    counts = Counter(op["type"] for op in ops)
    if counts["create_skill"]:
        return f"New skill with {counts['add']} rule{'s' * (counts['add'] != 1)}"
    words = (_OP_WORDS[kind].format(n, "s" * (n > 1)) for kind, n in counts.items())
    return ", ".join(words).capitalize()


@register.filter
def ops_excerpt(ops: list[dict[str, Any]]) -> str:
    texts = (op.get(key) for key in ("content", "description", "reason") for op in ops)
    return next(filter(None, texts), "")[:_EXCERPT_CHARS]


@register.filter
def flagged_excerpt(ops: list[dict[str, Any]]) -> SafeString:
    """From just before the first finding, so that a harmless first rule cannot stand for it."""
    texts = (op.get(key) for op in ops for key in ("content", "description"))
    text = "\n".join(filter(None, texts))[:_SCANNED_CHARS]
    if not (spans := scan_spans(text)):
        return mark_safe("Open it to see what was flagged.")
    first = spans[0][0]
    line_start = text.rfind("\n", 0, first) + 1
    start = max(line_start, first - _LEAD_CHARS)
    return marked("…" * (start > line_start) + text[start : start + _EXCERPT_CHARS])


@register.filter
def safety(findings: list[str]) -> list[str]:
    return [finding for finding in findings if is_safety_finding(finding)]


@register.filter
def lint(findings: list[str]) -> list[str]:
    return [finding for finding in findings if not is_safety_finding(finding)]


@register.filter
def finding_words(finding: str) -> str:
    if finding.startswith("injection:"):  # The rest is a pattern, and the text is highlighted.
        return "Wording that looks like prompt injection"
    for prefix, words in _FINDING_WORDS.items():
        if finding.startswith(prefix):
            detail = re.sub(r"[-_]", " ", finding.removeprefix(prefix).lstrip(":"))
            detail = re.sub(r"(?<=\d)w$", " words", detail)
            return f"{words}: {detail}" if detail else words
    return finding
