"""Stored vectors: the jobs that make them after a write, and how the indexes hear of them."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any, ClassVar

import numpy as np
from django.db import models, transaction

from accounts.agents import agent_lock
from accounts.jobs import job_enqueue, job_finishing
from accounts.models import Agent, Job
from accounts.tenancy import AgentModel, current_tenant, tenant_scope
from myelinate.core.config import config
from myelinate.core.meaning import Space
from myelinate.core.search import Meaning

_ITEMS_PER_CALL = 16
# Then the job makes way for other work.
_ITEMS_PER_JOB = 512
_KEYS_PER_QUERY = 500
_STORED = np.dtype("<f2")


class StoredVector(AgentModel):
    """A subclass adds `item`, a one-to-one key named `vector` in reverse, and goes with it."""

    job_kind: ClassVar[str]
    counter: ClassVar[str]
    """The agent's generation number that the items' indexes watch."""

    space = models.CharField(max_length=32)
    generation = models.BigIntegerField()
    numbers = models.BinaryField()

    class Meta:
        abstract = True
        indexes = [
            models.Index(fields=["tenant_id", "agent_id", "generation"], name="%(class)s_by_change")
        ]

    @classmethod
    def items(cls) -> models.QuerySet[Any]:
        """Every tenant's rows that should have a vector, with their agent as `owner`."""
        raise NotImplementedError

    @staticmethod
    def texts(item: Any) -> list[str]:
        raise NotImplementedError

    @classmethod
    def lacking(cls, space: str) -> models.QuerySet[Any]:
        return cls.items().exclude(vector__space=space)

    @classmethod
    def request(cls, agent_id: str) -> None:
        """Have the agent's new items embedded. The caller holds its lock."""
        if config().has_embedder:
            job_enqueue(cls.job_kind, lane=agent_id)

    @classmethod
    def read(cls, space: str, *fields: str, **where: Any) -> Iterator[tuple[Any, ...]]:
        """Rows of a meaning and then `fields`."""
        rows = cls.objects.filter(space=space, **where)
        for numbers, *values in rows.values_list("numbers", *fields):
            yield Meaning(space, np.frombuffer(numbers, _STORED).astype(np.float32)), *values


def tables() -> dict[str, type[StoredVector]]:
    return {table.job_kind: table for table in StoredVector.__subclasses__()}


def vectors_sweep(space: str) -> None:
    """Queue a job for each agent, of any tenant, with items that this model has not embedded."""
    for table in tables().values():
        for tenant, agent_id in table.lacking(space).values_list("tenant_id", "owner").distinct():
            with tenant_scope(tenant), transaction.atomic():
                agent_lock(agent_id)
                table.request(agent_id)


def vectors_fill(job: Job, space: Space) -> None:
    """Embed the agent's items that lack it, newest first. Raises EmbeddingFailed."""
    table, own = tables()[job.kind], {"tenant_id": current_tenant(), "owner": job.lane}
    lacking = table.lacking(space.id).filter(**own).order_by("-created_at")
    ids = list(lacking.values_list("pk", flat=True)[:_ITEMS_PER_JOB])
    for start in range(0, len(ids), _ITEMS_PER_CALL):
        if items := list(table.items().filter(pk__in=ids[start : start + _ITEMS_PER_CALL])):
            meanings = space.of_items([table.texts(item) for item in items])
            _store(table, job.lane, {i.pk: m for i, m in zip(items, meanings, strict=True)})
    if len(ids) == _ITEMS_PER_JOB:
        with job_finishing(job):
            agent_lock(job.lane)
            table.request(job.lane)


@transaction.atomic
def _store(table: type[StoredVector], agent_id: str, meanings: dict[Any, Meaning]) -> None:
    agent = agent_lock(agent_id)
    generation = getattr(agent, table.counter) + 1
    setattr(agent, table.counter, generation)
    agent.save(update_fields=[table.counter])
    # An item may have been erased during the call.
    present = table.items().filter(pk__in=meanings).values_list("pk", flat=True)
    table.objects.filter(pk__in=meanings).delete()
    table.objects.bulk_create(
        table(
            pk=pk,  # type: ignore[misc]  # The key is the subclass's.
            agent_id=agent_id,
            space=meanings[pk].space,
            generation=generation,
            numbers=meanings[pk].vector.astype(_STORED).tobytes(),
        )
        for pk in present
    )


class Feed:
    """Tells one index which of its keys may have a vector that it has not read."""

    __slots__ = ("_generations", "_space", "_unread")

    def __init__(self) -> None:
        self._space = ""
        self._generations: dict[str, int] = {}
        self._unread: list[str] = []

    def note(self, key: str) -> None:
        """The index has taken this key in, with no vector."""
        if self._space:
            self._unread.append(key)

    def unread(
        self,
        table: type[StoredVector],
        space: str,
        agents: Iterable[Agent],
        key_field: str,
        held: Collection[str],
        **where: str,
    ) -> Iterator[list[str]]:
        """Keys among `held`, a query's worth at a time. If the caller fails, they stay unread."""
        if space != self._space:
            self._space, self._generations, self._unread = space, {}, list(held)
        for agent in agents:
            generation = getattr(agent, table.counter)
            seen = self._generations.setdefault(agent.agent_id, generation)
            if generation > seen:
                stored = table.objects.filter(agent_id=agent.agent_id, generation__gt=seen)
                self._unread += stored.filter(**where).values_list(key_field, flat=True)
                self._generations[agent.agent_id] = generation
        while self._unread:
            if keys := [key for key in self._unread[-_KEYS_PER_QUERY:] if key in held]:
                yield keys
            del self._unread[-_KEYS_PER_QUERY:]
