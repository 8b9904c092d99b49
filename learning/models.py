from django.db import models

from accounts.tenancy import TenantModel


class KeptApart(TenantModel):
    """Two rules that look alike and were judged to differ, so that nobody is asked again."""

    skill_id = models.CharField(max_length=40)
    digest = models.CharField(max_length=32)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["skill_id", "digest"], name="one_kept_pair")]


class Nomination(TenantModel):
    """A skill's uses when it was last sent to evolve. It goes again only on new evidence."""

    skill_id = models.CharField(primary_key=True, max_length=40)
    uses = models.BigIntegerField()
