import functools

import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import accounts.tenancy
import myelinate.core.ids


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Memory",
            fields=[
                (
                    "tenant_id",
                    models.CharField(
                        default=accounts.tenancy.current_tenant, editable=False, max_length=128
                    ),
                ),
                ("agent_id", models.CharField(max_length=128)),
                (
                    "id",
                    models.CharField(
                        default=functools.partial(myelinate.core.ids.new_id, *("mem",), **{}),
                        editable=False,
                        max_length=40,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("user_id", models.CharField(blank=True, max_length=256)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("fact", "Fact"),
                            ("preference", "Preference"),
                            ("lesson", "Lesson"),
                        ],
                        max_length=10,
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[("active", "Active"), ("pending", "Pending")], max_length=7
                    ),
                ),
                ("content", models.TextField()),
                ("digest", models.CharField(max_length=32)),
                ("confidence", models.FloatField(default=0.8)),
                ("findings", models.JSONField(default=list)),
                ("hold_reason", models.CharField(blank=True, max_length=200)),
                ("replaces", models.JSONField(default=list)),
                ("observed_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("valid_from", models.DateTimeField(default=django.utils.timezone.now)),
                ("invalid_at", models.DateTimeField(null=True)),
                ("superseded_by", models.CharField(blank=True, max_length=40)),
                ("generation", models.BigIntegerField(default=0)),
                ("created_by", models.CharField(max_length=300)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                "verbose_name_plural": "memories",
                "indexes": [
                    models.Index(
                        fields=["tenant_id", "user_id", "agent_id", "generation"],
                        name="memory_by_change",
                    ),
                    models.Index(
                        fields=["tenant_id", "status", "created_at"], name="memory_by_status"
                    ),
                    models.Index(
                        fields=["tenant_id", "agent_id", "status", "created_at"],
                        name="memory_by_time",
                    ),
                ],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("invalid_at", None)),
                        fields=("tenant_id", "agent_id", "user_id", "digest"),
                        name="one_current_copy",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Profile",
            fields=[
                (
                    "tenant_id",
                    models.CharField(
                        default=accounts.tenancy.current_tenant, editable=False, max_length=128
                    ),
                ),
                ("agent_id", models.CharField(max_length=128)),
                (
                    "id",
                    models.CharField(
                        default=functools.partial(myelinate.core.ids.new_id, *("pro",), **{}),
                        editable=False,
                        max_length=40,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("user_id", models.CharField(max_length=256)),
                ("is_stale", models.BooleanField(default=True)),
                ("changes", models.BigIntegerField(default=0)),
                ("updated_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("card", models.TextField(blank=True)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("tenant_id", "user_id", "agent_id"), name="one_profile"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="MemorySource",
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
                ("episode_id", models.CharField(db_index=True, max_length=40)),
                ("user_id", models.CharField(blank=True, db_index=True, max_length=256)),
                (
                    "memory",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="memories.memory",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("memory", "episode_id"), name="one_memory_source"
                    )
                ],
            },
        ),
    ]
