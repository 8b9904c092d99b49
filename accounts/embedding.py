"""This process's embedder, and what keeps its failures away from recall.

A recall uses the embedder only while it is known to answer in time. One failure ends that, and a
thread then tries it again, so no request waits for a download or for a second time-out.
"""

import logging
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cache

from django.db import connections
from django.utils import timezone

from accounts.agents import AgentState
from accounts.jobs import Postponed
from accounts.models import Job
from accounts.vectors import vectors_fill, vectors_sweep
from accounts.worker import survive
from myelinate.core.config import config
from myelinate.core.embedders import EmbeddingFailed, Refused, embedder_open
from myelinate.core.meaning import ModelChanged, Space
from myelinate.core.search import Meaning, Query

log = logging.getLogger("myelinate.embeddings")

PAUSE_SECONDS = 10.0
_SWEEP_SECONDS = 1800


class Link:
    def __init__(self) -> None:
        self._space: Space | None = None
        self._opening = threading.Lock()
        self._waking = threading.Lock()
        self._is_quick = False
        self._wake_at = 0.0
        self._jobs_resume_at = 0.0
        self._sweep_at: dict[str, float] = {}

    def of_query(self, text: str) -> Meaning | None:
        """None unless the embedder answers in time."""
        if not (self._is_quick and (space := self._space)):
            if time.monotonic() >= self._wake_at:
                self.wake()
            return None
        with suppress(EmbeddingFailed), self._watched():
            return space.of_query(text, config().embeddings_timeout_seconds)
        return None

    @contextmanager
    def for_job(self) -> Iterator[Space]:
        """Raises EmbeddingFailed; for a while after one failure, at once, to free the workers."""
        if (started := time.monotonic()) < self._jobs_resume_at:
            raise EmbeddingFailed("the embedder failed a moment ago")
        try:
            with self._watched():
                yield self._open()
        except EmbeddingFailed:
            self._jobs_resume_at = time.monotonic() + max(PAUSE_SECONDS, time.monotonic() - started)
            raise

    def wake(self, *, wait: float = 0) -> None:
        """On a thread: reach the embedder, and queue jobs for whatever lacks its vectors."""
        if self._waking.acquire(blocking=False):
            thread = threading.Thread(target=self._wake, daemon=True)
            thread.start()
            thread.join(wait)

    def _wake(self) -> None:
        try:
            survive(self.connect)
        finally:
            connections.close_all()
            self._wake_at = time.monotonic() + PAUSE_SECONDS
            self._waking.release()

    def connect(self) -> None:
        with suppress(EmbeddingFailed), self._watched():
            space = self._open()
            try:
                space.check(config().embeddings_timeout_seconds)
                self._is_quick = True
            finally:
                self._sweep(space)  # Too slow for recall may be quick enough for jobs.

    def _sweep(self, space: Space) -> None:
        """Seldom, since it reads every tenant's rows, and an outage brings many calls."""
        if time.monotonic() >= self._sweep_at.get(space.id, 0):
            vectors_sweep(space.id)
            self._sweep_at = {space.id: time.monotonic() + _SWEEP_SECONDS}

    def _open(self) -> Space:
        with self._opening:
            self._space = self._space or Space(embedder_open(config()))
            return self._space

    @contextmanager
    def _watched(self) -> Iterator[None]:
        try:
            yield
        except EmbeddingFailed as error:
            log.warning("embedding failed, so recall goes by keyword: %s", error)
            if isinstance(error, ModelChanged):
                self._space = None
            if not isinstance(error, Refused):
                self._is_quick, self._wake_at = False, time.monotonic() + PAUSE_SECONDS
            raise


@cache
def link() -> Link:
    return Link()


os.register_at_fork(after_in_child=link.cache_clear)


def query_read(text: str, state: AgentState) -> Query:
    """The query, with its meaning if that can be had and the agent has anything to search."""
    query = Query(text)
    if config().has_embedder and text.strip():
        agents = filter(None, (state.own, state.shared))
        if any(agent.skills_generation or agent.memories_generation for agent in agents):
            query.meaning = link().of_query(text)
    return query


def embed_job(job: Job) -> None:
    if not config().has_embedder:
        return
    try:
        with link().for_job() as space:
            vectors_fill(job, space)
    except EmbeddingFailed as error:
        until = timezone.now() + timedelta(seconds=PAUSE_SECONDS)
        raise Postponed(str(error), until=until) from None


def embedder_wake(*, wait: float = 0) -> None:
    if config().has_embedder:
        link().wake(wait=wait)
