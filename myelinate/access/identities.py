"""Console users who come from the identity provider, which alone says what they may do."""

from django.contrib.auth.hashers import make_password
from django.db import transaction

from accounts.actors import SCOPES, Actor
from accounts.audit import audit_record
from accounts.models import Membership, User
from accounts.oidc import Claims, claims_actor
from myelinate.access.models import Identity
from myelinate.core.errors import Forbidden
from myelinate.core.fields import text_clean
from myelinate.core.ids import digest

_MAX_USERNAME_CHARS = 150
_DIGEST_CHARS = 16


def identity_admit(claims: Claims) -> User:
    """Make the claims the user's one membership. Raises Forbidden when they grant nothing."""
    known = Identity.objects.filter(issuer=claims["iss"], subject=claims["sub"]).first()
    try:
        actor = claims_actor(claims)
        if not actor.scopes:
            raise Forbidden(f"the token grants none of the roles {', '.join(SCOPES)}")
    except Forbidden:
        if known:  # Their sessions in other browsers end too.
            _memberships_remove(known.user, but="")
        raise
    with transaction.atomic(), actor.in_scope():
        user = known.user if known else _user_create(claims, name=actor.name)
        if not user.is_active:
            raise Forbidden("this account is switched off")
        _memberships_remove(user, but=actor.tenant)
        member, _ = Membership.objects.get_or_create(user=user)
        if member.scopes != actor.scopes:
            member.scopes = actor.scopes
            member.save(update_fields=["scopes"])
            label = claims.get("email") or claims.get("preferred_username") or ""
            facts = {"scopes": actor.scopes, "known_as": text_clean(str(label)) or None}
            audit_record("member.changed", user.username, actor, **facts)
    return user


def _user_create(claims: Claims, *, name: str) -> User:
    # The colon keeps it apart from every name that `adduser` accepts.
    if len(name) > _MAX_USERNAME_CHARS or User.objects.filter(username=name).exists():
        mark = digest(claims["iss"], claims["sub"])[:_DIGEST_CHARS]
        name = f"{name[: _MAX_USERNAME_CHARS - _DIGEST_CHARS - 1]}#{mark}"
    user, _ = User.objects.get_or_create(username=name, defaults={"password": make_password(None)})
    identity, _ = Identity.objects.get_or_create(
        issuer=claims["iss"], subject=claims["sub"], defaults={"user": user}
    )
    return identity.user


@transaction.atomic
def _memberships_remove(user: User, *, but: str) -> None:
    # The claims name the tenant that the user has now, not those that they had.
    for member in Membership.all_tenants.filter(user=user).exclude(tenant_id=but):
        actor = Actor(user.username, member.tenant_id)
        with actor.in_scope():
            member.delete()
            audit_record("member.removed", user.username, actor)
