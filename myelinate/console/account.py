"""A person's own page: tenant, password and signing out."""

from typing import cast

from django.contrib import auth, messages
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.middleware.csrf import rotate_token

from accounts.audit import audit_record
from accounts.members import is_from_provider, require_local
from accounts.models import User
from myelinate.console.pages import Context, page
from myelinate.console.session import BY_LINK_KEY, TENANT_KEY, tenants_of
from myelinate.console.site import Request
from myelinate.core.errors import Forbidden, Refusal


def switch(request: Request) -> str:
    tenant = request.POST.get("tenant")
    if tenant not in tenants_of(cast(User, request.user)):
        raise Forbidden("you are not a member of that tenant")
    request.session[TENANT_KEY] = tenant
    rotate_token(request)  # A form still open in another tab must not act on this tenant.
    messages.success(request, f"You now work in the tenant “{tenant}”.")
    return "/admin/"


def _asks_old_password(request: Request) -> bool:
    """A sign-in link is how a forgotten password is replaced."""
    return cast(User, request.user).has_usable_password() and BY_LINK_KEY not in request.session


def set_password(request: Request) -> None:
    user = cast(User, request.user)
    require_local(user)
    form = (PasswordChangeForm if _asks_old_password(request) else SetPasswordForm)(
        user, request.POST
    )
    if not form.is_valid():
        raise Refusal(" ".join(str(error) for errors in form.errors.values() for error in errors))
    auth.update_session_auth_hash(request, form.save())
    request.session.pop(BY_LINK_KEY, None)
    audit_record("member.password_changed", user.username, request.actor)
    messages.success(request, "Your password is set.")


def sign_out(request: Request) -> str:
    auth.logout(request)
    return "/admin/login/"


@page("account", scope=None, actions=[switch, set_password, sign_out])
def account_page(request: Request) -> Context:
    user = cast(User, request.user)
    return {
        "title": "Your account",
        "tenants": tenants_of(user),
        "asks_old_password": _asks_old_password(request),
        "is_local": not is_from_provider(user),
    }
