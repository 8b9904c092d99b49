"""Tokens from an identity provider: their signature, their claims, and whom they stand for."""

import logging
import math
import threading
import time
from collections.abc import Mapping
from functools import cache
from typing import Any

import jwt

from accounts.actors import SCOPES, Actor, tenant_checked
from myelinate.core.config import config
from myelinate.core.errors import Forbidden, Refusal, Unauthenticated

log = logging.getLogger("myelinate.oidc")

ALGORITHMS = ["RS256", "ES256", "PS256"]
TIMEOUT_SECONDS = 3.0
REFRESH_SECONDS = 300.0
# Anyone can send an unknown key id, so this bounds how often the provider is asked.
COOLDOWN_SECONDS = 5.0
# How long fetched keys outlast an outage: about the life of the tokens issued before it.
TRUST_SECONDS = 3600.0
CLOCK_SKEW_SECONDS = 60
MAX_SUBJECT_CHARS = 255

Claims = Mapping[str, Any]


class ProviderUnavailable(Refusal):
    status = 503
    retry_after = 5

    def __init__(self) -> None:
        super().__init__("the identity provider cannot be reached")


class _SigningKeys:
    """PyJWKClient's own cache makes every request wait for a provider that is down."""

    def __init__(self, url: str) -> None:
        self._client = jwt.PyJWKClient(url, cache_jwk_set=False, timeout=TIMEOUT_SECONDS)
        self._keys: dict[str | None, jwt.PyJWK] = {}
        self._fetched_at = self._tried_at = -math.inf
        self._is_down = False
        self._fetching = threading.Lock()

    def find(self, key_id: str | None) -> jwt.PyJWK:
        if self._is_due(key_id):
            can_go_on = self._is_down or self._trusted(key_id)
            if self._fetching.acquire(timeout=0 if can_go_on else TIMEOUT_SECONDS):
                try:
                    if self._is_due(key_id):
                        self._fetch()
                finally:
                    self._fetching.release()
        if key := self._trusted(key_id):
            return key
        if self._is_down or self._fetching.locked():
            raise ProviderUnavailable
        raise Unauthenticated("the token is signed with a key that the provider does not publish")

    def _trusted(self, key_id: str | None) -> jwt.PyJWK | None:
        is_recent = time.monotonic() - self._fetched_at < TRUST_SECONDS
        return self._keys.get(key_id) if is_recent else None

    def _is_due(self, key_id: str | None) -> bool:
        now = time.monotonic()
        is_wanted = key_id not in self._keys or now - self._fetched_at >= REFRESH_SECONDS
        return is_wanted and now - self._tried_at >= COOLDOWN_SECONDS

    def _fetch(self) -> None:
        try:
            keys = self._client.get_signing_keys()
        except (jwt.PyJWTError, OSError, ValueError) as error:
            log.warning("the keys at %s cannot be fetched: %s", self._client.uri, error)
            self._is_down = True
        else:
            # A provider with one key need not name it in its tokens.
            unnamed: dict[str | None, jwt.PyJWK] = {None: keys[0]} if len(keys) == 1 else {}
            self._keys = unnamed | {key.key_id: key for key in keys}
            self._fetched_at, self._is_down = time.monotonic(), False
        self._tried_at = time.monotonic()


_signing_keys = cache(_SigningKeys)


def token_claims(token: str, *, jwks_url: str, audience: str | None) -> Claims:
    """Raises Unauthenticated, or ProviderUnavailable when the token cannot be checked."""
    try:
        header = jwt.get_unverified_header(token)
        if header.get("alg") not in ALGORITHMS:
            raise Unauthenticated(f"the token must be signed with one of {', '.join(ALGORITHMS)}")
        claims = jwt.decode(
            token,
            _signing_keys(jwks_url).find(header.get("kid")),
            algorithms=ALGORITHMS,
            issuer=config().oidc_issuer,
            audience=audience,
            leeway=CLOCK_SKEW_SECONDS,
            options={"require": ["exp", "iss", "sub"], "verify_aud": audience is not None},
        )
    except jwt.PyJWTError as error:
        raise Unauthenticated(f"the token is not valid: {error}") from None
    if int(claims["exp"]) <= time.time():  # The leeway is for a token that was issued just now.
        raise Unauthenticated("the token is not valid: Signature has expired")
    if not (0 < len(claims["sub"]) <= MAX_SUBJECT_CHARS and claims["sub"].isprintable()):
        raise Unauthenticated("the token is not valid: its subject is blank, long or unprintable")
    return claims


def claims_actor(claims: Claims) -> Actor:
    """Raises Forbidden when the claims name no tenant."""
    name = config().oidc_tenant_claim
    tenant = claims.get(name)
    if tenant in (None, ""):
        raise Forbidden(f"the token has no tenant claim: {name}")
    try:
        tenant = tenant_checked(str(tenant) if type(tenant) is int else tenant)
    except Refusal as refusal:
        raise Forbidden(f"the token's claim {name} holds a {refusal}") from None
    return Actor(name=f"oidc:{claims['sub']}", tenant=tenant, scopes=_scopes(claims))


def _scopes(claims: Claims) -> list[str]:
    realm = claims.get("realm_access")
    sources = [claims.get(name) for name in ("scp", "scope", "roles", "permissions")]
    sources.append(realm.get("roles") if isinstance(realm, dict) else None)
    granted: list[object] = []
    for source in sources:
        if isinstance(source, str | list):
            granted += source.split() if isinstance(source, str) else source
    return [scope for scope in SCOPES if scope in granted or f"myelinate.{scope}" in granted]
