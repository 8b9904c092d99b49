"""The one schedule of periodic work. Each app adds its entries when Django starts."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from django.utils import timezone

from accounts.models import Timer

log = logging.getLogger("myelinate.jobs")

# An entry that fails, or whose process dies, is tried again after this and not a whole period.
RETRY = timedelta(minutes=5)


@dataclass(frozen=True)
class Periodic:
    every: timedelta
    run: Callable[[], None]
    """Called outside any tenant scope. It finds what is due and enqueues jobs for it."""


entries: dict[str, Periodic] = {}


def schedule_tick() -> None:
    """Run each entry that is due, in exactly one of the processes that call this."""
    now = timezone.now()
    due_times = dict(Timer.objects.values_list("name", "due_at"))
    for name, entry in entries.items():
        if name not in due_times:
            Timer.objects.get_or_create(name=name, defaults={"due_at": now})
        elif due_times[name] > now:
            continue
        timer = Timer.objects.filter(name=name)
        if timer.filter(due_at__lte=now).update(due_at=now + min(entry.every, RETRY)):
            try:
                entry.run()
            except Exception:
                log.exception("scheduled %s failed", name)
            else:
                timer.update(due_at=now + entry.every)
