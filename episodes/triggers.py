"""When recording a run asks for learning."""

from collections.abc import Sequence

from accounts.jobs import job_enqueue
from accounts.models import Agent
from episodes.models import Episode
from episodes.transcript import calls_of
from myelinate.core.config import config


def reflection_request(agent_id: str, *, at_once: bool = False) -> bool:
    """Whether it was scheduled. The caller holds the agent's lock."""
    if config().provider == "none":
        return False
    debounce = 0 if at_once else config().reflect_debounce_seconds
    job_enqueue("reflect", lane=agent_id, debounce=debounce)
    return True


def learning_trigger(agent: Agent, episodes: Sequence[Episode]) -> bool:
    """Count new runs, and schedule what they make due. Returns whether reflection is."""
    before = agent.episodes_recorded
    agent.episodes_recorded += len(episodes)
    agent.save(update_fields=["episodes_recorded"])

    def passed_multiple(every: int) -> bool:
        return bool(every) and before // every != agent.episodes_recorded // every

    if passed_multiple(config().curate_every_n_episodes):
        job_enqueue("curate", lane=agent.agent_id, debounce=config().reflect_debounce_seconds)
    is_due = passed_multiple(config().reflect_every_n_episodes) or any(map(_stands_out, episodes))
    return is_due and reflection_request(agent.agent_id)


def _stands_out(episode: Episode) -> bool:
    settings = config()
    has_failed = bool(episode.error) if episode.reward is None else episode.reward < 0.5
    if has_failed and settings.reflect_on_failure:
        return True
    least = settings.reflect_min_tool_calls
    return 0 < least <= len(episode.tool_calls or calls_of(episode.messages))
