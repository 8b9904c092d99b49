"""Replicas must share one secret key, or a session made by one is rejected by the next."""

from django.utils.crypto import salted_hmac

from accounts.models import Installation

SECRET_KEY_MISMATCH = (
    "This server's secret key is not the one that its database expects, so console sign-in is "
    "refused. Give every replica the same MYELINATE_SECRET_KEY, or run `myelinate adoptkey` "
    "to switch to this one."
)


def _fingerprint() -> dict[str, str]:
    mark = salted_hmac("myelinate.installation", "", algorithm="sha256").hexdigest()
    return {"secret_key_fingerprint": mark}


def installation_register() -> None:
    Installation.objects.get_or_create(pk=1, defaults=_fingerprint())


def secret_key_adopt() -> None:
    Installation.objects.update_or_create(pk=1, defaults=_fingerprint())


def secret_key_matches() -> bool:
    return not Installation.objects.exclude(**_fingerprint()).exists()
