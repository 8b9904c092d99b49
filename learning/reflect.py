"""The reflection job: reads an agent's waiting runs, tags their rules and proposes lessons."""

from collections import defaultdict
from collections.abc import Sequence

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet

from accounts.actors import system_actor
from accounts.agents import agent_lock, policy_for
from accounts.jobs import job_finishing, job_note
from accounts.models import Job
from accounts.tenancy import require_agent
from episodes.credit import tags_replace
from episodes.models import TRANSCRIPT, Episode, Feedback
from episodes.selectors import is_transient
from episodes.triggers import reflection_request
from governance.lessons import lessons_submit
from learning import builtin
from learning.contract import Library, Reflection, Tag
from learning.library import library_of
from learning.model import reflection as model_reflection
from learning.runs import runs_of
from learning.suggestions import Unusable, suggestion_of
from myelinate.core.config import config
from myelinate.core.masking import masked

State = Episode.Learning

BUILTIN_BATCH = 100
BUILTIN_EARLIER = 150
MODEL_BATCH = 8
# The builtin learner's lessons are cheap and spread over skills, each with its own cap.
_BUILTIN_CHANGESETS = 4
# Of a run's lessons, the one that got furthest names its outcome.
_PROGRESS = (State.READ_ONLY, State.REJECTED_BEFORE, State.ALREADY_KNOWN, State.PROPOSED)


@transaction.atomic
def reflection_start(agent_id: str) -> None:
    """Reflect now, also on the runs that the learner failed on."""
    require_agent(agent_id)
    agent_lock(agent_id)
    _runs(agent_id, State.MODEL_FAILED).update(learning=State.WAITING)
    reflection_request(agent_id, at_once=True)


def _runs(agent_id: str, state: str) -> QuerySet[Episode]:
    return Episode.objects.filter(agent_id=agent_id, learning=state)


def reflect_job(job: Job) -> None:
    agent_id, is_builtin = job.lane, config().provider == "builtin"
    if config().provider == "none":
        return
    # After a retry by hand, the runs that this job gave up on.
    failed = _runs(agent_id, State.MODEL_FAILED).filter(pk__in=job.payload.get("episode_ids", []))
    failed.update(learning=State.WAITING)
    waiting = _runs(agent_id, State.WAITING).order_by("created_at")
    batch = list(
        waiting.defer(*TRANSCRIPT)[:BUILTIN_BATCH] if is_builtin else waiting[:MODEL_BATCH]
    )
    if not batch:
        return
    job_note(job, episode_ids=[episode.id for episode in batch])
    usable = [episode for episode in batch if episode.reward is not None]
    earlier = _earlier(agent_id) if is_builtin and usable else []
    library = library_of(agent_id) if usable else Library()
    runs = runs_of(earlier, is_new=False, transcripts=False)
    runs += runs_of(usable, is_new=True, transcripts=not is_builtin)
    cap = policy_for(agent_id).max_ops_per_changeset
    if not usable:
        reflection = Reflection()
    elif is_builtin:
        reflection = builtin.reflect(runs, library, max_lessons=_BUILTIN_CHANGESETS * cap)
    else:
        reflection = model_reflection.reflect(runs, library, agent_id=agent_id, max_lessons=cap)
    with job_finishing(job):
        agent_lock(agent_id)
        if current := _as_they_are_now(batch, earlier):
            job.result = _take_up(agent_id, current, reflection, library)
        if waiting.exists():
            reflection_request(agent_id, at_once=not current or len(batch) >= MODEL_BATCH)


def _earlier(agent_id: str) -> list[Episode]:
    """Recent runs with a complaint in them, which a new one may turn out to repeat."""
    recent = Episode.objects.filter(agent_id=agent_id, reward__isnull=False)
    has_feedback = Exists(Feedback.objects.filter(episode=OuterRef("pk")).exclude(correction=""))
    read = recent.exclude(learning__in=[State.WAITING, State.MODEL_FAILED])
    rows = read.filter(Q(reward__lt=1) | has_feedback).defer(*TRANSCRIPT)
    return list(rows.order_by("-created_at")[:BUILTIN_EARLIER])[::-1]


def _as_they_are_now(batch: Sequence[Episode], earlier: Sequence[Episode]) -> list[Episode]:
    """The batch, or nothing if a run was erased, retracted or given a new signal meanwhile."""
    read = [*batch, *earlier]
    now = Episode.objects.defer(*TRANSCRIPT).in_bulk([episode.id for episode in read])
    for old in read:
        if old.id not in now or now[old.id].is_retracted or now[old.id].signals != old.signals:
            return []
    return [now[episode.id] for episode in batch]


def _take_up(
    agent_id: str, batch: list[Episode], reflection: Reflection, library: Library
) -> dict[str, object]:
    rule_ids = {skill.name: {rule.id for rule in skill.rules} for skill in library.skills}
    suggestions, dropped = [], list(reflection.dropped)
    for lesson in reflection.lessons:
        try:
            suggestions.append(suggestion_of(lesson, rule_ids))
        except Unusable as why:
            dropped.append(f"{lesson.action} in {lesson.skill[:64]}: {why}")
    fates = lessons_submit(agent_id, suggestions, actor=system_actor("reflection"))
    reached = defaultdict(set)
    for suggestion, fate in zip(suggestions, fates, strict=True):
        if fate == "unusable":
            dropped.append(f"{suggestion.op['type']} in {suggestion.op['skill']}: it does not fit")
        for episode_id in suggestion.runs:
            reached[episode_id].add(fate)
    tags_replace([(episode, _tags(episode, reflection.tags)) for episode in batch])
    for episode in batch:
        furthest = [state for state in _PROGRESS if state in reached[episode.id]]
        episode.learning = furthest[-1] if furthest else _why_nothing(episode)
    Episode.objects.bulk_update(batch, ["tags", "learning"])
    return {
        "episodes": len(batch),
        "lessons": fates.count("proposed"),
        "dropped": [masked(reason)[:300] for reason in dropped[:50]],
    }


def _why_nothing(episode: Episode) -> str:
    if episode.reward is None:
        return State.NO_SIGNAL
    return State.TRANSIENT if is_transient(episode) else State.NOTHING_NEW


def _tags(episode: Episode, tags: Sequence[Tag]) -> list[list[str]]:
    """One tag a rule, and only for the rules that the run was given."""
    effects = {(tag.skill, tag.rule_id): tag.effect for tag in tags if tag.run_id == episode.id}
    return [
        [entry["skill_id"], rule_id, effects[entry["name"], rule_id]]
        for entry in episode.served
        for rule_id in entry["rules"].split()
        if (entry["name"], rule_id) in effects
    ]


def reflect_failed(job: Job) -> None:
    """Set the job's runs aside, so that they do not hold up the ones behind them."""
    agent_lock(job.lane)
    waiting = _runs(job.lane, State.WAITING)
    waiting.filter(pk__in=job.payload.get("episode_ids", [])).update(learning=State.MODEL_FAILED)
    if job.payload and waiting.exists():
        reflection_request(job.lane)
