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
            name="RuleEffect",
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
                ("skill_id", models.CharField(max_length=40)),
                ("rule_id", models.CharField(max_length=16)),
                ("helpful", models.BigIntegerField()),
                ("harmful", models.BigIntegerField()),
                ("neutral", models.BigIntegerField()),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("tenant_id", "skill_id", "rule_id"), name="one_rule_effect"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="RuleSetUse",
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
                ("skill_id", models.CharField(max_length=40)),
                ("digest", models.CharField(max_length=32)),
                ("uses", models.BigIntegerField()),
                ("rule_ids", models.TextField()),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("tenant_id", "skill_id", "digest"), name="one_rule_set"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="RuleSource",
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
                ("skill_id", models.CharField(max_length=40)),
                ("rule_id", models.CharField(max_length=16)),
                ("episode_id", models.CharField(db_index=True, max_length=40)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("skill_id", "rule_id", "episode_id"), name="one_rule_source"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Skill",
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
                        default=functools.partial(myelinate.core.ids.new_id, *("skl",), **{}),
                        editable=False,
                        max_length=40,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("name", models.CharField(max_length=64)),
                ("description", models.TextField()),
                ("version", models.IntegerField(default=0)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("active", "Active"),
                            ("stale", "Stale"),
                            ("archived", "Archived"),
                            ("deprecated", "Deprecated"),
                        ],
                        default="active",
                        max_length=10,
                    ),
                ),
                ("pinned", models.BooleanField(default=False)),
                ("locked", models.BooleanField(default=False)),
                ("is_learned", models.BooleanField(default=False)),
                ("prior", models.FloatField(default=0.5)),
                ("experiment_id", models.CharField(blank=True, max_length=40)),
                ("guarded_since", models.IntegerField(null=True)),
                ("generation", models.BigIntegerField(default=0)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("updated_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                "indexes": [
                    models.Index(
                        fields=["tenant_id", "agent_id", "generation"], name="skill_by_change"
                    )
                ],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("tenant_id", "agent_id", "name"), name="one_skill_name"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="SkillUse",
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
                ("skill_id", models.CharField(max_length=40)),
                ("uses", models.BigIntegerField(default=0)),
                ("rewarded", models.BigIntegerField(default=0)),
                ("reward_total", models.FloatField(default=0)),
                ("used_on", models.DateField(null=True)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("tenant_id", "skill_id"), name="one_skill_use")
                ],
            },
        ),
        migrations.CreateModel(
            name="StatusChange",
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
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("active", "Active"),
                            ("stale", "Stale"),
                            ("archived", "Archived"),
                            ("deprecated", "Deprecated"),
                        ],
                        max_length=10,
                    ),
                ),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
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
                "abstract": False,
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="SkillVersion",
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
                ("version", models.IntegerField()),
                ("source", models.CharField(max_length=32)),
                ("changeset_id", models.CharField(blank=True, max_length=40)),
                ("created_by", models.CharField(max_length=300)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("content", accounts.fields.JsonText()),
                (
                    "skill",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="skills.skill",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("skill", "version"), name="one_row_per_version")
                ],
            },
        ),
    ]
