"""The Celery application. Its one task and its scheduler are in `myelinate.tasks`."""

import os
import re
import ssl

import django
from celery import Celery
from django.apps import apps

from myelinate.core.config import config

QUEUE = "myelinate.jobs"

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "myelinate.settings")
if not apps.ready:  # Under `celery -A myelinate`.
    django.setup()

_secret = config().redis_url
_url = _secret.get_secret_value() if _secret else ""
if _url.startswith("unix://"):  # Celery spells redis-py's socket URL in its own way.
    _url = re.sub(r"(?<=[?&])db=", "virtual_host=", _url.replace("unix", "redis+socket", 1))

# No Django fix-up: `accounts.worker` looks after the connections, as it does without Celery.
app = Celery("myelinate", broker=_url, include=["myelinate.tasks"], fixups=[])
app.conf.update(
    task_default_queue=QUEUE,
    task_ignore_result=True,
    task_publish_retry=False,
    broker_connection_max_retries=None,
    broker_connection_retry_on_startup=True,
    broker_transport_options={"socket_connect_timeout": 2, "socket_timeout": 10},
    beat_scheduler="myelinate.tasks:TableScheduler",
    worker_pool="threads",  # Jobs mostly wait for a model.
    worker_concurrency=config().worker_concurrency,
    worker_prefetch_multiplier=1,
    worker_enable_remote_control=False,
    worker_cancel_long_running_tasks_on_connection_loss=True,  # Ours never are; unset, it warns.
    worker_redirect_stdouts=False,
)
if _url.startswith("rediss://") and "ssl_cert_reqs" not in _url:
    app.conf.broker_use_ssl = {"ssl_cert_reqs": ssl.CERT_REQUIRED}  # Celery's default trusts all.
