"""The Django settings that only the console needs."""

CONSOLE_APPS = ["django.contrib.auth", "django.contrib.contenttypes"]
CONSOLE_MIDDLEWARE: list[str] = []
