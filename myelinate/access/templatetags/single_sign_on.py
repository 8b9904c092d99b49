from django.template import Library

from myelinate.core.config import config

register = Library()


@register.simple_tag
def has_single_sign_on() -> bool:
    return bool(config().oidc_client_id)
