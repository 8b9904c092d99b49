from functools import cached_property

from django.db import models
from django.utils import timezone

from accounts.fields import JsonField, JsonText
from accounts.models import public_id
from accounts.tenancy import AgentModel, TenantModel
from myelinate.core.stats import Evidence
from skills.document import Document


class Changeset(AgentModel):
    """Ops for one skill, written against one version of it."""

    class Status(models.TextChoices):
        PENDING = "pending"
        APPROVED = "approved", "Queued"
        CANARY = "canary"
        APPLIED = "applied"
        REJECTED = "rejected"
        FAILED = "failed"

    class Source(models.TextChoices):
        REFLECTION = "reflection"
        EVOLUTION = "evolution"
        CURATION = "curation"
        RETRACTION = "retraction"
        API = "api", "Authored"
        IMPORT = "import"

    class Risk(models.TextChoices):
        LOW = "low"
        MEDIUM = "medium"
        HIGH = "high"

    id = public_id("cs")
    status = models.CharField(max_length=8, choices=Status, default=Status.PENDING)
    source = models.CharField(max_length=10, choices=Source)
    risk = models.CharField(max_length=6, choices=Risk)
    skill_name = models.CharField(max_length=64)
    # Empty until the changeset that creates the skill is applied.
    skill_id = models.CharField(max_length=40, blank=True)
    base_version = models.IntegerField()
    applied_version = models.IntegerField(null=True)
    # Of the resulting text, so that one proposal sent twice is reviewed once.
    result_digest = models.CharField(max_length=32)
    is_flagged = models.BooleanField()
    eval_score = models.FloatField(null=True)
    baseline_score = models.FloatField(null=True)
    # The people who wrote or edited it.
    authors = JsonField(default=list)
    hold_reason = models.CharField(max_length=300, blank=True)
    reviewer = models.CharField(max_length=300, blank=True)
    skip_canary = models.BooleanField(default=False)
    superseded_by = models.CharField(max_length=40, blank=True)
    undone_by = models.CharField(max_length=300, blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField(default=timezone.now)
    review_comment = models.TextField(blank=True)
    # Why it was rejected, failed or was undone.
    reason = models.TextField(blank=True)
    rationale = models.TextField(blank=True)
    findings = JsonField(default=list)
    ops = JsonText()

    class Meta:
        indexes = [
            models.Index(fields=["tenant_id", "status", "created_at"], name="changeset_by_status"),
            models.Index(fields=["tenant_id", "created_at"], name="changeset_by_time"),
            models.Index(fields=["tenant_id", "agent_id", "skill_name"], name="changeset_by_skill"),
        ]

    def __str__(self) -> str:
        return str(self.id)

    @property
    def is_authored(self) -> bool:
        return self.source in (Changeset.Source.API, Changeset.Source.IMPORT)

    @property
    def is_learned(self) -> bool:
        return not self.is_authored and self.source != Changeset.Source.RETRACTION


OPEN = (Changeset.Status.PENDING, Changeset.Status.APPROVED, Changeset.Status.CANARY)


class ChangesetRun(TenantModel):
    """A run behind a changeset."""

    changeset = models.ForeignKey(Changeset, models.CASCADE, related_name="+", db_index=False)
    episode_id = models.CharField(max_length=40, db_index=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["changeset", "episode_id"], name="one_changeset_run")
        ]


class Lesson(AgentModel):
    """One learned edit, however often it is suggested, and the latest changeset that holds it."""

    digest = models.CharField(max_length=32)
    rule_id = models.CharField(max_length=16)
    changeset = models.ForeignKey(Changeset, models.PROTECT, related_name="+", null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["tenant_id", "agent_id", "digest"], name="one_lesson")
        ]


class Support(TenantModel):
    """A run that shows the need for a lesson."""

    lesson = models.ForeignKey(Lesson, models.CASCADE, related_name="+", db_index=False)
    episode_id = models.CharField(max_length=40, db_index=True)
    from_feedback = models.BooleanField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["lesson", "episode_id"], name="one_support")]


class Experiment(AgentModel):
    """A canary. The tallies under its id hold its evidence by day, and this row their sums."""

    class Status(models.TextChoices):
        RUNNING = "running"
        PROMOTED = "promoted"
        REJECTED = "rejected"
        EXPIRED = "expired"

    id = public_id("exp")
    skill = models.ForeignKey("skills.Skill", models.PROTECT, related_name="+")
    changeset = models.OneToOneField(Changeset, models.PROTECT, related_name="+")
    status = models.CharField(max_length=8, choices=Status, default=Status.RUNNING)
    incumbent_n = models.IntegerField(default=0)
    incumbent_total = models.FloatField(default=0)
    candidate_n = models.IntegerField(default=0)
    candidate_total = models.FloatField(default=0)
    started_at = models.DateTimeField(default=timezone.now)
    credited_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)
    reason = models.TextField(blank=True)
    content = JsonField()

    class Meta:
        verbose_name = "canary"
        verbose_name_plural = "canaries"
        constraints = [
            models.UniqueConstraint(
                fields=["skill"], condition=models.Q(status="running"), name="one_running_canary"
            )
        ]
        indexes = [
            models.Index(fields=["tenant_id", "agent_id", "started_at"], name="canary_by_time")
        ]

    @property
    def incumbent(self) -> Evidence:
        return Evidence(self.incumbent_n, self.incumbent_total)

    @property
    def candidate(self) -> Evidence:
        return Evidence(self.candidate_n, self.candidate_total)

    @cached_property
    def document(self) -> Document:
        return Document.from_json(self.content)


class Assignment(TenantModel):
    """The arm that a session or a user keeps while a canary runs."""

    experiment_id = models.CharField(max_length=40)
    unit = models.CharField(max_length=32)
    arm = models.CharField(max_length=9)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["experiment_id", "unit"], name="one_assignment")
        ]


class Tally(AgentModel):
    """The units of one arm of a comparison, with the sums of their mean rewards and its square."""

    # A skill's id, a canary's id, or empty for the whole agent.
    subject = models.CharField(max_length=40, blank=True)
    arm = models.CharField(max_length=16)
    # The holdout rate under which the units were drawn.
    rate = models.FloatField()
    # Empty for a skill, whose rows would otherwise multiply by the days.
    day = models.CharField(max_length=10, blank=True)
    n = models.BigIntegerField()
    total = models.FloatField()
    squares = models.FloatField()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["tenant_id", "agent_id", "subject", "arm", "rate", "day"], name="one_tally"
            )
        ]


class UnitState(AgentModel):
    """What one session or user has put into the tallies, so that it counts once in each."""

    unit = models.CharField(max_length=32)
    # By tally: [rewarded runs, their total, the day that it is counted under].
    parts = JsonField()
    updated_at = models.DateTimeField(db_index=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["tenant_id", "agent_id", "unit"], name="one_unit_state")
        ]
