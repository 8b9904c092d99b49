"""Runs and skills for a prompt, within a budget."""

from collections.abc import Mapping, Sequence
from typing import Any

from learning.contract import Refused, Run
from skills.document import Document

_STEP_CHARS = 1500
_REPORT_CHARS = 3000
_RULE_CHARS = 600


def labelled(runs: Sequence[Run]) -> dict[str, Run]:
    """Short labels are cheaper than ids, and harder to get wrong."""
    return {f"run-{number}": run for number, run in enumerate(runs, 1)}


def refused_shown(refused: Sequence[Refused]) -> list[dict[str, Any]]:
    return [{"skill": each.skill, "edits": each.edits, "reason": each.reason} for each in refused]


def shortened(text: str, limit: int) -> str:
    """Both ends, since an error is as often at the end of an output as at its start."""
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]} […] {text[-(limit // 2) :]}"


def run_shown(run: Run, *, max_chars: int) -> dict[str, Any]:
    """How the run ended is always shown. The transcript gets what room is left."""
    facts = {
        "task": shortened(run.task, _REPORT_CHARS),
        "verifier": shortened(run.verifier_details, _REPORT_CHARS),
        "error": shortened(run.error, _REPORT_CHARS),
        "user_corrections": [shortened(text, _STEP_CHARS) for text in run.corrections[-3:]],
        "user_comments": [shortened(text, _STEP_CHARS) for text in run.comments[-3:]],
    }
    facts = {name: value for name, value in facts.items() if value}
    return facts | {"transcript": _fitted(_steps(run), max_chars - len(str(facts)))}


def _steps(run: Run) -> list[dict[str, str]]:
    steps = []
    for message in run.messages:
        if message["text"]:
            steps.append({"role": message["role"], "text": message["text"]})
        if not run.tool_calls:
            steps += message["calls"]
    return [
        {name: shortened(text, _STEP_CHARS) for name, text in step.items() if text}
        for step in [*steps, *run.tool_calls]
    ]


def _fitted(steps: list[dict[str, str]], room: int) -> list[Any]:
    """Failed calls and the steps before them first, then the ending, then the start."""
    failed = [n for n, step in enumerate(steps) if _has_failed(step)]
    last = len(steps) - 1
    by_need = [last, *failed[:1], *reversed(failed), *(n - 1 for n in reversed(failed) if n)]
    by_need += sorted(range(len(steps)), key=lambda n: min(2 * n, last - n))
    kept = set()
    for position in dict.fromkeys(by_need) if steps else ():
        size = sum(len(name) + len(text) + 10 for name, text in steps[position].items())
        if size <= room:
            kept.add(position)
            room -= size
    shown: list[Any] = []
    for position, step in enumerate(steps):
        if position in kept:
            shown.append(step)
        elif position - 1 in kept or not position:
            shown.append("[steps left out]")
    return shown


def _has_failed(step: Mapping[str, str]) -> bool:
    start = step.get("result", "")[:200].lower()
    return "error" in step or any(word in start for word in ("error", "traceback", "failed"))


def skill_shown(skill: Document, *, max_chars: int, first: Sequence[str] = ()) -> dict[str, Any]:
    """The rules that fit, in order. Those in `first`, then the newest, have the first claim."""
    wanted, kept = set(first), set()
    newest_first = skill.rules[::-1]
    for rule in sorted(newest_first, key=lambda rule: rule.id not in wanted):
        max_chars -= min(len(rule.content), _RULE_CHARS) + 50
        if max_chars >= 0:
            kept.add(rule.id)
    return {
        "name": skill.name,
        "description": shortened(skill.description, _RULE_CHARS),
        "rules": [
            {"id": rule.id, "section": rule.section, "text": shortened(rule.content, _RULE_CHARS)}
            for rule in skill.rules
            if rule.id in kept
        ],
    }
