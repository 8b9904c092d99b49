from django.db import models

from accounts.models import User


class Identity(models.Model):
    """Who a console user is at the provider. Names and addresses can change hands; this cannot."""

    issuer = models.TextField()
    subject = models.CharField(max_length=255)
    user = models.OneToOneField(User, models.CASCADE, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["issuer", "subject"], name="one_identity")]
