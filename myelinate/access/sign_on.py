"""Single sign-on to the console: the authorization code flow, with PKCE."""

import logging
from typing import Any

import requests
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.backends import BaseBackend
from django.core.cache import cache
from django.core.exceptions import SuspiciousOperation
from django.http import Http404, HttpRequest, HttpResponseBase, HttpResponseRedirect
from django.urls import reverse
from django.utils.cache import add_never_cache_headers
from django.views import View
from mozilla_django_oidc.auth import OIDCAuthenticationBackend
from mozilla_django_oidc.views import OIDCAuthenticationCallbackView, OIDCAuthenticationRequestView
from pydantic import BaseModel, ValidationError

from accounts.models import User
from accounts.oidc import (
    COOLDOWN_SECONDS,
    REFRESH_SECONDS,
    TIMEOUT_SECONDS,
    Claims,
    ProviderUnavailable,
    token_claims,
)
from myelinate.access.identities import identity_admit
from myelinate.console.session import session_start, tenants_of
from myelinate.core.config import config
from myelinate.core.errors import Refusal, Unauthenticated
from myelinate.core.fields import Url

log = logging.getLogger("myelinate.oidc")


class Provider(BaseModel):
    issuer: str
    authorization_endpoint: Url
    token_endpoint: Url
    jwks_uri: Url
    token_endpoint_auth_methods_supported: list[str] = []


def _provider() -> Provider:
    issuer = config().oidc_issuer or ""
    url = f"{issuer.rstrip('/')}/.well-known/openid-configuration"
    provider: Provider | bool | None = cache.get(url)
    if provider is None:
        try:
            reply = requests.get(url, timeout=TIMEOUT_SECONDS)
            reply.raise_for_status()
            provider = Provider.model_validate_json(reply.content)
        except (requests.RequestException, ValidationError) as error:
            log.warning("%s cannot be read: %s", url, error)
            provider = False
        cache.set(url, provider, REFRESH_SECONDS if provider else COOLDOWN_SECONDS)
    if not isinstance(provider, Provider):
        raise ProviderUnavailable
    if provider.issuer != issuer:
        raise Refusal(f"MYELINATE_OIDC_ISSUER must be exactly {provider.issuer}")
    return provider


def _library_setting(name: str, *default: Any) -> Any:
    """mozilla-django-oidc's settings, some of which only the provider can tell us."""
    provider, secret = _provider(), config().oidc_client_secret
    methods = provider.token_endpoint_auth_methods_supported
    known = {
        "OIDC_OP_AUTHORIZATION_ENDPOINT": provider.authorization_endpoint,
        "OIDC_OP_TOKEN_ENDPOINT": provider.token_endpoint,
        "OIDC_OP_USER_ENDPOINT": None,
        "OIDC_RP_CLIENT_ID": config().oidc_client_id,
        "OIDC_RP_CLIENT_SECRET": secret.get_secret_value() if secret else None,
        "OIDC_RP_SCOPES": config().oidc_client_scopes,
        "OIDC_TOKEN_USE_BASIC_AUTH": bool(secret) and "client_secret_post" not in methods,
        "OIDC_USE_PKCE": True,
        "OIDC_TIMEOUT": TIMEOUT_SECONDS,
    }
    return known[name] if name in known else default[0]


def _callback_url(request: HttpRequest) -> dict[str, str]:
    path, public = reverse("oidc_authentication_callback"), config().public_url
    url = public.rstrip("/") + path if public else request.build_absolute_uri(path)
    return {"redirect_uri": url}


class _Exchange(OIDCAuthenticationBackend):
    get_settings = staticmethod(_library_setting)

    def get_token(self, payload: dict[str, str]) -> Any:
        try:
            tokens = super().get_token(payload | _callback_url(self.request))
        except requests.RequestException as error:
            log.warning("the code cannot be exchanged: %s", error)
            tokens = None
        if not (isinstance(tokens, dict) and isinstance(tokens.get("id_token"), str)):
            raise Unauthenticated("the provider gave no ID token; the server's log may say why")
        return tokens

    def verify_token(self, token: str, *, nonce: str) -> Claims:
        """The library's own checks neither issuer nor audience."""
        client_id = config().oidc_client_id
        claims = token_claims(token, jwks_url=_provider().jwks_uri, audience=client_id)
        if claims.get("nonce") != nonce or claims.get("azp", client_id) != client_id:
            raise Unauthenticated("the token was issued for another sign-in")
        return claims

    def get_or_create_user(self, access_token: str, id_token: str, payload: Claims) -> User:
        return identity_admit(payload)


class ProviderBackend(BaseBackend):
    """Django builds every backend for every sign-in, and `_Exchange` has to ask the provider.

    By its signature this one is passed over when a password is given.
    """

    def authenticate(self, request: HttpRequest, *, nonce: str, code_verifier: str) -> Any:  # type: ignore[override]
        return _Exchange().authenticate(request, nonce=nonce, code_verifier=code_verifier)


class _Start(OIDCAuthenticationRequestView):
    get_settings = staticmethod(_library_setting)
    get_extra_params = staticmethod(_callback_url)


class _Callback(OIDCAuthenticationCallbackView):
    def get(self, request: HttpRequest) -> Any:
        if "error" in request.GET:  # The library would sign the user out, on anyone's link.
            log.warning("the provider refused a sign-in: %.500r", request.GET.dict())
            raise Unauthenticated("the provider did not let you in")
        try:
            return super().get(request)
        except SuspiciousOperation:
            return self.login_failure()

    def login_failure(self) -> HttpResponseBase:
        raise Unauthenticated("it was used already, or began in another browser")

    def login_success(self) -> HttpResponseBase:
        target = self.success_url
        session_start(self.request, self.user, tenants_of(self.user)[0])
        return HttpResponseRedirect(target)


def _step(view: type[View], request: HttpRequest) -> HttpResponseBase:
    if not config().oidc_client_id:
        raise Http404
    try:
        response = view.as_view()(request)
    except Refusal as refusal:
        messages.error(request, f"Single sign-on failed: {str(refusal).rstrip('.')}.")
        response = HttpResponseRedirect(settings.LOGIN_URL)
    add_never_cache_headers(response)
    return response


def start(request: HttpRequest) -> HttpResponseBase:
    return _step(_Start, request)


def callback(request: HttpRequest) -> HttpResponseBase:
    return _step(_Callback, request)
