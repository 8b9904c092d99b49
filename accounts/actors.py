"""Who is acting."""

from collections.abc import Collection, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass

from pydantic import TypeAdapter, ValidationError

from accounts.tenancy import current_tenant, tenant_scope
from myelinate.core.errors import Forbidden, Refusal
from myelinate.core.fields import TenantId

SCOPES = ("learn", "review", "admin")

_tenant_id = TypeAdapter(TenantId)


@dataclass(frozen=True, slots=True)
class Actor:
    name: str
    tenant: str
    scopes: Collection[str] = ()
    agent_ids: Collection[str] | None = None

    def require(self, scope: str) -> None:
        if scope not in self.scopes:
            raise Forbidden(f"missing scope: {scope}")

    def in_scope(self) -> AbstractContextManager[None]:
        return tenant_scope(self.tenant, self.agent_ids)


def system_actor(part: str) -> Actor:
    return Actor(name=f"system:{part}", tenant=current_tenant())


def open_actor() -> Actor:
    return Actor(name="anonymous", tenant="dev", scopes=SCOPES)


def scopes_checked(scopes: Iterable[str]) -> list[str]:
    wanted = set(scopes)
    if not wanted or not wanted <= set(SCOPES):
        raise Refusal(f"unknown scope, or none: choose from {', '.join(SCOPES)}")
    return [scope for scope in SCOPES if scope in wanted]


def tenant_checked(tenant: str) -> str:
    try:
        return _tenant_id.validate_python(tenant)
    except ValidationError as error:
        raise Refusal(f"bad tenant id: {error.errors()[0]['msg']}") from None
