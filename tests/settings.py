"""The product's settings, cut off from the developer's environment and `.env`."""

import atexit
import contextlib
import os
import shutil
import tempfile

for name in list(os.environ):
    if name.upper().startswith(("MYELINATE_", "ANTHROPIC_", "OPENAI_")):
        del os.environ[name]

_folder = tempfile.mkdtemp(prefix="myelinate-tests-")
atexit.register(shutil.rmtree, _folder, ignore_errors=True)
os.environ |= {
    "MYELINATE_DATA_DIR": _folder,
    "MYELINATE_BOOTSTRAP_ADMIN_KEY": "bootstrap-key-for-tests",
    "MYELINATE_DATABASE_URL": os.environ.get("TEST_DATABASE_URL", ""),
    "MYELINATE_HOLDOUT_RATE": "0",
    "MYELINATE_RATE_LIMIT_PER_MINUTE": "0",
    "MYELINATE_IP_RATE_LIMIT_PER_MINUTE": "0",
}

with contextlib.chdir(_folder):
    from myelinate.settings import *  # noqa: F403
    from myelinate.settings import DATABASES

_database = DATABASES["default"]
if "sqlite" in _database["ENGINE"]:
    _database["TEST"] = {"NAME": f"{_folder}/test.sqlite3"}  # Threads cannot share one in memory.
else:
    _database["TEST"] = {"NAME": f"myelinate_test_{os.getpid()}"}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
WHITENOISE_AUTOREFRESH = True  # Or each new test client lists every static file.
