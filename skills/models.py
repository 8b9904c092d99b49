from functools import cached_property

from django.db import models
from django.utils import timezone

from accounts.fields import JsonText
from accounts.models import public_id
from accounts.tenancy import AgentModel, TenantModel
from accounts.vectors import StoredVector
from skills.document import Document
from skills.ranking import texts_to_embed


class Skill(AgentModel):
    """A skill's identity and switches. Its content is in its versions."""

    class Status(models.TextChoices):
        ACTIVE = "active"
        STALE = "stale"
        ARCHIVED = "archived"
        DEPRECATED = "deprecated"

    id = public_id("skl")
    name = models.CharField(max_length=64)
    description = models.TextField()
    version = models.IntegerField(default=0)
    status = models.CharField(max_length=10, choices=Status, default=Status.ACTIVE)
    pinned = models.BooleanField(default=False)
    locked = models.BooleanField(default=False)
    is_learned = models.BooleanField(default=False)
    # The success rate in coarse steps, so that few runs make the recall indexes refresh.
    prior = models.FloatField(default=0.5)
    # What governance has under way, kept here so that recall need not ask.
    experiment_id = models.CharField(max_length=40, blank=True)
    guarded_since = models.IntegerField(null=True)
    # The agent's `skills_generation` at this skill's last change.
    generation = models.BigIntegerField(default=0)
    created_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["tenant_id", "agent_id", "name"], name="one_skill_name")
        ]
        indexes = [
            models.Index(fields=["tenant_id", "agent_id", "generation"], name="skill_by_change")
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def is_served(self) -> bool:
        return self.status in (Skill.Status.ACTIVE, Skill.Status.STALE)


class SkillVersion(TenantModel):
    skill = models.ForeignKey(Skill, models.PROTECT, related_name="+", db_index=False)
    version = models.IntegerField()
    source = models.CharField(max_length=32)
    changeset_id = models.CharField(max_length=40, blank=True)
    created_by = models.CharField(max_length=300)
    created_at = models.DateTimeField(default=timezone.now)
    content = JsonText()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["skill", "version"], name="one_row_per_version")
        ]

    @cached_property
    def document(self) -> Document:
        return Document.from_json(self.content)


class SkillVector(StoredVector):
    job_kind, counter = "embed_skills", "skills_generation"

    item = models.OneToOneField(
        SkillVersion, models.CASCADE, primary_key=True, related_name="vector"
    )

    @classmethod
    def items(cls) -> models.QuerySet[SkillVersion]:
        # Every version, for a recall `as_of` its time.
        return SkillVersion.all_tenants.annotate(owner=models.F("skill__agent_id"))

    @staticmethod
    def texts(item: SkillVersion) -> list[str]:
        return texts_to_embed(item.document)


class StatusChange(TenantModel):
    """When a skill stopped or resumed being served, which a recall `as_of` a past time needs."""

    skill = models.ForeignKey(Skill, models.PROTECT, related_name="+")
    status = models.CharField(max_length=10, choices=Skill.Status)
    at = models.DateTimeField(default=timezone.now)


class SkillUse(TenantModel):
    skill_id = models.CharField(max_length=40)
    uses = models.BigIntegerField(default=0)
    rewarded = models.BigIntegerField(default=0)
    reward_total = models.FloatField(default=0)
    # The last day on which it was recalled, viewed or loaded.
    used_on = models.DateField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["tenant_id", "skill_id"], name="one_skill_use")
        ]


class RuleSetUse(TenantModel):
    """How many runs were given exactly these rules: one write per skill, not one per rule."""

    skill_id = models.CharField(max_length=40)
    digest = models.CharField(max_length=32)
    uses = models.BigIntegerField()
    rule_ids = models.TextField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["tenant_id", "skill_id", "digest"], name="one_rule_set")
        ]


class RuleEffect(TenantModel):
    skill_id = models.CharField(max_length=40)
    rule_id = models.CharField(max_length=16)
    helpful = models.BigIntegerField()
    harmful = models.BigIntegerField()
    neutral = models.BigIntegerField()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["tenant_id", "skill_id", "rule_id"], name="one_rule_effect"
            )
        ]


class RuleSource(TenantModel):
    """A run that taught a rule."""

    skill_id = models.CharField(max_length=40)
    rule_id = models.CharField(max_length=16)
    episode_id = models.CharField(max_length=40, db_index=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["skill_id", "rule_id", "episode_id"], name="one_rule_source"
            )
        ]
