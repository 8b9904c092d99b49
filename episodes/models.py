from datetime import datetime
from typing import NotRequired, TypedDict

from django.db import models
from django.utils import timezone

from accounts.fields import JsonField, JsonText
from accounts.models import public_id
from accounts.tenancy import AgentModel, TenantModel


class Served(TypedDict):
    """A skill that a run was given, or in the holdout would have been."""

    skill_id: str
    name: str
    version: int
    arm: str | None
    exp: str | None
    rules: str
    """Their ids, joined with spaces."""
    shared: NotRequired[bool]
    locked: NotRequired[bool]
    guarded: NotRequired[bool]
    loaded: NotRequired[bool]


class Draw(AgentModel):
    """What chance decided for a recall. Its run keeps a copy, and so outlives it."""

    holdout = models.BooleanField(default=False)
    # None when the recall is no evidence of anything: there was none, or it was `as_of` the past.
    holdout_rate = models.FloatField(null=True)
    served = JsonField(default=list)
    user_id = models.CharField(max_length=256, blank=True)
    session_id = models.CharField(max_length=256, blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        abstract = True


class Recall(Draw):
    id = public_id("rec")
    query = models.TextField()

    class Meta:
        indexes = [
            models.Index(fields=["tenant_id", "agent_id", "created_at"], name="recall_by_time"),
            models.Index(fields=["tenant_id", "user_id"], name="recall_by_user"),
            models.Index(fields=["tenant_id", "created_at"], name="recall_by_age"),
        ]


class Episode(Draw):
    class Outcome(models.TextChoices):
        SUCCESS = "success"
        FAILURE = "failure"
        PARTIAL = "partial"
        UNKNOWN = "unknown"

    class Learning(models.TextChoices):
        """What came of the run, or why nothing did."""

        OPEN = "open", "Waiting for the rest of its trace"
        WAITING = "waiting", "Not read yet"
        PROPOSED = "proposed", "Fed a changeset"
        NO_SIGNAL = "no_signal", "No reliable outcome"
        TRANSIENT = "transient", "Looks like an outage"
        NOTHING_NEW = "nothing_new", "No lesson found"
        ALREADY_KNOWN = "already_known", "Already known"
        REJECTED_BEFORE = "rejected_before", "Its lesson was rejected before"
        READ_ONLY = "read_only", "Its skill is locked or disabled"
        QUEUE_FULL = "queue_full", "Too many changes to its skill wait for review"
        MODEL_FAILED = "model_failed", "The learner failed"
        RETRACTED = "retracted", "Retracted"

    id = public_id("ep")
    # Of the tenant, the agent and the idempotency key. Given the three as columns, PostgreSQL
    # checks a new agent's batch by reading all of its runs, which it takes to be few.
    key_digest = models.CharField(max_length=32, null=True)
    # Set only on the one run that is credited with the recall.
    recall_id = models.CharField(max_length=64, null=True)
    # The recall's session and user, as digests: what was randomised.
    session_unit = models.CharField(max_length=32, blank=True)
    canary_unit = models.CharField(max_length=32, blank=True)
    outcome = models.CharField(max_length=7, choices=Outcome)
    feedback_score = models.FloatField(null=True)
    # Set when a model has judged the run. The score is kept only if it was confident enough.
    judge_confidence = models.FloatField(null=True)
    judged_score = models.FloatField(null=True)
    # The credit last given. Only `episodes.credit` writes it.
    reward = models.FloatField(null=True)
    learning = models.CharField(max_length=16, choices=Learning, default=Learning.WAITING)
    # Rises with each new signal, so that a job can tell that it read an older state.
    signals = models.IntegerField(default=0)
    duration_ms = models.BigIntegerField(null=True)
    framework = models.CharField(max_length=64, blank=True)
    recorded_by = models.CharField(max_length=300)
    occurred_at = models.DateTimeField(null=True)
    # [skill id, rule id, effect], as last given to the rules.
    tags = JsonField(default=list)
    task_digest = models.CharField(max_length=32)
    task = models.TextField(blank=True)
    error = models.TextField(blank=True)
    verification = JsonField(null=True)
    metadata = JsonField(default=dict)
    tool_calls = JsonText(default=list)
    messages = JsonText(default=list)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["key_digest"],
                condition=models.Q(key_digest__isnull=False),
                name="one_episode_per_key",
            ),
            models.UniqueConstraint(
                fields=["recall_id"],
                condition=models.Q(recall_id__isnull=False),
                name="one_episode_per_recall",
            ),
        ]
        indexes = [
            models.Index(fields=["tenant_id", "created_at"], name="episode_by_time"),
            # With the id, or an export of a new agent sorts all of its runs for each few it sends.
            models.Index(
                fields=["tenant_id", "agent_id", "created_at", "id"], name="episode_by_agent"
            ),
            models.Index(
                fields=["tenant_id", "agent_id", "learning", "created_at"],
                name="episode_by_learning",
            ),
            models.Index(
                fields=["tenant_id", "session_id", "agent_id", "created_at"],
                name="episode_by_session",
            ),
            models.Index(
                fields=["tenant_id", "user_id", "created_at", "id"], name="episode_by_user"
            ),
        ]

    def __str__(self) -> str:
        return str(self.id)

    @property
    def happened_at(self) -> datetime:
        return min(self.occurred_at or self.created_at, self.created_at)

    @property
    def is_retracted(self) -> bool:
        return self.learning == Episode.Learning.RETRACTED


TRANSCRIPT = ("messages", "tool_calls", "metadata")


class Contribution(TenantModel):
    """Whose run taught something. It outlives the run, so that erasure still finds the lesson."""

    episode_id = models.CharField(primary_key=True, max_length=40)
    user_id = models.CharField(max_length=256)

    class Meta:
        indexes = [models.Index(fields=["tenant_id", "user_id"], name="contribution_by_user")]


class Feedback(AgentModel):
    episode = models.ForeignKey(Episode, models.CASCADE, related_name="+", db_index=False)
    digest = models.CharField(max_length=32)
    score = models.FloatField()
    source = models.CharField(max_length=64)
    is_retracted = models.BooleanField(default=False)
    created_by = models.CharField(max_length=300)
    created_at = models.DateTimeField(default=timezone.now)
    comment = models.TextField(blank=True)
    correction = models.TextField(blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["episode", "digest"], name="one_feedback")]
