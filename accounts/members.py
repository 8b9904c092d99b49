"""What a tenant's admin may do to its members.

A user is one across tenants, so whoever can sign in as them reaches all of theirs. An admin
therefore only ever gets hold of users who belong to that tenant alone.
"""

from collections.abc import Iterable

from django.core.exceptions import ValidationError
from django.db import transaction

from accounts.actors import Actor, scopes_checked
from accounts.audit import audit_record
from accounts.models import Membership, SignInLink, User
from accounts.users import sign_in_link, user_grant
from myelinate.core.errors import BadField, Conflict, Forbidden, NotFound


def is_from_provider(user: User) -> bool:
    """Single sign-on names its users with a colon, which no other username may hold."""
    return ":" in user.username


def require_local(user: User) -> None:
    """A password, a link or scopes given here would outlast what the provider takes away."""
    if is_from_provider(user):
        raise Forbidden(f"the identity provider alone decides what {user.username} may do")


def user_actor_name(user: User) -> str:
    """A provider's user has the name of their API tokens, so as not to pass for a second person."""
    return user.username if is_from_provider(user) else f"user:{user.username}"


@transaction.atomic
def member_add(*, username: str, scopes: Iterable[str], actor: Actor) -> User:
    """Make a new user. Raises Conflict for a name in use, whose password others may know."""
    if User.objects.filter(username__iexact=User.normalize_username(username)).exists():
        raise Conflict(
            "that name is taken. To add a user of another tenant, run `myelinate adduser`"
        )
    try:
        return user_grant(username=username, scopes=scopes, actor=actor)
    except ValidationError as error:
        raise BadField(("body", "username"), " ".join(error.messages)) from None


@transaction.atomic
def member_scopes_set(*, username: str, scopes: Iterable[str], actor: Actor) -> None:
    user, scopes = _member(username), scopes_checked(scopes)
    require_local(user)
    if user_actor_name(user) == actor.name and "admin" not in scopes:
        raise Conflict("you cannot give up your own admin scope: ask another admin")
    user_grant(username=user.username, scopes=scopes, actor=actor)


@transaction.atomic
def member_link(*, username: str, base_url: str, actor: Actor) -> str:
    """A sign-in link. Raises Forbidden for a user who reaches beyond this tenant."""
    user = _member(username)
    require_local(user)
    if _reaches_further(user, actor.tenant):
        raise Forbidden(
            f"{username} has access beyond this tenant, so only `myelinate adduser` makes a link"
        )
    audit_record("member.link_created", username, actor)
    return sign_in_link(user=user, tenant=actor.tenant, base_url=base_url)


@transaction.atomic
def member_remove(*, username: str, actor: Actor) -> None:
    """It takes effect on their next request. A user with no tenant left is deleted."""
    user = _member(username)
    if user_actor_name(user) == actor.name:
        raise Conflict("you cannot remove yourself: ask another admin")
    Membership.objects.filter(user=user).delete()
    SignInLink.objects.filter(user=user).delete()
    if not _reaches_further(user, actor.tenant):
        user.delete()
    audit_record("member.removed", username, actor)


def _member(username: str) -> User:
    members = Membership.objects.select_related("user").select_for_update()
    if not (member := members.filter(user__username=username).first()):
        raise NotFound(username)
    return member.user


def _reaches_further(user: User, tenant: str) -> bool:
    # The question is about the other tenants.
    elsewhere = Membership.all_tenants.filter(user=user).exclude(tenant_id=tenant)
    return user.is_superuser or elsewhere.exists()
