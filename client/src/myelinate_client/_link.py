"""The connection to the server, which keeps its outages away from the agent.

Each request runs on a daemon thread, for sync and async callers alike. The caller can then stop
waiting at a fixed time, which httpx cannot promise: its time-outs are per read, and do not cover
DNS. And a write that is being retried outlives the event loop that made it.
"""

import atexit
import json
import logging
import os
import random
import sys
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Generic, TypeVar

import httpx

from myelinate_client._values import as_json

log = logging.getLogger("myelinate_client")

T = TypeVar("T")

MAX_WAITING_BYTES = 64_000_000
_HTTP_SECONDS = 30
_FIRST_PAUSE, _LONGEST_PAUSE, _LONGEST_RETRY_AFTER = 0.1, 5.0, 60
_BUSY = (408, 429, 502, 503, 504)
_ATTEMPTS_AFTER_500 = 5
_TIMEOUTS_WHEN_SLOW = 5


@dataclass
class Call(Generic[T]):
    """One request. Its `result` is None when it has failed for good; the log says why."""

    method: str
    path: str
    parse: Callable[[httpx.Response], T]
    body: Any = None
    smaller_body: Any = None
    """Sent instead, if the server refuses `body`."""
    is_write: bool = False
    slow_seconds: float | None = None
    """How long to wait for a call that is slow by nature. Running out is no sign of an outage."""
    result: Future[T | None] = field(default_factory=Future)
    first_result: Future[T | None] = field(default_factory=Future)
    """Of the first attempt, which is all that a caller waits for."""
    content: bytes = b""
    server_errors: int = 0
    not_before: float = 0
    """On the monotonic clock: when the server has said that it may be sent again."""


class Link:
    def __init__(self, connect: Callable[[], httpx.Client], timeout: float) -> None:
        self._connect, self.timeout = connect, timeout
        self._is_closed = False
        self.begin()
        self._http()
        _links.add(self)

    def begin(self) -> None:
        """Also after a fork: on a shared socket, a process would read another's replies. The
        writes that were waiting are the parent's to send."""
        self._http = cache(self._connect)  # Most children never use it.
        self._state = threading.Condition()
        self._is_down = False
        self._unsent = self._unsent_bytes = self._settled = 0
        self._patience = self.timeout * _TIMEOUTS_WHEN_SLOW
        self._backlog: deque[Call[Any]] = deque()
        self._retrier: threading.Thread | None = None
        self._hurry = threading.Event()

    def start(self, call: Call[Any]) -> float:
        """Returns how many seconds its result is worth waiting for. Never raises."""
        call.first_result.set_running_or_notify_cancel()  # Giving up on it must not cancel it.
        if not self._encode(call):
            call.result.set_result(None)
            return 0
        with self._state:
            is_refused = self._refuses(call)
            if call.is_write and not is_refused:
                self._unsent += 1
                self._unsent_bytes += len(call.content)
                if self._is_down or self._backlog:
                    self._retry_later(call)
                    return 0
        if is_refused:
            call.result.set_result(None)
            return 0
        threading.Thread(target=self._first_attempt, args=[call], daemon=True).start()
        return call.slow_seconds or self.timeout

    def _encode(self, call: Call[Any]) -> bool:
        """Done at once, since the agent may go on to change what it has handed over."""
        try:
            call.smaller_body = as_json(call.smaller_body)
            call.content = b"" if call.body is None else json.dumps(as_json(call.body)).encode()
        except Exception:
            log.exception("%s was not sent: its body cannot be made JSON", call.path)
            return False
        call.body = None
        return True

    def _refuses(self, call: Call[Any]) -> bool:
        is_full = call.is_write and self._unsent_bytes + len(call.content) > MAX_WAITING_BYTES
        if self._is_closed or is_full:
            why = "the learner is closed" if self._is_closed else "too much is waiting to be sent"
            log.warning("%s was not sent: %s", call.path, why)
            return True
        return self._is_down and not call.is_write

    def gave_up_on(self, call: Call[Any]) -> None:
        if call.slow_seconds:
            log.warning("%s got no answer in %s s", call.path, call.slow_seconds)
        else:
            self._went_down(f"no answer in {self.timeout} s")

    def _went_down(self, why: object) -> None:
        with self._state:
            if not (self._is_down or self._is_closed):
                log.warning("Myelinate is unreachable (%s); going on without it", why)
            self._is_down = True
            self._retry_later(None)

    def _retry_later(self, call: Call[Any] | None) -> None:
        with self._state:
            if call:
                self._backlog.append(call)
            if not (self._retrier and self._retrier.is_alive()):
                self._retrier = threading.Thread(target=self._retry, daemon=True)
                self._retrier.start()

    def _first_attempt(self, call: Call[Any]) -> None:
        response = self._send(call.method, call.path, call.content, call.slow_seconds)
        is_settled = self._settles(call, response)
        if not is_settled:
            self._retry_later(call)
        call.first_result.set_result(call.result.result() if is_settled else None)

    def _retry(self) -> None:
        """Send the backlog in order, or with none, ask until the server is back."""
        pause = _FIRST_PAUSE
        while True:
            with self._state:
                if self._is_closed or not (self._backlog or self._is_down):
                    self._retrier = None
                    return
                call = self._backlog[0] if self._backlog else None
            if call is None:
                self._send("GET", "/readyz", b"")
                has_moved_on = not self._is_down
            else:
                self._pause(call.not_before - time.monotonic())
                response = self._send(call.method, call.path, call.content)
                if has_moved_on := self._settles(call, response):
                    self._backlog.popleft()
            if not has_moved_on:
                self._pause(pause * random.uniform(0.5, 1))
            pause = _FIRST_PAUSE if has_moved_on else min(2 * pause, _LONGEST_PAUSE)

    def _pause(self, seconds: float) -> None:
        if seconds > 0 and self._hurry.wait(seconds):
            self._hurry.clear()

    def _send(
        self, method: str, path: str, content: bytes, slow_seconds: float | None = None
    ) -> httpx.Response | None:
        started, limit = time.monotonic(), max(slow_seconds or self.timeout, _HTTP_SECONDS)
        try:
            response = self._http().request(method, path, content=content, timeout=limit)
        except Exception as error:  # Whatever it is, the agent is not to see it.
            self._patience = 0
            self._went_down(repr(error))
            return None
        self._patience = self._patience_after(response)
        if time.monotonic() - started < self.timeout:
            self._is_down = False
        return response

    def _patience_after(self, response: httpx.Response) -> float:
        """How many seconds beyond the time-out the next write is worth waiting for, at closing."""
        if response.is_server_error:
            return 0
        return _retry_after(response) + self.timeout * _TIMEOUTS_WHEN_SLOW

    def _settles(self, call: Call[Any], response: httpx.Response | None) -> bool:
        """Gives the call its result, unless it is to be sent again."""
        status = 503 if response is None else response.status_code
        if call.is_write and status in _BUSY:
            call.not_before = time.monotonic() + _retry_after(response)
            return False
        if call.is_write and status >= 500:
            # This may be the fault of this one write, which must not hold up the others for ever.
            call.server_errors += 1
            if call.server_errors < _ATTEMPTS_AFTER_500:
                return False
        if response is not None and status in (413, 422) and call.smaller_body:
            log.warning("recording a run without its transcript: %s", response.text[:500])
            smaller, call.smaller_body = json.dumps(call.smaller_body).encode(), None
            with self._state:
                self._unsent_bytes += len(smaller) - len(call.content)
            call.content = smaller
            return self._settles(call, self._send(call.method, call.path, smaller))
        call.result.set_result(None if response is None else _parsed(call, response))
        if call.is_write:
            with self._state:
                self._unsent -= 1
                self._settled += 1
                self._unsent_bytes -= len(call.content)
                self._state.notify_all()
        return True

    def flush(self, timeout: float) -> bool:
        with self._state:
            if self._backlog:
                self._hurry.set()
            return self._state.wait_for(lambda: not self._unsent, timeout)

    def _drain(self) -> bool:
        """Wait on while the server is only slow, or has said when its rate limit ends."""
        with self._state:
            if self._patience:
                log.warning("waiting to send %d writes to Myelinate", self._unsent)
            while self._unsent:
                settled, since = self._settled, time.monotonic()
                while self._settled == settled:
                    if time.monotonic() > since + self._patience:
                        return False
                    self._state.wait(_FIRST_PAUSE)
        return True

    def close(self) -> None:
        if self._is_closed:
            return
        if not (self.flush(self.timeout) or self._drain()):
            log.warning("closing with %d writes that Myelinate has not confirmed", self._unsent)
        self._is_closed = True
        self._hurry.set()
        self._http().close()


_links: weakref.WeakSet[Link] = weakref.WeakSet()


@atexit.register
def _close_all() -> None:
    for link in list(_links):
        link.close()


def _begin_all() -> None:
    for link in list(_links):
        link.begin()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_begin_all)


def _parsed(call: Call[T], response: httpx.Response) -> T | None:
    try:
        return call.parse(response.raise_for_status())
    except (httpx.HTTPStatusError, ValueError, LookupError, TypeError):
        log.warning("%s answered %d: %s", call.path, response.status_code, response.text[:500])
        return None


def _retry_after(response: httpx.Response | None) -> int:
    seconds = "" if response is None else response.headers.get("Retry-After", "")[:9]
    return min(int(seconds), _LONGEST_RETRY_AFTER) if seconds.isdecimal() else 0
