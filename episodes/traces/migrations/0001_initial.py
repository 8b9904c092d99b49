import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import accounts.fields
import accounts.tenancy


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("episodes", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Trace",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "tenant_id",
                    models.CharField(
                        default=accounts.tenancy.current_tenant, editable=False, max_length=128
                    ),
                ),
                ("trace_id", models.CharField(max_length=32)),
                ("episode_agent_id", models.CharField(blank=True, max_length=128)),
                ("user_id", models.CharField(blank=True, max_length=256)),
                ("open_until", models.DateTimeField(null=True)),
                ("revision", models.IntegerField(default=1)),
                ("updated_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("summary", accounts.fields.JsonText()),
                (
                    "episode",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="episodes.episode",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("open_until__isnull", False)),
                        fields=["open_until"],
                        name="trace_still_open",
                    ),
                    models.Index(
                        condition=models.Q(("episode", None)),
                        fields=["tenant_id", "user_id"],
                        name="trace_held_by_user",
                    ),
                ],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("tenant_id", "trace_id"), name="one_episode_per_trace"
                    )
                ],
            },
        ),
    ]
