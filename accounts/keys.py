"""API keys, and turning a credential into an actor."""

import hashlib
import secrets
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.crypto import constant_time_compare

from accounts.actors import SCOPES, Actor, open_actor, scopes_checked, tenant_checked
from accounts.audit import audit_record
from accounts.models import ApiKey
from accounts.oidc import claims_actor, token_claims
from accounts.prepared import prepared
from accounts.tenancy import find
from myelinate.core.config import config
from myelinate.core.errors import BadField, Refusal, Unauthenticated
from myelinate.core.fields import iso


def token_hash(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


@transaction.atomic
def apikey_create(
    *,
    name: str,
    scopes: Iterable[str],
    agent_ids: list[str] | None = None,
    expires_at: datetime | None = None,
    actor: Actor,
) -> tuple[ApiKey, str]:
    """Returns the row and the key itself, which is stored nowhere."""
    scopes = scopes_checked(scopes)
    if agent_ids is not None and "admin" in scopes:
        raise Refusal("an admin key cannot be bound to agents: it could mint an unbound one")
    if expires_at and expires_at <= timezone.now():
        raise BadField(("body", "expires_at"), "Input should be in the future", "datetime_future")
    token = f"myl_{secrets.token_urlsafe(32)}"
    key = ApiKey.objects.create(
        name=name,
        key_hash=token_hash(token),
        scopes=scopes,
        agent_ids=agent_ids,
        expires_at=expires_at,
        created_by=actor.name,
    )
    audit_record(
        "apikey.created",
        key.id,
        actor,
        name=name,
        scopes=scopes,
        agent_ids=agent_ids,
        expires_at=iso(expires_at),
    )
    return key, token


@transaction.atomic
def apikey_revoke(*, key_id: str, actor: Actor) -> None:
    key = find(ApiKey.objects.select_for_update(), key_id)
    if key.revoked_at is None:
        key.revoked_at = timezone.now()
        key.save(update_fields=["revoked_at"])
        audit_record("apikey.revoked", key.id, actor)


def key_actor_name(key_id: str) -> str:
    return f"key:{key_id}"


def authenticate(*, authorization: str, tenant: str) -> Actor:
    """From the Authorization and X-Tenant-Id headers. No key is cached: revoking is immediate."""
    settings = config()
    if settings.is_open:
        return open_actor()
    scheme, _, token = authorization.strip().partition(" ")
    token = token.strip()
    if scheme.lower() != "bearer" or not token:
        raise Unauthenticated("send a key in the header Authorization: Bearer <key>")
    bootstrap = settings.bootstrap_admin_key
    if bootstrap and constant_time_compare(token, bootstrap.get_secret_value()):
        if not tenant:
            raise Refusal("bootstrap admin key requires X-Tenant-Id")
        return Actor(name="bootstrap-admin", tenant=tenant_checked(tenant), scopes=SCOPES)
    if settings.oidc_jwks_url and "." in token:
        url, audience = settings.oidc_jwks_url, settings.oidc_audience
        return claims_actor(token_claims(token, jwks_url=url, audience=audience))
    if not (found := _key_with(token_hash(token))):
        raise Unauthenticated("the key in the Authorization header is not valid")
    revoked_at, expires_at, key_id, *rights = found[0]
    if revoked_at:
        raise Unauthenticated("this key was revoked")
    if expires_at and expires_at <= timezone.now():
        raise Unauthenticated("this key has expired")
    return Actor(key_actor_name(key_id), *rights)


@prepared
def _key_with(key_hash: str) -> QuerySet[ApiKey, tuple[Any, ...]]:
    key = ApiKey.all_tenants.filter(key_hash=key_hash)  # The key names the tenant.
    return key.values_list("revoked_at", "expires_at", "id", "tenant_id", "scopes", "agent_ids")
