"""Warm starts from files: a folder of SKILL.md, or runs as JSON lines."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from django.utils import timezone
from pydantic import Field, ValidationError

from accounts.actors import Actor
from episodes.inputs import NewEpisode, NewFeedback
from episodes.models import Episode
from episodes.record import episodes_record, feedback_give
from governance.authoring import MAX_MARKDOWN_CHARS, skill_import
from myelinate.core.config import config
from myelinate.core.errors import BadField, Refusal
from myelinate.core.fields import AgentId, CallerId, Input, Moment, Scope
from myelinate.core.ids import digest
from myelinate.core.json_input import json_read
from skills.skillmd import BrokenSkillFile, skillmd_parse

NOT_UTF8 = "it is not UTF-8 text: save it as UTF-8"

_BATCH = 100
_OUTCOMES = {1: Episode.Outcome.SUCCESS, 0.5: Episode.Outcome.PARTIAL, 0: Episode.Outcome.FAILURE}
_Score = Annotated[float, Field(ge=0, le=1)]


@dataclass
class Report:
    counts: Counter[str] = field(default_factory=Counter)
    skipped: list[tuple[str, str]] = field(default_factory=list)
    """Where, and why."""
    held: list[tuple[str, str]] = field(default_factory=list)
    """The files that wait for a reviewer, and why."""
    ignored: dict[str, None] = field(default_factory=dict)
    """The names of the fields that were not stored, in the order met."""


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
            if changeset and changeset.status == changeset.Status.PENDING:
                report.held.append((str(file), changeset.hold_reason))
    return report


class _Line(NamedTuple):
    run: NewEpisode
    feedback: NewFeedback | None
    exported_id: str


class _Extras(Input):
    """What a line may say besides what an episode does."""

    episode_id: Any = None
    agent_id: AgentId | None = None
    user_id: CallerId = ""
    reward: _Score | None = None
    reward_strength: str = ""
    feedback_score: _Score | None = None
    created_at: Moment | None = None
    retracted: bool = False


_KNOWN_FIELDS = {*NewEpisode.model_fields, *_Extras.model_fields, "served", "holdout"}


def runs_load(lines: Iterable[str], *, agent_id: str | None, actor: Actor) -> Report:
    """A line with no idempotency key gets one from its text, so a second import adds nothing."""
    report = Report(Counter(runs=0))
    parsed = _parsed(lines, agent_id, report)
    while batch := list(islice(parsed, _BATCH)):
        added = _store(batch, actor)
        report.counts["runs"] += added
        if added < len(batch):
            report.counts["already_stored"] += len(batch) - added
    if not (report.counts.total() or report.skipped):
        raise Refusal("the file holds no runs")
    return report


def _store(batch: list[_Line], actor: Actor) -> int:
    """How many of them were new."""
    exported = Episode.objects.filter(pk__in=[line.exported_id for line in batch])
    own = set(exported.values_list("id", "agent_id"))
    batch = [line for line in batch if (line.exported_id, line.run.scope.agent_id) not in own]
    started = timezone.now()
    ids = episodes_record([line.run for line in batch], actor=actor).episode_ids
    stored = Episode.objects.filter(pk__in=ids)
    # Not only the new ones: an earlier import may have been stopped just here.
    unscored = set(stored.filter(feedback_score=None).values_list("id", flat=True))
    for id, line in zip(ids, batch, strict=True):
        if line.feedback and id in unscored:
            feedback_give(line.feedback.model_copy(update={"episode_id": id}), actor=actor)
    return stored.filter(created_at__gte=started).count()


def _parsed(lines: Iterable[str], agent_id: str | None, report: Report) -> Iterator[_Line]:
    repeats: Counter[str] = Counter()
    for number, text in enumerate(map(str.strip, lines), 1):
        if not text:
            continue
        if text.startswith("[") and not (repeats or report.skipped):
            raise Refusal("the file is a JSON array: put one run on each line, with jq -c '.[]'")
        try:
            if len(text.encode()) > config().max_request_bytes:
                raise Refusal(f"it is larger than {config().max_request_bytes} bytes")
            data = json_read(text)
            line = _line(data, agent_id)
        except ValidationError as error:
            problem = error.errors()[0]
            report.skipped.append((f"line {number}", _located(problem["loc"], problem["msg"])))
        except BadField as error:
            place = error.loc[1:] if error.kind != "json_invalid" else ()
            report.skipped.append((f"line {number}", _located(place, str(error))))
        except Refusal as error:
            report.skipped.append((f"line {number}", str(error)))
        else:
            report.ignored |= dict.fromkeys(name for name in data if name not in _KNOWN_FIELDS)
            mark = digest(line.run.model_dump_json(), repr(line.feedback and line.feedback.score))
            repeats[mark] += 1
            line.run.idempotency_key = line.run.idempotency_key or f"import:{mark}:{repeats[mark]}"
            yield line


def _located(place: Sequence[str | int], problem: str) -> str:
    return f"{'.'.join(map(str, place))}: {problem}" if place else problem


def _line(data: Any, agent_id: str | None) -> _Line:
    """An episode as the API takes it, or a line of an export, with its `reward`."""
    if not isinstance(data, dict):
        raise Refusal("each line must be one JSON object")
    run, extras = NewEpisode.model_validate(data), _Extras.model_validate(data)
    if extras.retracted:
        raise Refusal("the run was retracted")
    if not (run.task or run.messages or run.tool_calls):
        raise Refusal("it has no `task`, `messages` or `tool_calls`")
    run.occurred_at = run.occurred_at or extras.created_at
    # A run that lost its user would be out of erasure's reach.
    owner = {"agent_id": extras.agent_id, "user_id": extras.user_id}
    owner |= run.scope.model_dump(exclude_defaults=True)
    run.scope = Scope.model_validate(owner | ({"agent_id": agent_id} if agent_id else {}))
    score = extras.feedback_score
    has_signal = run.verification or run.outcome != "unknown" or score is not None
    if not has_signal and extras.reward_strength != "judged":
        score = extras.reward
        if score in _OUTCOMES:
            run.outcome, score = _OUTCOMES[score], None
    feedback = None if score is None else NewFeedback(episode_id="", score=score, source="import")
    return _Line(run, feedback, str(extras.episode_id))
