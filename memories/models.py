from datetime import datetime

from django.db import models
from django.utils import timezone

from accounts.fields import JsonField
from accounts.models import public_id
from accounts.prepared import prepared
from accounts.tenancy import AgentModel, TenantModel
from accounts.vectors import StoredVector


class Memory(AgentModel):
    class Kind(models.TextChoices):
        FACT = "fact"
        PREFERENCE = "preference"
        LESSON = "lesson"

    class Status(models.TextChoices):
        ACTIVE = "active"
        PENDING = "pending"

    MAX_CHARS = 4000

    id = public_id("mem")
    # Empty when the memory is the whole agent's.
    user_id = models.CharField(max_length=256, blank=True)
    kind = models.CharField(max_length=10, choices=Kind)
    status = models.CharField(max_length=7, choices=Status)
    content = models.TextField()
    digest = models.CharField(max_length=32)
    confidence = models.FloatField(default=0.8)
    findings = JsonField(default=list)
    hold_reason = models.CharField(max_length=200, blank=True)
    # While it is pending: the memories that approving it may supersede.
    replaces = JsonField(default=list)
    # When it was said, which decides which of two memories is the newer.
    observed_at = models.DateTimeField(default=timezone.now)
    valid_from = models.DateTimeField(default=timezone.now)
    invalid_at = models.DateTimeField(null=True)
    superseded_by = models.CharField(max_length=40, blank=True)
    # The agent's `memories_generation` at this memory's last change.
    generation = models.BigIntegerField(default=0)
    created_by = models.CharField(max_length=300)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        verbose_name_plural = "memories"
        constraints = [
            models.UniqueConstraint(
                fields=["tenant_id", "agent_id", "user_id", "digest"],
                condition=models.Q(invalid_at=None),
                name="one_current_copy",
            )
        ]
        indexes = [
            models.Index(
                fields=["tenant_id", "user_id", "agent_id", "generation"], name="memory_by_change"
            ),
            models.Index(fields=["tenant_id", "status", "created_at"], name="memory_by_status"),
            models.Index(
                fields=["tenant_id", "agent_id", "status", "created_at"], name="memory_by_time"
            ),
        ]

    def scope(self) -> "models.QuerySet[Memory]":
        """The memories that this one can repeat or supersede."""
        return Memory.objects.filter(agent_id=self.agent_id, user_id=self.user_id)

    def repeated(self) -> "Memory | None":
        return next(iter(_current_copy(self.agent_id, self.user_id, self.digest)), None)

    @property
    def is_learned(self) -> bool:
        return self.created_by.startswith("system:")


@prepared
def _current_copy(agent_id: str, user_id: str, digest: str) -> models.QuerySet[Memory]:
    return Memory.objects.filter(agent_id=agent_id, user_id=user_id, digest=digest, invalid_at=None)


def valid_at(moment: datetime) -> models.Q:
    still_valid = models.Q(invalid_at=None) | models.Q(invalid_at__gt=moment)
    return models.Q(valid_from__lte=moment) & still_valid


class MemoryVector(StoredVector):
    job_kind, counter = "embed_memories", "memories_generation"

    item = models.OneToOneField(Memory, models.CASCADE, primary_key=True, related_name="vector")

    @classmethod
    def items(cls) -> models.QuerySet[Memory]:
        # Superseded ones too, for a recall `as_of` their time.
        return Memory.all_tenants.filter(status=Memory.Status.ACTIVE).annotate(
            owner=models.F("agent_id")
        )

    @staticmethod
    def texts(item: Memory) -> list[str]:
        return [item.content]


class MemorySource(TenantModel):
    """A run that a memory came from."""

    # None once a person has deleted the memory, so that the run does not teach it again.
    memory = models.ForeignKey(Memory, models.SET_NULL, null=True, related_name="+", db_index=False)
    episode_id = models.CharField(max_length=40, db_index=True)
    # Whose run it was. It outlives the run, so that erasure still finds a shared memory.
    user_id = models.CharField(max_length=256, blank=True, db_index=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["memory", "episode_id"], name="one_memory_source")
        ]


class Profile(AgentModel):
    """A short card on one user, made from their memories."""

    id = public_id("pro")
    user_id = models.CharField(max_length=256)
    is_stale = models.BooleanField(default=True)
    # Rises with each change to the user's memories, so that a job can tell that it read older ones.
    changes = models.BigIntegerField(default=0)
    updated_at = models.DateTimeField(default=timezone.now)
    card = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["tenant_id", "user_id", "agent_id"], name="one_profile")
        ]


@prepared
def profile_of(agent_id: str, user_id: str) -> models.QuerySet[Profile]:
    """The one, or none."""
    return Profile.objects.filter(agent_id=agent_id, user_id=user_id)
