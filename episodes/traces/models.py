from django.db import models
from django.utils import timezone

from accounts.fields import JsonText
from accounts.tenancy import TenantModel
from episodes.models import Episode


class Trace(TenantModel):
    """What is known of a trace. It belongs to no agent, since a later span may name another."""

    trace_id = models.CharField(max_length=32)
    # None until an agent's or a model's span has arrived.
    episode = models.OneToOneField(Episode, models.CASCADE, null=True, related_name="+")
    episode_agent_id = models.CharField(max_length=128, blank=True)
    user_id = models.CharField(max_length=256, blank=True)
    # Its episode is kept from learning until then, unless the outermost span arrives.
    open_until = models.DateTimeField(null=True)
    # Rises with each write, so that an export can tell that it read an older state.
    revision = models.IntegerField(default=1)
    updated_at = models.DateTimeField(default=timezone.now)
    summary = JsonText()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["tenant_id", "trace_id"], name="one_episode_per_trace")
        ]
        indexes = [
            models.Index(
                fields=["open_until"],
                condition=models.Q(open_until__isnull=False),
                name="trace_still_open",
            ),
            models.Index(
                fields=["tenant_id", "user_id"],
                condition=models.Q(episode=None),
                name="trace_held_by_user",
            ),
        ]
