"""The list of changesets, and deciding several at once."""

from collections import Counter

from django.contrib import messages
from django.db.models import Count, Q, QuerySet

from governance.approval import changeset_review, is_stale, next_step
from governance.models import Changeset
from myelinate.console.changesets import (
    QUEUE_ORDER,
    changeset_edit_page,
    changeset_page,
    reason_read,
)
from myelinate.console.lists import Listing, Tabs, by_agent, choice, tab_of
from myelinate.console.pages import Context, refusal_words
from myelinate.console.site import Request
from myelinate.core.errors import Refusal
from skills.models import Skill


def stale_ids(changesets: list[Changeset]) -> set[str]:
    pending = [each for each in changesets if each.status == Changeset.Status.PENDING]
    named = Skill.objects.filter(name__in={each.skill_name for each in pending})
    skills = {(skill.agent_id, skill.name): skill for skill in named.defer("description")}
    return {c.id for c in pending if is_stale(c, skills.get((c.agent_id, c.skill_name)))}


class QueueTabs(Tabs):
    beyond_status = {"all": Q(), "undone": ~Q(undone_by="")}


class Queue(Listing):
    scope, title = "review", "Changesets"
    change_list_template = "console/queue.html"
    pages = {"<id>/": changeset_page, "<id>/edit/": changeset_edit_page}
    ordering = QUEUE_ORDER
    search_fields = ["id", "skill_name", "rationale", "ops"]
    list_filter = [
        QueueTabs,
        by_agent,
        choice("risk", "Risk", lambda: Changeset.Risk.choices),
        choice("source", "Source", lambda: Changeset.Source.choices),
        choice("is_flagged", "Safety", lambda: [("1", "Flagged"), ("0", "No finding")]),
    ]
    lookups = ("skill_name",)
    actions = ["approve", "reject"]

    def list_context(self, request: Request, rows: list[Changeset]) -> Context:
        counts = dict(Changeset.objects.values_list("status").annotate(n=Count("*")))
        tabs = [(value, label, counts.get(value, 0)) for value, label in Changeset.Status.choices]
        return {
            "tabs": [*tabs, ("undone", "Undone", None), ("all", "All", None)],
            "tab": tab_of(request),
            "stale_ids": stale_ids(rows),
        }

    def approve(self, request: Request, chosen: QuerySet[Changeset]) -> None:
        left: Counter[str] = Counter()
        done = 0
        for changeset in chosen.order_by("created_at"):
            if changeset.is_flagged:
                left["A safety finding needs a look at the change itself."] += 1
            elif changeset.status == "pending" and next_step(changeset).action == "fail":
                left["It no longer fits its skill: open it to re-propose."] += 1
            else:
                done += _decide(request, changeset, left, approve=True)
        _tell(request, "Approved", done, left)

    def reject(self, request: Request, chosen: QuerySet[Changeset]) -> None:
        try:
            reason = reason_read(request)
        except Refusal as refusal:
            messages.error(request, refusal_words(refusal))
            return
        left: Counter[str] = Counter()
        done = sum(_decide(request, each, left, approve=False, comment=reason) for each in chosen)
        _tell(request, "Rejected", done, left)


def _decide(
    request: Request, changeset: Changeset, left: Counter[str], *, approve: bool, comment: str = ""
) -> bool:
    try:
        decided = changeset_review(
            changeset_id=changeset.id, approve=approve, comment=comment, actor=request.actor
        )
    except Refusal as refusal:
        left[refusal_words(refusal)] += 1
        return False
    if decided.status == Changeset.Status.FAILED:
        left["Its skill changed at the same moment, so it failed."] += 1
    return decided.status != Changeset.Status.FAILED


def _tell(request: Request, verb: str, done: int, left: Counter[str]) -> None:
    if done:
        messages.success(request, f"{verb} {done} changeset{'s' * (done > 1)}.")
    for reason, count in left.items():
        messages.warning(request, f"{count} not {verb.lower()}. {reason}")
