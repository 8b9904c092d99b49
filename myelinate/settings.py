"""Django's settings. Operators set the variables of `myelinate.core.config` instead."""

from pathlib import Path
from urllib.parse import urlsplit

import environ

from myelinate import environment
from myelinate.access.settings import ACCESS_APPS, ACCESS_MIDDLEWARE, access_settings
from myelinate.console.settings import *  # noqa: F403
from myelinate.console.settings import CONSOLE_APPS, CONSOLE_MIDDLEWARE
from myelinate.core.config import config_read
from myelinate.logs import logging_settings

environment.env_file_load(Path(".env"))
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
    "myelinate.monitoring.Measure",
    "django.middleware.security.SecurityMiddleware",
    *ACCESS_MIDDLEWARE,
    *CONSOLE_MIDDLEWARE,
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
ROOT_URLCONF = "myelinate.urls"

# With no credential to ask for, the host name is what keeps a rebinding web page out.
ALLOWED_HOSTS = [".localhost", "127.0.0.1", "[::1]"] if MYELINATE.is_open else ["*"]
_public = urlsplit(MYELINATE.public_url or "")
CSRF_TRUSTED_ORIGINS = [f"{_public.scheme}://{_public.netloc}"] if _public.netloc else []
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = _public.scheme == "https"
SECURE_HSTS_SECONDS = 365 * 86_400 if _public.scheme == "https" else 0
# HSTS for subdomains and browsers' preload lists would bind hosts that are not this server's.
SILENCED_SYSTEM_CHECKS += ["security.W005", "security.W021"]  # noqa: F405
DATA_UPLOAD_MAX_MEMORY_SIZE = None  # `myelinate.body` holds the limit, and answers in JSON.

USE_I18N = False
USE_TZ = True
TIME_ZONE = "UTC"

globals().update(access_settings(MYELINATE))

REST_FRAMEWORK = {"UNAUTHENTICATED_USER": None, "URL_FORMAT_OVERRIDE": None}

LOGGING = logging_settings(MYELINATE)
