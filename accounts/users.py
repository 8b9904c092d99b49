"""Console users, their memberships and their sign-in links."""

import secrets
from collections.abc import Iterable
from datetime import timedelta

from django.contrib.auth.password_validation import validate_password
from django.db import transaction
from django.utils import timezone

from accounts.actors import Actor, scopes_checked
from accounts.audit import audit_record
from accounts.keys import token_hash
from accounts.models import Membership, SignInLink, User
from accounts.tenancy import tenant_scope
from myelinate.core.fields import text_clean

LINK_LIFETIME = timedelta(minutes=15)


@transaction.atomic
def user_grant(
    *,
    username: str,
    scopes: Iterable[str] | None,
    password: str | None = None,
    superuser: bool = False,
    actor: Actor,
) -> User:
    """Create or update a member of the actor's tenant. Raises Refusal or ValidationError."""
    username = User.normalize_username(text_clean(username))
    user = User.objects.filter(username=username).first() or User(username=username)
    if password is not None:
        validate_password(password, user)
        user.set_password(password)
    elif user.pk is None:
        user.set_unusable_password()
    user.is_superuser |= superuser
    user.full_clean()
    user.save()
    with actor.in_scope():
        member = Membership.objects.filter(user=user).first() or Membership(user=user)
        granted = scopes_checked((member.scopes or ["review"]) if scopes is None else scopes)
        if granted != member.scopes or superuser or password is not None:
            member.scopes = granted
            member.save()
            audit_record(
                "member.changed", username, actor, scopes=granted, superuser=user.is_superuser
            )
    return user


def sign_in_link(*, user: User, tenant: str, base_url: str) -> str:
    token = secrets.token_urlsafe(32)
    with tenant_scope(tenant):
        SignInLink.objects.filter(expires_at__lt=timezone.now()).delete()
        SignInLink.objects.create(
            token_hash=token_hash(token), user=user, expires_at=timezone.now() + LINK_LIFETIME
        )
    return f"{base_url.rstrip('/')}/admin/link/{token}/"


def sign_in_link_redeem(token: str) -> tuple[User, str] | None:
    """The user and tenant of a link that is still good, which it then no longer is."""
    # Nobody is signed in yet: the link names the tenant.
    links = SignInLink.all_tenants.filter(pk=token_hash(token), expires_at__gt=timezone.now())
    link = links.select_related("user").filter(user__is_active=True).first()
    return (link.user, link.tenant_id) if link and links.delete()[0] else None
