import functools

import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import accounts.fields
import accounts.tenancy
import myelinate.core.ids


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Contribution",
            fields=[
                (
                    "tenant_id",
                    models.CharField(
                        default=accounts.tenancy.current_tenant, editable=False, max_length=128
                    ),
                ),
                ("episode_id", models.CharField(max_length=40, primary_key=True, serialize=False)),
                ("user_id", models.CharField(max_length=256)),
            ],
            options={
                "indexes": [
                    models.Index(fields=["tenant_id", "user_id"], name="contribution_by_user")
                ],
            },
        ),
        migrations.CreateModel(
            name="Episode",
            fields=[
                (
                    "tenant_id",
                    models.CharField(
                        default=accounts.tenancy.current_tenant, editable=False, max_length=128
                    ),
                ),
                ("agent_id", models.CharField(max_length=128)),
                ("holdout", models.BooleanField(default=False)),
                ("holdout_rate", models.FloatField(null=True)),
                ("served", models.JSONField(default=list)),
                ("user_id", models.CharField(blank=True, max_length=256)),
                ("session_id", models.CharField(blank=True, max_length=256)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "id",
                    models.CharField(
                        default=functools.partial(myelinate.core.ids.new_id, *("ep",), **{}),
                        editable=False,
                        max_length=40,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("key_digest", models.CharField(max_length=32, null=True)),
                ("recall_id", models.CharField(max_length=64, null=True)),
                ("session_unit", models.CharField(blank=True, max_length=32)),
                ("canary_unit", models.CharField(blank=True, max_length=32)),
                (
                    "outcome",
                    models.CharField(
                        choices=[
                            ("success", "Success"),
                            ("failure", "Failure"),
                            ("partial", "Partial"),
                            ("unknown", "Unknown"),
                        ],
                        max_length=7,
                    ),
                ),
                ("feedback_score", models.FloatField(null=True)),
                ("judge_confidence", models.FloatField(null=True)),
                ("judged_score", models.FloatField(null=True)),
                ("reward", models.FloatField(null=True)),
                (
                    "learning",
                    models.CharField(
                        choices=[
                            ("open", "Waiting for the rest of its trace"),
                            ("waiting", "Not read yet"),
                            ("proposed", "Fed a changeset"),
                            ("no_signal", "No reliable outcome"),
                            ("transient", "Looks like an outage"),
                            ("nothing_new", "No lesson found"),
                            ("already_known", "Already known"),
                            ("rejected_before", "Its lesson was rejected before"),
                            ("read_only", "Its skill is locked or disabled"),
                            ("queue_full", "Too many changes to its skill wait for review"),
                            ("model_failed", "The learner failed"),
                            ("retracted", "Retracted"),
                        ],
                        default="waiting",
                        max_length=16,
                    ),
                ),
                ("signals", models.IntegerField(default=0)),
                ("duration_ms", models.BigIntegerField(null=True)),
                ("framework", models.CharField(blank=True, max_length=64)),
                ("recorded_by", models.CharField(max_length=300)),
                ("occurred_at", models.DateTimeField(null=True)),
                ("tags", models.JSONField(default=list)),
                ("task_digest", models.CharField(max_length=32)),
                ("task", models.TextField(blank=True)),
                ("error", models.TextField(blank=True)),
                ("verification", models.JSONField(null=True)),
                ("metadata", models.JSONField(default=dict)),
                ("tool_calls", accounts.fields.JsonText(default=list)),
                ("messages", accounts.fields.JsonText(default=list)),
            ],
            options={
                "indexes": [
                    models.Index(fields=["tenant_id", "created_at"], name="episode_by_time"),
                    models.Index(
                        fields=["tenant_id", "agent_id", "created_at", "id"],
                        name="episode_by_agent",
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
                ],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("key_digest__isnull", False)),
                        fields=("key_digest",),
                        name="one_episode_per_key",
                    ),
                    models.UniqueConstraint(
                        condition=models.Q(("recall_id__isnull", False)),
                        fields=("recall_id",),
                        name="one_episode_per_recall",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Recall",
            fields=[
                (
                    "tenant_id",
                    models.CharField(
                        default=accounts.tenancy.current_tenant, editable=False, max_length=128
                    ),
                ),
                ("agent_id", models.CharField(max_length=128)),
                ("holdout", models.BooleanField(default=False)),
                ("holdout_rate", models.FloatField(null=True)),
                ("served", models.JSONField(default=list)),
                ("user_id", models.CharField(blank=True, max_length=256)),
                ("session_id", models.CharField(blank=True, max_length=256)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "id",
                    models.CharField(
                        default=functools.partial(myelinate.core.ids.new_id, *("rec",), **{}),
                        editable=False,
                        max_length=40,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("query", models.TextField()),
            ],
            options={
                "indexes": [
                    models.Index(
                        fields=["tenant_id", "agent_id", "created_at"], name="recall_by_time"
                    ),
                    models.Index(fields=["tenant_id", "user_id"], name="recall_by_user"),
                    models.Index(fields=["tenant_id", "created_at"], name="recall_by_age"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Feedback",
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
                ("agent_id", models.CharField(max_length=128)),
                ("digest", models.CharField(max_length=32)),
                ("score", models.FloatField()),
                ("source", models.CharField(max_length=64)),
                ("is_retracted", models.BooleanField(default=False)),
                ("created_by", models.CharField(max_length=300)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("comment", models.TextField(blank=True)),
                ("correction", models.TextField(blank=True)),
                (
                    "episode",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="episodes.episode",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("episode", "digest"), name="one_feedback")
                ],
            },
        ),
    ]
