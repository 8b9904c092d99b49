"""How many independent runs support a lesson."""

from collections.abc import Sequence

from governance.models import Lesson, Support
from governance.runs import runs_read

_RUNS_READ = 200


def independent_runs(lesson: Lesson, *, enough: int) -> int:
    """The most runs, up to `enough`, that share no task, no session and no source of feedback."""
    latest = Support.objects.filter(lesson=lesson).order_by("-id")[:_RUNS_READ]
    from_feedback = dict(latest.values_list("episode_id", "from_feedback"))
    traits = []
    for run in runs_read(from_feedback.keys()):
        if not run.is_transient:
            shared = {("task", run.task_digest), ("session", run.session_id or run.id)}
            traits.append(shared | ({("user", run.user_id)} if from_feedback[run.id] else set()))
    return _most_disjoint(traits, enough)


def _most_disjoint(sets: Sequence[set[tuple[str, str]]], enough: int) -> int:
    # Greedy from each start: exact for two, and above that it can only undercount.
    best = 0
    for first in sets:
        taken, count = set(first), 1
        for other in sets:
            if taken.isdisjoint(other):
                taken |= other
                count += 1
        best = max(best, count)
        if best >= enough:
            return enough
    return best
