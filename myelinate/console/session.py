"""Who is signed in, and for which tenant. Rights are read afresh on every request."""

from django.conf import settings
from django.contrib import auth
from django.http import HttpRequest

from accounts.actors import SCOPES, Actor
from accounts.audit import audit_record
from accounts.installation import SECRET_KEY_MISMATCH, secret_key_matches
from accounts.members import user_actor_name
from accounts.models import Agent, ApiKey, Membership, User
from myelinate.core.errors import Forbidden

TENANT_KEY = "tenant"
BY_LINK_KEY = "by_link"


def session_start(
    request: HttpRequest, user: User, tenant: str, *, backend: str | None = None
) -> None:
    """Sign the user in. Raises Forbidden when this replica has the wrong secret key."""
    if not secret_key_matches():
        raise Forbidden(SECRET_KEY_MISMATCH)
    request.session.clear_expired()
    auth.login(request, user, backend or settings.AUTHENTICATION_BACKENDS[0])
    request.session[TENANT_KEY] = tenant
    actor = Actor(user_actor_name(user), tenant)
    with actor.in_scope():
        audit_record("member.signed_in", user.username, actor)


def actor_of(request: HttpRequest) -> Actor | None:
    """None unless the user is signed in and still belongs to the session's tenant."""
    user, tenant = request.user, request.session.get(TENANT_KEY)
    if not isinstance(user, User) or not user.is_active or not tenant:
        return None
    if user.is_superuser:
        return Actor(user_actor_name(user), tenant, SCOPES)
    # The membership is what decides the scope.
    member = Membership.all_tenants.filter(user=user, tenant_id=tenant).first()
    return Actor(user_actor_name(user), tenant, member.scopes) if member else None


def tenants_of(user: User) -> list[str]:
    """The tenants that the user may choose: their own first, then for a superuser all others."""
    own = Membership.all_tenants.filter(user=user).order_by("created_at")
    tenants = list(own.values_list("tenant_id", flat=True))
    if user.is_superuser:
        for rows in (Membership.all_tenants, ApiKey.all_tenants, Agent.all_tenants):
            tenants += rows.order_by("tenant_id").values_list("tenant_id", flat=True).distinct()
    return list(dict.fromkeys(tenants))
