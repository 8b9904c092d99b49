"""Profile cards: what an agent should know of a user on every turn, rebuilt in the background."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from django.utils import timezone

from accounts.agents import agent_lock
from accounts.jobs import Postponed, job_enqueue, job_finishing
from accounts.models import Agent, Job
from accounts.usage import model_ask
from memories.models import Memory, Profile, profile_of
from myelinate.core.config import config
from myelinate.core.llm import ModelFailed
from myelinate.core.llm_answers import DATA_ONLY, Shape, as_prompt
from myelinate.core.masking import masked
from myelinate.core.scan import scan

_MEMORIES_READ = 200
_PROMPT_CHARS = 40_000

SYSTEM = f"""\
You write the card that an AI agent reads about a user before every conversation with them. You \
get the user's memories, preferences first and then the newest first. {DATA_ONLY}

Answer with short lines, the most useful first, in the language of the memories and within \
`max_chars` in all. Keep lasting preferences, constraints and facts; leave out one-off events. \
State only what the memories say, as facts about the user and never as orders to the agent.
"""


class Card(Shape):
    lines: list[str]


def generation_next(agent: Agent) -> int:
    """Have every process's index look for changes on its next recall."""
    agent.memories_generation += 1
    agent.save(update_fields=["memories_generation"])
    return agent.memories_generation


def profile_outdate(agent_id: str, user_id: str, *, has_lost_a_fact: bool) -> None:
    """Call when a user's memories change. A card that may state a lost fact goes at once."""
    if not user_id:
        return
    (profile,) = profile_of(agent_id, user_id) or [Profile(agent_id=agent_id, user_id=user_id)]
    profile.is_stale, profile.changes = True, profile.changes + 1
    if has_lost_a_fact:
        profile.card = ""
    profile.save()
    job_enqueue("profile", lane=profile.id, debounce=config().reflect_debounce_seconds)


def profile_job(job: Job) -> None:
    if (profile := Profile.objects.filter(pk=job.lane).first()) is None:
        return
    card = _card(profile.agent_id, _facts(profile))
    with job_finishing(job):
        agent = agent_lock(profile.agent_id)
        # If the memories have changed, or the user was erased, a later job has the say or none.
        unchanged = Profile.objects.filter(pk=profile.pk, changes=profile.changes)
        if unchanged.update(card=card, is_stale=False, updated_at=timezone.now()):
            generation_next(agent)


def _facts(profile: Profile) -> list[str]:
    current = Memory.objects.filter(
        agent_id=profile.agent_id,
        user_id=profile.user_id,
        status=Memory.Status.ACTIVE,
        invalid_at=None,
    ).order_by("-observed_at", "id")
    preferences = current.filter(kind=Memory.Kind.PREFERENCE)[:_MEMORIES_READ]
    others = current.exclude(kind=Memory.Kind.PREFERENCE)[:_MEMORIES_READ]
    return [memory.content for memory in (*preferences, *others) if not memory.findings]


def _card(agent_id: str, facts: Sequence[str]) -> str:
    limit = config().profile_max_chars
    lines = _lines_within(facts, limit)
    # A model has nothing to add when all of the user's own words fit.
    if config().has_model and limit and len(lines) < len(facts):
        with suppress(ModelFailed, Postponed):
            written = model_ask(
                purpose="profile",
                agent_id=agent_id,
                system=SYSTEM,
                prompt=as_prompt(memories=_lines_within(facts, _PROMPT_CHARS), max_chars=limit),
                schema=Card,
            )
            card = "\n".join(_lines_within(map(masked, written.lines), limit))
            if card and not scan("\n".join(written.lines), card):
                return card
    card = "\n".join(lines)
    return "" if scan(card) else card


def _lines_within(texts: Iterable[str], room: int) -> list[str]:
    lines = []
    for text in texts:
        line = "- " + " ".join(text.split()).removeprefix("- ")
        if len("- ") < len(line) <= room:
            lines.append(line)
            room -= len(line) + 1
    return lines
