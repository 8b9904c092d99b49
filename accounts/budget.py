"""The daily token budget. A call reserves the most that it can spend, so that calls made at once
cannot overrun it together."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, time, timedelta

from django.db import transaction
from django.db.models import F, Sum
from django.utils import timezone

from accounts.agents import agent_lock, policy_for
from accounts.jobs import Postponed
from accounts.models import Reservation, Usage
from myelinate.core.fields import SHARED_AGENT

OVER_BUDGET = "the daily token budget is spent"
LEAST_REPLY_TOKENS = 1000

# Longer than a call with all its retries, so that only a dead process's reservation lapses.
_HELD_FOR = timedelta(minutes=35)
_WAIT_FOR_OTHERS = timedelta(seconds=20)


class OverBudget(Postponed):
    def __init__(self) -> None:
        tomorrow = datetime.combine(timezone.now().date() + timedelta(days=1), time(), UTC)
        super().__init__(OVER_BUDGET, until=tomorrow)


@contextmanager
def tokens_reserved(agent_id: str, *, prompt: int, reply: int) -> Iterator[int]:
    """Gives the tokens that the reply may have. Raises Postponed."""
    now = timezone.now()
    with transaction.atomic():
        agent_lock(SHARED_AGENT)
        Reservation.objects.filter(expires_at__lt=now).delete()
        for owner in (SHARED_AGENT, agent_id):
            if budget := policy_for(owner).daily_token_budget:
                whose = {} if owner == SHARED_AGENT else {"agent_id": owner}
                reply = _reply_allowed(budget - prompt, reply, whose, now)
        reservation = Reservation.objects.create(
            agent_id=agent_id, tokens=prompt + reply, expires_at=now + _HELD_FOR
        )
    try:
        yield reply
    finally:
        Reservation.objects.filter(pk=reservation.pk).delete()


def _reply_allowed(budget: int, wanted: int, whose: dict[str, str], now: datetime) -> int:
    # Read first: a call that ends meanwhile is then counted twice, and never missed.
    held = Reservation.objects.filter(**whose).aggregate(n=Sum("tokens", default=0))["n"]
    today = Usage.objects.filter(day=now.date(), **whose)
    left = budget - today.aggregate(n=Sum(F("input_tokens") + F("output_tokens"), default=0))["n"]
    if left < min(wanted, LEAST_REPLY_TOKENS):
        raise OverBudget
    if held and left - held < wanted:
        raise Postponed("other calls hold the rest of the budget", until=now + _WAIT_FOR_OTHERS)
    return int(min(wanted, left))
