"""Warm starts from files: a folder of SKILL.md, or runs as JSON lines."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from accounts.actors import Actor
from episodes.inputs import NewEpisode, NewFeedback
from episodes.record import episodes_record, feedback_give
from governance.authoring import MAX_MARKDOWN_CHARS, skill_import
from myelinate.core.config import config
from myelinate.core.errors import BadField, Refusal
from myelinate.core.ids import digest
from myelinate.core.json_input import json_read
from skills.skillmd import BrokenSkillFile, skillmd_parse

NOT_UTF8 = "it is not UTF-8 text: save it as UTF-8"

_BATCH = 100
_OUTCOMES = {1: "success", 0.5: "partial", 0: "failure"}


@dataclass
class Report:
    counts: Counter[str] = field(default_factory=Counter)
    skipped: list[tuple[str, str]] = field(default_factory=list)
    """Where, and why."""


def skill_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return sorted(file for file in path.rglob("*") if file.name.lower() == "skill.md")


def skills_load(files: Iterable[Path], *, agent_id: str, actor: Actor) -> Report:
    report, names = Report(), dict[str, Path]()
    for file in files:
        try:
            with file.open(encoding="utf-8-sig") as text:
                markdown = text.read(MAX_MARKDOWN_CHARS + 1)
            if len(markdown) > MAX_MARKDOWN_CHARS:
                raise Refusal(f"it is longer than {MAX_MARKDOWN_CHARS} characters")
            first = names.setdefault(skillmd_parse(markdown).name, file)
            if first != file:
                raise Refusal(f"it has the same name as {first}")
            changeset = skill_import(agent_id=agent_id, markdown=markdown, actor=actor)
        except UnicodeDecodeError:
            report.skipped.append((str(file), NOT_UTF8))
        except (OSError, BrokenSkillFile, Refusal) as error:
            report.skipped.append((str(file), str(error)))
        else:
            report.counts[changeset.status if changeset else "unchanged"] += 1
    return report


def runs_load(lines: Iterable[str], *, agent_id: str | None, actor: Actor) -> Report:
    """A line with no idempotency key gets one from its text, so a second import adds nothing."""
    report = Report()
    parsed = _parsed(lines, agent_id, report)
    while batch := list(islice(parsed, _BATCH)):
        ids = episodes_record([run for run, _ in batch], actor=actor).episode_ids
        for episode_id, (_, feedback) in zip(ids, batch, strict=True):
            if feedback:
                feedback_give(feedback.model_copy(update={"episode_id": episode_id}), actor=actor)
        report.counts["runs"] += len(batch)
    return report


def _parsed(
    lines: Iterable[str], agent_id: str | None, report: Report
) -> Iterator[tuple[NewEpisode, NewFeedback | None]]:
    repeats: Counter[str] = Counter()
    for number, line in enumerate(map(str.strip, lines), 1):
        if not line:
            continue
        try:
            if len(line.encode()) > config().max_request_bytes:
                raise Refusal(f"it is larger than {config().max_request_bytes} bytes")
            run, feedback = _run(json_read(line), agent_id)
        except ValidationError as error:
            problem = error.errors()[0]
            field = ".".join(map(str, problem["loc"]))
            report.skipped.append((f"line {number}", f"{field}: {problem['msg']}"))
        except (BadField, Refusal) as error:
            report.skipped.append((f"line {number}", str(error)))
        else:
            mark = digest(run.model_dump_json())
            repeats[mark] += 1
            run.idempotency_key = run.idempotency_key or f"import:{mark}:{repeats[mark]}"
            yield run, feedback


def _run(data: Any, agent_id: str | None) -> tuple[NewEpisode, NewFeedback | None]:
    """An episode as the API takes it, or a line of an export, with its `reward`."""
    if not isinstance(data, dict):
        raise Refusal("each line must be one JSON object")
    if data.get("retracted"):
        raise Refusal("the run was retracted")
    run = NewEpisode.model_validate(
        data | {"occurred_at": data.get("occurred_at") or data.get("created_at")}
    )
    if not (run.task or run.messages or run.tool_calls):
        raise Refusal("it has no `task`, `messages` or `tool_calls`")
    if agent_id:
        run.scope = run.scope.model_copy(update={"agent_id": agent_id})
    score = data.get("feedback_score")
    has_signal = run.verification or run.outcome != "unknown" or score is not None
    if not has_signal and data.get("reward_strength") != "judged":
        score = data.get("reward")
    if score is None:
        return run, None
    feedback = NewFeedback(episode_id="", score=score, source="import")
    if not has_signal and feedback.score in _OUTCOMES:
        return NewEpisode.model_validate(dict(run) | {"outcome": _OUTCOMES[feedback.score]}), None
    return run, feedback
