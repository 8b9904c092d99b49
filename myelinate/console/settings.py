"""The Django settings that only the console needs."""

from pathlib import Path

_package = Path(__file__).parents[1]
# A wheel has templates/ and static/ inside the package, and a checkout beside it.
_assets = _package if (_package / "templates").is_dir() else _package.parent

CONSOLE_APPS = [
    "unfold.apps.BasicAppConfig",
    "django.contrib.admin.apps.SimpleAdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
]
CONSOLE_MIDDLEWARE = ["myelinate.console.middleware.browser_only"]
# The admin looks for the session, auth and message middleware, which `browser_only` runs.
SILENCED_SYSTEM_CHECKS = ["admin.E408", "admin.E409", "admin.E410"]

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_assets / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": ["myelinate.console.tags"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [_assets / "static"]
WHITENOISE_USE_FINDERS = True

LOGIN_URL = "/admin/login/"
LOGIN_REDIRECT_URL = "/admin/"
# Cookies ignore the port, and other Django sites often share a host with this one.
SESSION_COOKIE_NAME = "myelinate_session"
SESSION_COOKIE_AGE = 12 * 60 * 60
MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]

UNFOLD = {
    "SITE_TITLE": "Myelinate",
    "SITE_HEADER": "Myelinate",
    "SITE_URL": None,
    "SITE_ICON": f"{STATIC_URL}console/logo.svg",
    "SITE_FAVICONS": [{"rel": "icon", "href": f"{STATIC_URL}console/logo.svg"}],
    "STYLES": [f"{STATIC_URL}console/{name}.css" for name in ("base", "controls", "review")],
    "SCRIPTS": [f"{STATIC_URL}console/console.js"],
    "COLORS": {
        "primary": {
            "50": "#eef2ff",
            "100": "#e0e7ff",
            "200": "#c7d2fe",
            "300": "#a5b4fc",
            "400": "#818cf8",
            "500": "#818cf8",
            "600": "#4f46e5",
            "700": "#4338ca",
            "800": "#3730a3",
            "900": "#312e81",
            "950": "#1e1b4b",
        }
    },
}
