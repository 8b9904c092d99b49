"""Signing in by password or by link."""

from django.contrib import messages
from django.contrib.auth.forms import AuthenticationForm
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.safestring import mark_safe
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_protect
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_GET

from accounts.installation import SECRET_KEY_MISMATCH, secret_key_matches
from accounts.models import User
from accounts.users import sign_in_link_redeem
from myelinate.access.limits import client_address, is_over_limit
from myelinate.console.session import BY_LINK_KEY, session_start, tenants_of
from myelinate.console.site import site
from myelinate.core.config import config
from myelinate.core.errors import Forbidden, Refusal
from myelinate.core.ids import digest

HOME = "/admin/"
ATTEMPTS_PER_NAME = 10
ATTEMPTS_PER_ADDRESS = 60
_NO_PASSWORD = mark_safe(
    'Your link is now used up. <a href="/admin/account/">Set a password</a> to sign in again later.'
)


class TooManyAttempts(Refusal):
    status = 429


@never_cache
@csrf_protect
@sensitive_post_parameters()
def sign_in(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return _form(request)
    try:
        _sign_in_by_password(request)
    except Refusal as refusal:
        return _form(request, refusal)
    target = request.GET.get("next", "")
    is_own = target.startswith(HOME) and url_has_allowed_host_and_scheme(target, None)
    return HttpResponseRedirect(target if is_own else HOME)


def _sign_in_by_password(request: HttpRequest) -> None:
    name = User.normalize_username(request.POST.get("username", "")[:1000].strip())
    by_address = is_over_limit("sign-in", client_address(request), ATTEMPTS_PER_ADDRESS)
    if by_address or is_over_limit("sign-in-name", digest(name), ATTEMPTS_PER_NAME):
        raise TooManyAttempts("Too many attempts. Wait a minute, then try again.")
    form = AuthenticationForm(request, request.POST)
    if not form.is_valid():
        raise Forbidden("That name and password do not match.")
    user = form.get_user()
    if not (tenants := tenants_of(user)):
        raise Forbidden("You are not a member of any tenant. Ask an admin to add you.")
    session_start(request, user, tenants[0])


@never_cache
@require_GET
def sign_in_by_link(request: HttpRequest, token: str) -> HttpResponse:
    # Before redeeming, so that the link is still good on a replica that has the right key.
    if not secret_key_matches():
        return _form(request, Forbidden(SECRET_KEY_MISMATCH))
    if not (redeemed := sign_in_link_redeem(token)):
        words = "This link was used or has expired. Ask an admin, or run `myelinate adduser`."
        return _form(request, Forbidden(words))
    session_start(request, *redeemed)
    request.session[BY_LINK_KEY] = True
    if not (redeemed[0].has_usable_password() or config().is_open):
        messages.info(request, _NO_PASSWORD)
    return HttpResponseRedirect(HOME)


@csrf_protect
def _form(request: HttpRequest, refusal: Refusal | None = None) -> HttpResponse:
    if refusal:
        messages.error(request, str(refusal))
    context = site.theme_context(request) | {"title": "Sign in", "next": request.GET.get("next")}
    return render(
        request, "console/sign_in.html", context, status=refusal.status if refusal else 200
    )
