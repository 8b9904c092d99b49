"""The reflection job: reads an agent's waiting runs, tags their rules and proposes lessons."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet

from accounts.actors import Actor, system_actor
from accounts.agents import agent_lock, policy_for
from accounts.audit import audit_record
from accounts.jobs import job_finishing, job_note
from accounts.models import Job
from accounts.tenancy import require_agent
from episodes.credit import tags_replace
from episodes.models import TRANSCRIPT, Episode, Feedback
from episodes.selectors import is_transient
from episodes.triggers import reflection_request
from governance.lessons import Suggestion, lessons_submit
from learning import builtin
from learning.contract import Library, Reflection, Tag
from learning.judge import outcomes_judge
from learning.library import library_of
from learning.model import reflection as model_reflection
from learning.personal import Identities
from learning.remember import remembering_request
from learning.runs import contributions_note, runs_of, unchanged
from learning.suggestions import Unusable, suggestion_of
from myelinate.core.config import config
from myelinate.core.fields import SHARED_AGENT
from myelinate.core.masking import masked
from skills.selectors import skills_named
from skills.viewing import skills_touch

State = Episode.Learning

BUILTIN_BATCH = 100
BUILTIN_EARLIER = 150
# By attempt. Fewer runs fit a small context, and one that a model refuses is set aside alone.
MODEL_BATCHES = (8, 2, 1)
_BUDGET_PER_RUN = 25_000
_CONTRASTS_AMONG = 2000
# The builtin learner's lessons are cheap and spread over skills, each with its own cap.
_BUILTIN_CHANGESETS = 4
# Of a run's lessons, the one that got furthest names its outcome.
_PROGRESS = (
    State.READ_ONLY,
    State.REJECTED_BEFORE,
    State.QUEUE_FULL,
    State.ALREADY_KNOWN,
    State.PROPOSED,
)


@transaction.atomic
def reflection_start(agent_id: str) -> None:
    """Reflect now, also on the runs that the learner failed on."""
    require_agent(agent_id)
    agent_lock(agent_id)
    _runs(agent_id, State.MODEL_FAILED).update(learning=State.WAITING)
    reflection_request(agent_id, at_once=True)


@transaction.atomic
def replay(agent_id: str, *, limit: int, actor: Actor) -> int:
    """Learn again from the latest runs. Nothing is credited or counted twice."""
    require_agent(agent_id)
    agent_lock(agent_id)
    runs = Episode.objects.filter(agent_id=agent_id)
    latest = runs.exclude(learning__in=[State.RETRACTED, State.OPEN]).order_by("-created_at")
    count = runs.filter(pk__in=latest.values("pk")[:limit]).update(learning=State.WAITING)
    reflection_request(agent_id, at_once=True)
    audit_record("episodes.replayed", agent_id, actor, episodes=count)
    return count


def _runs(agent_id: str, state: str) -> QuerySet[Episode]:
    return Episode.objects.filter(agent_id=agent_id, learning=state)


def reflect_job(job: Job) -> None:
    agent_id, has_model = job.lane, config().has_model
    if config().provider == "none":
        return
    failed = _runs(agent_id, State.MODEL_FAILED)
    if failed.filter(pk__in=job.payload.get("episode_ids", [])).exists():
        failed.update(learning=State.WAITING)  # One retry by hand does for a whole outage.
    waiting = _runs(agent_id, State.WAITING).order_by("created_at")
    size = _model_batch(job) if has_model else BUILTIN_BATCH
    reads_transcripts = has_model or config().ask_for_citations
    if not (batch := list((waiting if reads_transcripts else waiting.defer(*TRANSCRIPT))[:size])):
        return
    job_note(job, episode_ids=[episode.id for episode in batch])
    if has_model:
        outcomes_judge(agent_id, batch)
    reliable = [episode for episode in batch if episode.reward is not None]
    earlier, library, reflection = _reflect(agent_id, reliable, reads_transcripts)
    suggestions, dropped = _checked(reflection, library)
    with job_finishing(job):
        agent_lock(agent_id)
        if is_current := unchanged([*batch, *earlier], signals=True):
            job.result = _take_up(agent_id, batch, suggestions, reflection.tags, dropped)
            teachers = {episode_id for each in suggestions for episode_id in each.runs}
            contributions_note(each for each in (*batch, *earlier) if each.id in teachers)
            remembering_request(agent_id, batch)
        if waiting.exists():
            reflection_request(agent_id, at_once=not is_current or len(batch) == size)
    # A lesson that recurs shows that its skill is needed, even one that was archived.
    skills_touch(skills_named(agent_id, {each.op["skill"] for each in suggestions}).values())


def _model_batch(job: Job) -> int:
    """A prompt that is larger than a whole day's budget would wait for ever."""
    budgets = (policy_for(owner).daily_token_budget for owner in (SHARED_AGENT, job.lane))
    affordable = [max(1, budget // _BUDGET_PER_RUN) for budget in budgets if budget]
    return min([*MODEL_BATCHES[: job.attempts], *affordable])


def _reflect(
    agent_id: str, new: list[Episode], transcripts: bool
) -> tuple[list[Episode], Library, Reflection]:
    has_model = config().has_model
    if has_model:
        new = [episode for episode in new if not _is_only_an_outage(episode)]
    if not new:
        return [], Library(), Reflection()
    earlier = _contrasts(agent_id, new) if has_model else _complaints(agent_id)
    runs = runs_of(earlier, is_new=False, transcripts=has_model)
    runs += runs_of(new, is_new=True, transcripts=transcripts)
    library, cap = library_of(agent_id), policy_for(agent_id).max_ops_per_changeset
    if has_model:
        found = model_reflection.reflect(runs, library, agent_id=agent_id, max_lessons=cap)
    else:
        found = builtin.reflect(runs, library, max_lessons=_BUILTIN_CHANGESETS * cap)
    return earlier, library, found


def _is_only_an_outage(episode: Episode) -> bool:
    return episode.feedback_score is None and is_transient(episode)


def _already_read(agent_id: str) -> QuerySet[Episode]:
    rewarded = Episode.objects.filter(agent_id=agent_id, reward__isnull=False)
    unread = [State.OPEN, State.WAITING, State.MODEL_FAILED]
    return rewarded.exclude(learning__in=unread).order_by("-created_at")


def _complaints(agent_id: str) -> list[Episode]:
    """Recent runs with a complaint in them, which a new one may turn out to repeat."""
    is_corrected = Exists(Feedback.objects.filter(episode=OuterRef("pk")).exclude(correction=""))
    rows = _already_read(agent_id).filter(Q(reward__lt=1) | is_corrected).defer(*TRANSCRIPT)
    return list(rows[:BUILTIN_EARLIER])[::-1]


def _contrasts(agent_id: str, new: Sequence[Episode]) -> list[Episode]:
    """For each task, the latest earlier run that went the other way, unless a new one did."""
    present = {(episode.task_digest, episode.reward == 1) for episode in new if episode.task}
    wanted = {(task, not passed) for task, passed in present} - present
    recent = _already_read(agent_id).values_list("id", "task_digest", "reward")[:_CONTRASTS_AMONG]
    latest = {(task, reward == 1): id for id, task, reward in reversed(list(recent))}
    found = Episode.objects.filter(pk__in=[latest[key] for key in wanted & latest.keys()])
    return [episode for episode in found.order_by("created_at") if not is_transient(episode)]


def _checked(reflection: Reflection, library: Library) -> tuple[list[Suggestion], list[str]]:
    teachers = {episode_id for lesson in reflection.lessons for episode_id in lesson.run_ids}
    identities = Identities(Episode.objects.filter(pk__in=teachers).iterator(chunk_size=20))
    rule_ids = {skill.name: {rule.id for rule in skill.rules} for skill in library.skills}
    suggestions, dropped = [], list(reflection.dropped)
    for lesson in reflection.lessons:
        try:
            suggestions.append(suggestion_of(lesson, rule_ids, identities))
        except Unusable as why:
            dropped.append(f"{lesson.action} in {lesson.skill[:64]}: {why}")
    return suggestions, [identities.masked(masked(reason), set())[:300] for reason in dropped[:50]]


def _take_up(
    agent_id: str,
    batch: list[Episode],
    suggestions: list[Suggestion],
    tags: Sequence[Tag],
    dropped: list[str],
) -> dict[str, Any]:
    fates = lessons_submit(agent_id, suggestions, actor=system_actor("reflection"))
    reached = defaultdict(set)
    for suggestion, fate in zip(suggestions, fates, strict=True):
        if fate == "unusable":
            dropped.append(f"{suggestion.op['type']} in {suggestion.op['skill']}: it does not fit")
        for episode_id in suggestion.runs:
            reached[episode_id].add(fate)
    tags_replace([(episode, _tags(episode, tags)) for episode in batch])
    for episode in batch:
        furthest = [state for state in _PROGRESS if state in reached[episode.id]]
        episode.learning = furthest[-1] if furthest else _why_nothing(episode)
    Episode.objects.bulk_update(batch, ["tags", "learning"])
    return {"episodes": len(batch), "lessons": fates.count("proposed"), "dropped": dropped}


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
