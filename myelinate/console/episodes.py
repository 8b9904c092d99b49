"""Episodes as transcripts, and taking one back."""

from django.contrib import admin, messages
from django.db.models import Q, QuerySet
from django.http import HttpRequest

from accounts.tenancy import find
from episodes.api import Retraction
from episodes.credit import signal_of
from episodes.models import TRANSCRIPT, Episode
from episodes.retraction import retract
from episodes.selectors import changesets_fed, feedback_of, learning_outcome
from episodes.transcript import calls_of, content_text, turns_of
from myelinate.console.lists import Choice, Choices, by_agent, choice
from myelinate.console.pages import Context, fields_read, page
from myelinate.console.site import Request
from myelinate.console.tags import url_of
from myelinate.console.timeline import Timeline

_SIGNALS = {
    "verification": "its check",
    "feedback": "feedback",
    "outcome": "the agent's own report",
    "judge": "the model's estimate",
}


def retraction_run(request: Request, **target: str) -> Context:
    """Previews, unless the preview's own button was pressed."""
    wish = fields_read(Retraction, request.POST, dry_run="confirmed" not in request.POST, **target)
    report = retract(**dict(wish), actor=request.actor)
    if not report["dry_run"]:
        messages.success(request, "Retracted.")
    return {"retraction": report, "posted": request.POST}


def retract_run(request: Request, id: str) -> Context:
    return retraction_run(request, episode_id=id)


@page("episode", scope="review", actions=[retract_run])
def episode_page(request: Request, id: str) -> Context:
    episode = find(Episode.objects, id)
    turns = [
        {"role": message["role"], "text": content_text(message.get("content")), "calls": calls}
        for message, calls in turns_of(episode.messages)
    ]
    if episode.tool_calls:
        turns.append({"role": "tools", "calls": calls_of([], episode.tool_calls)})
    return {
        "title": "Episode",
        "episode": episode,
        "turns": turns,
        "shows_task": all(turn.get("text") != episode.task for turn in turns),
        "feedback": feedback_of([episode])[episode.id],
        "changesets": changesets_fed(episode),
        "signal": _SIGNALS.get(signal_of(episode)[1]),
        "learning": learning_outcome(episode),
    }


class Outcomes(Choice):
    """By reward, as the badges are: a check or feedback outweighs what the agent reported."""

    title, parameter_name = "Outcome", "outcome"
    rewards = {
        "success": Q(reward__gt=0.5),
        "failure": Q(reward__lt=0.5),
        "partial": Q(reward=0.5),
        "unknown": Q(reward=None),
    }

    def lookups(self, request: HttpRequest, model_admin: admin.ModelAdmin) -> Choices:
        return Episode.Outcome.choices

    def condition(self, value: str) -> Q:
        return self.rewards[value]


class Episodes(Timeline):
    scope, title = "review", "Episodes"
    change_list_template = "console/episodes.html"
    pages = {"<id>/": episode_page}
    clock, indexed = "created_at", ("agent_id", "user_id", "session_id")
    search_fields = ["task"]
    list_filter = [
        by_agent,
        Outcomes,
        choice("learning", "Learning", lambda: Episode.Learning.choices),
    ]
    lookups = ("user_id", "session_id")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Episode]:
        return super().get_queryset(request).defer(*TRANSCRIPT)

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Episode], search_term: str
    ) -> tuple[QuerySet[Episode], bool]:
        if url_of(search_term.strip()):
            return queryset.filter(pk=search_term.strip()), False
        return super().get_search_results(request, queryset, search_term)
