"""The page on which one changeset is reviewed."""

from operator import attrgetter

from django.contrib import messages
from django.db.models import Q
from django.utils.html import format_html

from accounts.models import AuditEntry
from accounts.tenancy import find
from episodes.models import TRANSCRIPT, Episode
from episodes.selectors import feedback_of
from governance.api import Comment, Edit
from governance.approval import changeset_review, is_stale, may_approve, next_step
from governance.canary import canary_stop
from governance.holds import RUNS_NEEDED
from governance.models import Changeset, ChangesetRun, Experiment
from governance.ops import ops_apply
from governance.proposal import MAX_EVIDENCE, base_document
from governance.revisions import changeset_edit, changeset_repropose, repropose_conflict
from myelinate.console.diff import diff_of
from myelinate.console.pages import Context, fields_read, page, typed_text
from myelinate.console.reach import reach_of
from myelinate.console.site import Request
from myelinate.console.tags import url_of
from myelinate.core.errors import Conflict, Refusal
from myelinate.core.scan import scan_spans

QUEUE = "/admin/governance/changeset/"
QUEUE_ORDER = ("-created_at", "-id")
_CHANGES_REACH = {"create_skill", "set_description", "remove"}
_MAX_EVENTS = 20


def outcome_tell(request: Request, changeset: Changeset) -> None:
    """Say what became of the changeset."""
    level, words = {
        "applied": (messages.SUCCESS, f"is applied as version {changeset.applied_version}"),
        "canary": (messages.SUCCESS, "is approved, and its canary has started"),
        "approved": (messages.SUCCESS, "is approved, and waits for the running canary to end"),
        "rejected": (messages.SUCCESS, "is rejected"),
        "pending": (messages.WARNING, f"waits for review: {changeset.hold_reason}"),
        "failed": (messages.ERROR, f"was not applied ({changeset.reason})"),
    }[changeset.status]
    link = format_html('<a href="{}">{}</a>', url_of(changeset.id), changeset.skill_name)
    messages.add_message(request, level, format_html("The change to {} {}.", link, words))


def reason_read(request: Request) -> str:
    if not (reason := fields_read(Comment, request.POST).comment.strip()):
        raise Refusal("say why you reject it: the learner reads the reason")
    return reason


def _neighbours(changeset: Changeset) -> tuple[str | None, str | None]:
    """The pending changesets above and below it in the queue."""
    ids = Changeset.objects.filter(status=Changeset.Status.PENDING).values_list("id", flat=True)
    moment = changeset.created_at
    below = Q(created_at__lt=moment) | Q(created_at=moment, id__lt=changeset.id)
    above = ids.exclude(below).exclude(pk=changeset.id).order_by("created_at", "id")
    return above.first(), ids.filter(below).order_by(*QUEUE_ORDER).first()


def _onwards(request: Request, changeset: Changeset) -> str:
    outcome_tell(request, changeset)
    if changeset.status in (Changeset.Status.PENDING, Changeset.Status.FAILED):
        return url_of(changeset.id)
    above, below = _neighbours(changeset)
    return url_of(below or above or "") or QUEUE


def _review(request: Request, id: str, *, approve: bool, skip_canary: bool = False) -> str:
    comment = fields_read(Comment, request.POST).comment if approve else reason_read(request)
    try:
        changeset = changeset_review(
            changeset_id=id,
            approve=approve,
            comment=comment,
            skip_canary=skip_canary,
            actor=request.actor,
        )
    except Conflict as conflict:
        raise Conflict(f"this was decided while you were reading: the {conflict}") from None
    return _onwards(request, changeset)


def approve(request: Request, id: str) -> str:
    return _review(request, id, approve=True)


def approve_without_canary(request: Request, id: str) -> str:
    return _review(request, id, approve=True, skip_canary=True)


def reject(request: Request, id: str) -> str:
    return _review(request, id, approve=False)


def repropose(request: Request, id: str) -> str:
    changeset = changeset_repropose(changeset_id=id, actor=request.actor)
    outcome_tell(request, changeset)
    return url_of(changeset.id)


def stop(request: Request, id: str) -> None:
    comment = fields_read(Comment, request.POST).comment
    outcome_tell(request, canary_stop(changeset_id=id, comment=comment, actor=request.actor))


def _runs(ids: list[str]) -> list[tuple[Episode, str]]:
    """Each with what its check or its user said."""
    rows = Episode.objects.filter(pk__in=ids).defer(*TRANSCRIPT)
    runs = sorted((run for run in rows if not run.is_retracted), key=attrgetter("created_at"))
    feedback = feedback_of(runs)

    def verdict(run: Episode) -> str:
        said = [each.correction or each.comment for each in reversed(feedback[run.id])]
        return next(filter(None, [(run.verification or {}).get("details"), *said]), run.error)

    return [(run, verdict(run)) for run in runs]


@page(
    "changeset", scope="review", actions=[approve, approve_without_canary, reject, repropose, stop]
)
def changeset_page(request: Request, id: str) -> Context:
    changeset = find(Changeset.objects, id)
    before = base_document(changeset)
    after = ops_apply(before, changeset.ops)
    run_ids = ChangesetRun.objects.filter(changeset=changeset).values_list("episode_id", flat=True)
    # Asked to sort these or the runs, SQLite would walk the whole tenant's index of time.
    events = sorted(AuditEntry.objects.filter(resource=id), key=attrgetter("at"))
    # An author gives no reasons: those on the ops only say that a rule was left out.
    reasons = () if changeset.is_authored else (op.get("reason") for op in changeset.ops)
    context = {
        "title": changeset.skill_name,
        "changeset": changeset,
        "diff": diff_of(before, after),
        "runs": _runs(list(run_ids.order_by("id")[:MAX_EVIDENCE])),
        "run_count": run_ids.count(),
        "reasons": dict.fromkeys(filter(None, reasons)),
        "events": events[:_MAX_EVENTS],
        "canary": Experiment.objects.filter(changeset=changeset).defer("content").first(),
    }
    context["previous_id"], context["next_id"] = _neighbours(changeset)
    if changeset.status == Changeset.Status.PENDING:
        step = next_step(changeset)
        context |= {
            "step": step,
            "is_stale": is_stale(changeset, step.skill),
            "may_approve": may_approve(changeset, request.actor),
            "needs_runs": changeset.hold_reason.endswith(RUNS_NEEDED),
        }
        if step.action != "fail" and _CHANGES_REACH & {op["type"] for op in changeset.ops}:
            context["reach"] = reach_of(changeset.agent_id, after)
    has_failed = changeset.status == Changeset.Status.FAILED and not changeset.superseded_by
    if has_failed or context.get("is_stale"):
        context["conflict"] = repropose_conflict(changeset)
        context["may_repropose"] = not context["conflict"]
    return context


def _op_text(op: Context) -> str | None:
    text: str | None = op.get("content", op.get("description"))
    return text


def save(request: Request, id: str) -> str:
    edits: dict[int, str | None] = {}
    for position, op in enumerate(find(Changeset.objects, id).ops):
        text = request.POST.get(f"text-{position}")
        if f"drop-{position}" in request.POST:
            edits[position] = None
        elif text is not None and typed_text(text) != _op_text(op):
            edits[position] = typed_text(text)
    if not edits:
        raise Refusal("nothing is changed yet")
    edit = fields_read(Edit, request.POST, edits=edits)
    return _onwards(request, changeset_edit(changeset_id=id, **dict(edit), actor=request.actor))


@page("changeset_edit", scope="review", actions=[save])
def changeset_edit_page(request: Request, id: str) -> Context:
    changeset = find(Changeset.objects, id)
    before = base_document(changeset)
    old = {rule.id: rule.content for rule in before.rules} if before else {}
    ops = [
        {
            "type": op["type"],
            "old": old.get(op.get("bullet_id")),
            "flagged": text if changeset.is_flagged and text and scan_spans(text) else "",
            "text": request.POST.get(f"text-{position}", text),
            "is_dropped": f"drop-{position}" in request.POST,
        }
        for position, op in enumerate(changeset.ops)
        for text in [_op_text(op)]
    ]
    return {
        "title": f"Edit the change to {changeset.skill_name}",
        "changeset": changeset,
        "ops": ops,
    }
