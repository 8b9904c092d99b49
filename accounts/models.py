from functools import partial

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.validators import UnicodeUsernameValidator
from django.db import models
from django.utils import timezone

from accounts.fields import JsonField
from accounts.tenancy import AgentModel, TenantModel
from myelinate.core.ids import new_id


def public_id(prefix: str) -> models.CharField:
    return models.CharField(
        primary_key=True, max_length=40, default=partial(new_id, prefix), editable=False
    )


class Installation(models.Model):
    """The one row that says which secret key this database's replicas share."""

    secret_key_fingerprint = models.CharField(max_length=64)


class User(AbstractBaseUser):
    """A person who signs in to the console. What they may do is in their memberships."""

    username = models.CharField(
        max_length=150, unique=True, validators=[UnicodeUsernameValidator()]
    )
    is_active = models.BooleanField(default=True)
    is_superuser = models.BooleanField(default=False)

    objects = BaseUserManager()
    USERNAME_FIELD = "username"


class Membership(TenantModel):
    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    scopes = JsonField(default=list)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant_id", "user"], name="one_membership")]


class SignInLink(TenantModel):
    token_hash = models.CharField(primary_key=True, max_length=64)
    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    expires_at = models.DateTimeField()


class Agent(AgentModel):
    """An agent's lock, policy and change counters. The row of agent `*` is the tenant's."""

    id = public_id("agt")
    preset = models.CharField(max_length=16, blank=True)
    overrides = JsonField(default=dict)
    skills_generation = models.BigIntegerField(default=0)
    memories_generation = models.BigIntegerField(default=0)
    memories_deleted = models.BigIntegerField(default=0)
    users_erased = models.BigIntegerField(default=0)
    episodes_recorded = models.BigIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant_id", "agent_id"], name="one_agent")]


class ApiKey(TenantModel):
    id = public_id("key")
    name = models.CharField(max_length=200)
    key_hash = models.CharField(max_length=64, unique=True)
    scopes = JsonField()
    agent_ids = JsonField(null=True)
    created_by = models.CharField(max_length=300)
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(null=True)
    revoked_at = models.DateTimeField(null=True)

    class Meta:
        verbose_name = "API key"
        indexes = [models.Index(fields=["tenant_id", "created_at"], name="key_by_time")]


class AuditEntry(TenantModel):
    id = public_id("aud")
    actor = models.CharField(max_length=300)
    action = models.CharField(max_length=64)
    resource = models.CharField(max_length=300)
    details = JsonField(default=dict)
    request_id = models.CharField(max_length=128, blank=True)
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        verbose_name_plural = "audit log"
        indexes = [
            models.Index(fields=["tenant_id", "at"], name="audit_by_time"),
            models.Index(fields=["tenant_id", "resource"], name="audit_by_resource"),
        ]


class Usage(TenantModel):
    day = models.DateField()
    purpose = models.CharField(max_length=32)
    agent_id = models.CharField(max_length=128)
    calls = models.BigIntegerField()
    input_tokens = models.BigIntegerField()
    output_tokens = models.BigIntegerField()

    class Meta:
        verbose_name_plural = "usage"
        constraints = [
            models.UniqueConstraint(
                fields=["tenant_id", "day", "purpose", "agent_id"], name="one_usage_row"
            )
        ]


class Reservation(AgentModel):
    """The most tokens that a model call under way can spend."""

    tokens = models.BigIntegerField()
    expires_at = models.DateTimeField()


class Job(TenantModel):
    class Status(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"

    id = public_id("job")
    kind = models.CharField(max_length=32)
    payload = JsonField(default=dict)
    status = models.CharField(max_length=8, choices=Status, default=Status.QUEUED)
    lane = models.CharField(max_length=300)
    # Jobs with the same value here run one at a time.
    exclusion = models.CharField(max_length=340)
    # Until it is first claimed, a job absorbs further requests for its kind and lane.
    is_fresh = models.BooleanField(default=True)
    attempts = models.IntegerField(default=0)
    run_at = models.DateTimeField()
    lease = models.CharField(max_length=40, blank=True)
    leased_until = models.DateTimeField(null=True)
    error = models.TextField(blank=True)
    result = JsonField(default=dict)
    created_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["tenant_id", "kind", "lane"],
                condition=models.Q(is_fresh=True),
                name="one_fresh_job_per_lane",
            ),
            models.UniqueConstraint(
                fields=["tenant_id", "exclusion"],
                condition=models.Q(status="running"),
                name="one_running_job_per_exclusion",
            ),
        ]
        indexes = [
            models.Index(fields=["status", "tenant_id", "run_at"], name="job_by_due_time"),
            models.Index(fields=["tenant_id", "created_at"], name="job_by_time"),
        ]


class Timer(models.Model):
    """When an entry of the schedule is next due. Whoever moves it on runs the entry."""

    name = models.CharField(primary_key=True, max_length=32)
    due_at = models.DateTimeField()
