"""Takes in an export: merges its spans into their traces, and records one episode for each."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from django.db import IntegrityError, transaction
from django.db.models import QuerySet

from accounts.actors import Actor
from accounts.agents import agents_lock
from accounts.prepared import prepared
from accounts.tenancy import require_agent
from episodes.inputs import NewEpisode
from episodes.models import Episode
from episodes.record import episode_draft, ids_by_key
from episodes.traces.closing import quiet_time
from episodes.traces.models import Trace
from episodes.traces.report import Report
from episodes.traces.revision import Version, versions_save
from episodes.traces.runs import agent_of, run_of
from episodes.traces.spans import Span
from episodes.traces.summary import Summary, fact, merged, summary_of
from myelinate.core.config import config
from myelinate.core.errors import Forbidden, Refusal

_TRACES_PER_TRANSACTION = 250
_ATTEMPTS = 20


class Contended(Refusal):
    status = 503  # An exporter sends it again, which does no harm.


class _Overtaken(Exception):
    """A trace was written by somebody else after this export read it."""


@dataclass
class _Arrival:
    summary: Summary
    span_count: int


@dataclass
class _Change:
    trace: Trace
    version: Version | None


def spans_ingest(spans: Sequence[Span], *, agent_id: str, actor: Actor) -> Report:
    """`agent_id` is the one that the request names, if any.

    Raises Forbidden when every span is for an agent that the credential may not act for.
    """
    report = Report()
    by_trace = defaultdict(list)
    for span in spans:
        if span.trace_id and span.id:
            by_trace[span.trace_id].append(span)
        else:
            report.note("a span needs a trace id of 16 bytes and a span id of 8", rejected=1)
    agent_ids = None if actor.agent_ids is None else list(actor.agent_ids)
    remaining = iter(by_trace.items())
    while chunk := list(islice(remaining, _TRACES_PER_TRANSACTION)):
        arrivals = {}
        for trace_id, own in chunk:
            try:
                summary = summary_of(own, agent_id=agent_id, agent_ids=agent_ids, report=report)
                arrivals[trace_id] = _Arrival(summary, len(own))
            except Refusal as refusal:
                report.note(str(refusal), rejected=len(own))
        report.add(_store(arrivals, actor))
    if spans and report.forbidden == len(spans):
        raise Forbidden(report.message)
    return report


def _store(arrivals: Mapping[str, _Arrival], actor: Actor) -> Report:
    """Agents are locked before any other row, and which agents is known only once the traces have
    been read. So they are read with no lock, and read again if one has changed meanwhile."""
    for _ in range(_ATTEMPTS):
        with suppress(_Overtaken):
            return _attempt(arrivals, actor)
    raise Contended("other exports keep changing these traces; send this one again")


@prepared
def _stored(trace_ids: Collection[str]) -> QuerySet[Trace]:
    return Trace.objects.filter(trace_id__in=trace_ids)


def _attempt(arrivals: Mapping[str, _Arrival], actor: Actor) -> Report:
    report = Report()
    known = {trace.trace_id: trace for trace in _stored(arrivals)}
    changes, episode_ids = [], {}
    for trace_id, arrival in arrivals.items():
        old = known.get(trace_id)
        try:
            if change := _change(trace_id, old, arrival.summary, actor, report):
                changes.append(change)
            episode_ids[trace_id] = old.episode_id if old else None
        except Forbidden as refusal:
            report.note(str(refusal), rejected=arrival.span_count)
            report.forbidden += arrival.span_count
    if changes:
        episode_ids |= _save(changes, known)
    report.episode_ids = [id for id in episode_ids.values() if id]
    return report


def _change(
    trace_id: str, old: Trace | None, new: Summary, actor: Actor, report: Report
) -> _Change | None:
    """What is to be written, if anything. Raises Forbidden."""
    if old is None and not (new["facts"].keys() - {"entry"} or new["tools"] or new["skills"]):
        return None  # Most of what a collector forwards has nothing to do with an agent.
    if old and old.episode_id:
        require_agent(old.episode_agent_id)
    summary = merged(old.summary if old else None, new, report)
    if old and old.episode_id and summary == old.summary:
        return None
    trace = Trace(trace_id=trace_id, summary=summary, user_id=fact(summary, "user_id") or "")
    if old:
        trace.episode_id, trace.episode_agent_id = old.episode_id, old.episode_agent_id
        trace.pk, trace.open_until, trace.revision = old.pk, old.open_until, old.revision + 1
    run = run_of(trace_id, summary)
    agent_id, allowed = agent_of(summary), summary["agent_ids"]
    if allowed is not None and agent_id not in allowed:
        # A name may be a sub-agent's, and `default` a guess, until the outermost span arrives.
        if fact(summary, "agent_id") or (run and summary["is_whole"]):
            raise Forbidden(
                f"a key that sent this trace may not act for agent {agent_id}: "
                "name one of its own in X-Agent-Id or myelinate.agent_id"
            )
        run = None
    if run is None:
        return _Change(trace, None)
    is_open = not summary["is_whole"] and bool(trace.open_until or not trace.episode_id)
    trace.open_until = trace.updated_at + quiet_time(summary) if is_open else None
    return _Change(trace, Version(run, _draft(run, actor), trace.episode_id, is_open))


def _draft(run: NewEpisode, actor: Actor) -> Episode:
    """A summary is redacted already, and each export would go through all of it again."""
    if config().capture_mode != "full":
        return episode_draft(run, actor)
    episode = episode_draft(run.model_copy(update={"messages": [], "tool_calls": []}), actor)
    episode.messages, episode.tool_calls = run.messages, [dict(call) for call in run.tool_calls]
    return episode


@transaction.atomic
def _save(changes: Sequence[_Change], known: Mapping[str, Trace]) -> dict[str, str]:
    """Returns episode ids by trace id."""
    traces = sorted((change.trace for change in changes), key=lambda trace: trace.trace_id)
    drafts = {c.trace.trace_id: c.version for c in changes if c.version}
    agents = agents_lock(
        [version.episode.agent_id for version in drafts.values()]
        + [trace.episode_agent_id for trace in traces if trace.episode_id]
    )
    _require_unchanged([trace.trace_id for trace in traces], known)
    episode_ids = _recorded_otherwise(drafts)
    versions = {id: version for id, version in drafts.items() if id not in episode_ids}
    versions_save(list(versions.values()), agents)
    for trace in traces:
        if version := versions.get(trace.trace_id):
            trace.episode_id, trace.episode_agent_id = version.episode.id, version.episode.agent_id
            episode_ids[trace.trace_id] = version.episode.id
        elif not trace.episode_id:
            trace.open_until = None
    try:
        Trace.objects.insert([trace for trace in traces if trace.trace_id not in known])
    except IntegrityError:
        raise _Overtaken from None
    Trace.objects.rewrite([trace for trace in traces if trace.trace_id in known])
    return episode_ids


@prepared
def _revisions_locked(trace_ids: Collection[str]) -> QuerySet[Trace, tuple[int, int]]:
    rows = Trace.objects.select_for_update().filter(trace_id__in=trace_ids).order_by("trace_id")
    return rows.values_list("pk", "revision")


def _require_unchanged(trace_ids: Collection[str], known: Mapping[str, Trace]) -> None:
    read = {(known[id].pk, known[id].revision) for id in trace_ids if id in known}
    if set(_revisions_locked(trace_ids)) != read:
        raise _Overtaken


def _recorded_otherwise(drafts: Mapping[str, Version]) -> dict[str, str]:
    """By trace id, the episodes that were sent to the REST API under the trace's key."""
    ids = ids_by_key(version.episode for version in drafts.values())
    return {
        trace_id: id
        for trace_id, version in drafts.items()
        if (id := ids.get(version.episode.key_digest)) and id != version.replaces
    }
