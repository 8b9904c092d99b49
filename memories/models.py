from datetime import datetime

from django.db import models
from django.utils import timezone

from accounts.models import public_id
from accounts.tenancy import AgentModel, TenantModel


class Memory(AgentModel):
    class Kind(models.TextChoices):
        FACT = "fact"
        PREFERENCE = "preference"
        LESSON = "lesson"

    class Status(models.TextChoices):
        ACTIVE = "active"
        PENDING = "pending"

    id = public_id("mem")
    # Empty when the memory is the whole agent's.
    user_id = models.CharField(max_length=256, blank=True)
    kind = models.CharField(max_length=10, choices=Kind)
    status = models.CharField(max_length=7, choices=Status)
    content = models.TextField()
    digest = models.CharField(max_length=32)
    confidence = models.FloatField(default=0.8)
    findings = models.JSONField(default=list)
    hold_reason = models.CharField(max_length=200, blank=True)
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
                fields=["tenant_id", "agent_id", "user_id", "generation"], name="memory_by_change"
            ),
            models.Index(
                fields=["tenant_id", "agent_id", "status", "created_at"], name="memory_by_time"
            ),
        ]

    @property
    def is_learned(self) -> bool:
        return self.created_by.startswith("system:")


def valid_at(moment: datetime) -> models.Q:
    still_valid = models.Q(invalid_at=None) | models.Q(invalid_at__gt=moment)
    return models.Q(valid_from__lte=moment) & still_valid


class MemorySource(TenantModel):
    """A run that a memory came from."""

    memory = models.ForeignKey(Memory, models.CASCADE, related_name="+", db_index=False)
    episode_id = models.CharField(max_length=40, db_index=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["memory", "episode_id"], name="one_memory_source")
        ]
