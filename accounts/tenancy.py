"""Tenancy that fails closed: outside a scope, a tenant's rows can be neither read nor written."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

from django.db import models
from django.db.models.base import ModelState

from accounts.statements import rows_insert, rows_update
from myelinate.core.errors import Forbidden, NotFound
from myelinate.core.fields import SHARED_AGENT
from myelinate.core.log_context import logged_tenant


class OutsideTenant(RuntimeError):
    """A bug: code touched a tenant's rows with no scope, or with another tenant's."""


class _Scope(NamedTuple):
    tenant: str
    agent_ids: tuple[str, ...] | None


_scope: ContextVar[_Scope | None] = ContextVar("tenant_scope", default=None)
scope_now = _scope.get


@contextmanager
def tenant_scope(tenant: str, agent_ids: Collection[str] | None = None) -> Iterator[None]:
    """With `agent_ids`, only those agents' rows and the tenant-wide ones exist."""
    if not tenant:
        raise OutsideTenant("a scope needs a tenant")
    logged_tenant.set(tenant)  # Never reset here: an error is logged after its scope has closed.
    token = _scope.set(_Scope(tenant, None if agent_ids is None else tuple(agent_ids)))
    try:
        yield
    finally:
        _scope.reset(token)


def _current() -> _Scope:
    scope = _scope.get()
    if scope is None:
        raise OutsideTenant("no tenant scope is active")
    return scope


def current_tenant() -> str:
    return _current().tenant


def require_agent(agent_id: str) -> None:
    """Raises Forbidden when the credential is bound to other agents."""
    allowed = _current().agent_ids
    if allowed is not None and agent_id not in allowed:
        raise Forbidden(f"this key is not allowed to act for agent {agent_id}")


Row = TypeVar("Row", bound="TenantModel")
Found = TypeVar("Found")


class TenantQuerySet(models.QuerySet[Row]):
    def bulk_create(self, objs: Iterable[Row], *args: Any, **kwargs: Any) -> list[Row]:
        rows = list(objs)
        for row in rows:
            row.check_tenant()
        return super().bulk_create(rows, *args, **kwargs)


class TenantManager(models.Manager[Row]):
    def get_queryset(self) -> TenantQuerySet[Row]:
        return _rows_in(_current(), self.model, self._db).all()

    def create(self, **values: Any) -> Row:
        row = self.model(**values)
        row.save()
        return row

    def insert(self, rows: Sequence[Row], *, if_absent: bool = False) -> None:
        """A quicker `bulk_create`, for rows whose numbers nobody needs."""
        for row in rows:
            row.check_tenant()
        rows_insert(rows, if_absent=if_absent)

    def rewrite(self, rows: Sequence[Row]) -> None:
        """Write each over the stored row that has its key."""
        for row in rows:
            row.check_tenant()
        rows_update(rows)


@lru_cache(maxsize=1024)
def _rows_in(scope: _Scope, model: type[Row], using: str | None) -> TenantQuerySet[Row]:
    rows: TenantQuerySet[Row] = TenantQuerySet(model, using=using).filter(tenant_id=scope.tenant)
    if scope.agent_ids is not None and issubclass(model, AgentModel):
        return rows.filter(agent_id__in=[*scope.agent_ids, SHARED_AGENT])
    return rows


def only(found: Sequence[Found], name: str) -> Found:
    """The row that a prepared query found. Raises NotFound."""
    if not found:
        raise NotFound(name)
    return found[0]


def find(rows: models.QuerySet[Row] | TenantManager[Row], pk: str) -> Row:
    """Raises NotFound for an unknown id, and so for another tenant's."""
    try:
        return rows.get(pk=pk)
    except rows.model.DoesNotExist:
        raise NotFound(pk) from None


class TenantModel(models.Model):
    tenant_id = models.CharField(max_length=128, default=current_tenant, editable=False)

    objects: ClassVar[TenantManager[Self]] = TenantManager()
    # For the few reads that come before a tenant is known. Each use says why.
    all_tenants: ClassVar[models.Manager[Self]] = models.Manager()

    class Meta:
        abstract = True
        # Django follows foreign keys through the base manager, which is otherwise unfiltered.
        base_manager_name = "objects"

    @classmethod
    def from_db(cls, db: str | None, field_names: Collection[str], values: Collection[Any]) -> Self:
        """Skips `__init__`, as unpickling does: it costs more than fetching the row."""
        row, state = cls.__new__(cls), ModelState()
        state.adding, state.db = False, db
        vars(row).update(zip(field_names, values, strict=True), _state=state)
        return row

    def save(self, *, update_fields: Sequence[str] | None = None, **_: Any) -> None:  # type: ignore[override]
        """Inserts a new row or updates a loaded one, with plain values and no signals."""
        self.check_tenant()
        if self._state.adding and update_fields is None:
            rows_insert([self])
        else:
            rows_update([self], update_fields)

    def delete(self, *args: Any, **kwargs: Any) -> tuple[int, dict[str, int]]:
        self.check_tenant()
        return super().delete(*args, **kwargs)

    def check_tenant(self) -> None:
        if self.tenant_id != current_tenant():
            raise OutsideTenant(f"this {type(self).__name__} belongs to another tenant")


class AgentModel(TenantModel):
    agent_id = models.CharField(max_length=128)

    class Meta:
        abstract = True
