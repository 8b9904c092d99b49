"""Runs as a learner may see them: with nothing in them that we told the agent ourselves."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from episodes.credit import signal_of
from episodes.instructions import without_echo
from episodes.models import Contribution, Episode
from episodes.selectors import feedback_of
from episodes.transcript import calls_of, content_text, turns_of
from governance.tallies import HOLDOUT
from learning.contract import Run

_CITATION = re.compile(r"\[(b-[0-9a-f]{8})]")
_OUR_TOOLS = ("recall", "skill_view")


def runs_of(episodes: Sequence[Episode], *, is_new: bool, transcripts: bool) -> list[Run]:
    feedback = feedback_of(episodes)
    return [
        Run(
            id=episode.id,
            task=episode.task,
            reward=episode.reward or 0.0,
            is_new=is_new,
            rests_on_feedback=signal_of(episode)[1] == "feedback" and not episode.error,
            verifier_details=without_echo((episode.verification or {}).get("details") or ""),
            error=without_echo(episode.error),
            corrections=_said([each.correction for each in feedback[episode.id]]),
            comments=_said([each.comment for each in feedback[episode.id]]),
            messages=_messages(episode) if transcripts else (),
            tool_calls=(tuple(map(_call, calls_of((), episode.tool_calls))) if transcripts else ()),
            served={
                entry["name"]: tuple(entry["rules"].split())
                for entry in episode.served
                if entry["arm"] != HOLDOUT
            },
            cited=_cited(episode) if transcripts else (),
        )
        for episode in episodes
    ]


def unchanged(read: Sequence[Episode], *, signals: bool) -> bool:
    """Whether none was erased, purged or retracted since, nor with `signals` given a new one."""
    rows = Episode.objects.filter(pk__in=[episode.id for episode in read])
    now = dict(rows.exclude(learning=Episode.Learning.RETRACTED).values_list("id", "signals"))
    return all(old.id in now and (not signals or now[old.id] == old.signals) for old in read)


def contributions_note(episodes: Iterable[Episode]) -> None:
    Contribution.objects.insert(
        [
            Contribution(episode_id=each.id, user_id=each.user_id)
            for each in episodes
            if each.user_id
        ],
        if_absent=True,
    )


def _cited(episode: Episode) -> tuple[str, ...]:
    served = {rule_id for entry in episode.served for rule_id in entry["rules"].split()}
    replies = (m.get("content") for m in episode.messages if m["role"] == "assistant")
    marks = (
        mark for reply in replies for mark in _CITATION.findall(without_echo(content_text(reply)))
    )
    return tuple(sorted(served.intersection(marks)))


def _said(texts: list[str]) -> tuple[str, ...]:
    return tuple(filter(None, map(without_echo, texts)))


def _messages(episode: Episode) -> tuple[dict[str, Any], ...]:
    return tuple(
        {"role": message["role"], "text": text, "calls": [_call(call) for call in calls]}
        for message, calls in turns_of(episode.messages)
        if (text := without_echo(content_text(message.get("content")))) or calls
    )


def _call(call: dict[str, Any]) -> dict[str, Any]:
    # MCP clients put the server's name before the tool's.
    is_ours = call["name"].replace(".", "__").rpartition("__")[2] in _OUR_TOOLS
    cleaned = {name: text and without_echo(text) for name, text in call.items()}
    return cleaned | {"result": None} if is_ours else cleaned
