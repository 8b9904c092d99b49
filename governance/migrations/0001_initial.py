import functools

import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import accounts.fields
import accounts.tenancy
import myelinate.core.ids


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("skills", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Assignment",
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
                ("experiment_id", models.CharField(max_length=40)),
                ("unit", models.CharField(max_length=32)),
                ("arm", models.CharField(max_length=9)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("experiment_id", "unit"), name="one_assignment")
                ],
            },
        ),
        migrations.CreateModel(
            name="Changeset",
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
                        default=functools.partial(myelinate.core.ids.new_id, *("cs",), **{}),
                        editable=False,
                        max_length=40,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("approved", "Queued"),
                            ("canary", "Canary"),
                            ("applied", "Applied"),
                            ("rejected", "Rejected"),
                            ("failed", "Failed"),
                        ],
                        default="pending",
                        max_length=8,
                    ),
                ),
                (
                    "source",
                    models.CharField(
                        choices=[
                            ("reflection", "Reflection"),
                            ("evolution", "Evolution"),
                            ("curation", "Curation"),
                            ("retraction", "Retraction"),
                            ("api", "Authored"),
                            ("import", "Import"),
                        ],
                        max_length=10,
                    ),
                ),
                (
                    "risk",
                    models.CharField(
                        choices=[("low", "Low"), ("medium", "Medium"), ("high", "High")],
                        max_length=6,
                    ),
                ),
                ("skill_name", models.CharField(max_length=64)),
                ("skill_id", models.CharField(blank=True, max_length=40)),
                ("base_version", models.IntegerField()),
                ("applied_version", models.IntegerField(null=True)),
                ("result_digest", models.CharField(max_length=32)),
                ("is_flagged", models.BooleanField()),
                ("eval_score", models.FloatField(null=True)),
                ("baseline_score", models.FloatField(null=True)),
                ("authors", models.JSONField(default=list)),
                ("hold_reason", models.CharField(blank=True, max_length=300)),
                ("reviewer", models.CharField(blank=True, max_length=300)),
                ("skip_canary", models.BooleanField(default=False)),
                ("superseded_by", models.CharField(blank=True, max_length=40)),
                ("undone_by", models.CharField(blank=True, max_length=300)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("updated_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("review_comment", models.TextField(blank=True)),
                ("reason", models.TextField(blank=True)),
                ("rationale", models.TextField(blank=True)),
                ("findings", models.JSONField(default=list)),
                ("ops", accounts.fields.JsonText()),
            ],
            options={
                "indexes": [
                    models.Index(
                        fields=["tenant_id", "status", "created_at"], name="changeset_by_status"
                    ),
                    models.Index(fields=["tenant_id", "created_at"], name="changeset_by_time"),
                    models.Index(
                        fields=["tenant_id", "agent_id", "skill_name"], name="changeset_by_skill"
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Lesson",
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
                ("rule_id", models.CharField(max_length=16)),
                (
                    "changeset",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="governance.changeset",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Support",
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
                ("from_feedback", models.BooleanField()),
                (
                    "lesson",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="governance.lesson",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Tally",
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
                ("subject", models.CharField(blank=True, max_length=40)),
                ("arm", models.CharField(max_length=16)),
                ("rate", models.FloatField()),
                ("day", models.CharField(blank=True, max_length=10)),
                ("n", models.BigIntegerField()),
                ("total", models.FloatField()),
                ("squares", models.FloatField()),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("tenant_id", "agent_id", "subject", "arm", "rate", "day"),
                        name="one_tally",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="UnitState",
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
                ("unit", models.CharField(max_length=32)),
                ("parts", models.JSONField()),
                ("updated_at", models.DateTimeField(db_index=True)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("tenant_id", "agent_id", "unit"), name="one_unit_state"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="ChangesetRun",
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
                (
                    "changeset",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="governance.changeset",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("changeset", "episode_id"), name="one_changeset_run"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Experiment",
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
                        default=functools.partial(myelinate.core.ids.new_id, *("exp",), **{}),
                        editable=False,
                        max_length=40,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("running", "Running"),
                            ("promoted", "Promoted"),
                            ("rejected", "Rejected"),
                            ("expired", "Expired"),
                        ],
                        default="running",
                        max_length=8,
                    ),
                ),
                ("incumbent_n", models.IntegerField(default=0)),
                ("incumbent_total", models.FloatField(default=0)),
                ("candidate_n", models.IntegerField(default=0)),
                ("candidate_total", models.FloatField(default=0)),
                ("started_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("credited_at", models.DateTimeField(null=True)),
                ("ended_at", models.DateTimeField(null=True)),
                ("reason", models.TextField(blank=True)),
                ("content", models.JSONField()),
                (
                    "changeset",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="governance.changeset",
                    ),
                ),
                (
                    "skill",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="skills.skill",
                    ),
                ),
            ],
            options={
                "verbose_name": "canary",
                "verbose_name_plural": "canaries",
                "indexes": [
                    models.Index(
                        fields=["tenant_id", "agent_id", "started_at"], name="canary_by_time"
                    )
                ],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("status", "running")),
                        fields=("skill",),
                        name="one_running_canary",
                    )
                ],
            },
        ),
        migrations.AddConstraint(
            model_name="lesson",
            constraint=models.UniqueConstraint(
                fields=("tenant_id", "agent_id", "digest"), name="one_lesson"
            ),
        ),
        migrations.AddConstraint(
            model_name="support",
            constraint=models.UniqueConstraint(fields=("lesson", "episode_id"), name="one_support"),
        ),
    ]
