"""Django's settings. Operators set the variables of `myelinate.core.config` instead."""

from pathlib import Path
from urllib.parse import urlsplit

import environ

from myelinate import environment
from myelinate.access.settings import ACCESS_APPS, ACCESS_MIDDLEWARE, access_settings
from myelinate.console.settings import *  # noqa: F403
from myelinate.console.settings import CONSOLE_APPS, CONSOLE_MIDDLEWARE
from myelinate.core.config import config_read

environ.Env.read_env(Path(".env"), encoding="utf-8-sig")
MYELINATE = config_read(environ.Env.ENVIRON)

SECRET_KEY = environment.secret_key(MYELINATE)
DATABASES = {"default": environment.database(MYELINATE)}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
AUTH_USER_MODEL = "accounts.User"

INSTALLED_APPS = [
    "myelinate",
    "learning",
    "episodes",
    "episodes.traces",
    "governance",
    "skills",
    "memories",
    "accounts",
    *CONSOLE_APPS,
    *ACCESS_APPS,
]
MIDDLEWARE = [
    "myelinate.middleware.request_frame",
    "django.middleware.security.SecurityMiddleware",
    *ACCESS_MIDDLEWARE,
    *CONSOLE_MIDDLEWARE,
]
ROOT_URLCONF = "myelinate.urls"

# With no credential to ask for, the host name is what keeps a rebinding web page out.
ALLOWED_HOSTS = [".localhost", "127.0.0.1", "[::1]"] if MYELINATE.is_open else ["*"]
_public = urlsplit(MYELINATE.public_url or "")
CSRF_TRUSTED_ORIGINS = [f"{_public.scheme}://{_public.netloc}"] if _public.netloc else []
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = _public.scheme == "https"
DATA_UPLOAD_MAX_MEMORY_SIZE = None  # `myelinate.body` holds the limit, and answers in JSON.

USE_I18N = False
USE_TZ = True
TIME_ZONE = "UTC"

globals().update(access_settings(MYELINATE))

REST_FRAMEWORK = {"UNAUTHENTICATED_USER": None, "URL_FORMAT_OVERRIDE": None}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"django": {"handlers": [], "level": "ERROR"}},
}
