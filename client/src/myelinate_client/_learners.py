"""The sync and the async face of the same calls. No method raises for a fault of the server."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from typing import Self, TypeVar

from myelinate_client._calls import Calls
from myelinate_client._link import Call
from myelinate_client._values import Answer, MemoryKind, Recall, Run

T = TypeVar("T")


def _viewed(run: Run, name: str, text: str | None) -> str:
    if text is None:
        return f"The skill {name} is not available. Go on without it."
    run.skills_loaded.append(name)
    return text


def _remembered(memory_ids: list[str] | None) -> str:
    if memory_ids is None:
        return "The memory server has not confirmed this."
    return "Noted." if memory_ids else "Already known."


@dataclass
class Turn(Run):
    """`skill_view` and `remember` are made to be given to a model as tools."""

    learner: "Learner" = field(kw_only=True, repr=False)

    def skill_view(self, name: str) -> str:
        """Read the whole of a skill that the instructions list by name or cut short."""
        return _viewed(self, name, self.learner.skill_view(name))

    def remember(self, content: str, kind: MemoryKind = "fact") -> str:
        """Keep a lasting fact, preference or lesson for later conversations."""
        return _remembered(self.learner.remember(content, kind=kind, user_id=self.user_id))


@dataclass
class AsyncTurn(Run):
    """`skill_view` and `remember` are made to be given to a model as tools."""

    learner: "AsyncLearner" = field(kw_only=True, repr=False)

    async def skill_view(self, name: str) -> str:
        """Read the whole of a skill that the instructions list by name or cut short."""
        return _viewed(self, name, await self.learner.skill_view(name))

    async def remember(self, content: str, kind: MemoryKind = "fact") -> str:
        """Keep a lasting fact, preference or lesson for later conversations."""
        return _remembered(await self.learner.remember(content, kind=kind, user_id=self.user_id))


class Learner(Calls):
    """One agent's connection. Make it once, and share it between threads."""

    def _made(self, call: Call[T] | None) -> T | None:
        if call is None or not (seconds := self._link.start(call)):
            return None
        try:
            return call.first_result.result(seconds)
        except TimeoutError:
            self._link.gave_up_on(call)
            return None

    @contextmanager
    def turn(
        self,
        task: str,
        *,
        user_id: str | None = None,
        session_id: str | None = None,
        max_chars: int | None = None,
    ) -> Iterator[Turn]:
        """Recall before the block, and record after it. An exception is recorded and passed on."""
        recall = self.recall(task, user_id=user_id, session_id=session_id, max_chars=max_chars)
        turn = Turn(task, user_id, session_id, recall, learner=self)
        try:
            yield turn
        except Exception as error:
            turn._failed(error)
            raise
        finally:
            self._made(self._record(turn))

    def recall(
        self,
        query: str,
        *,
        user_id: str | None = None,
        session_id: str | None = None,
        max_chars: int | None = None,
    ) -> Recall:
        return self._made(self._recall(query, user_id, session_id, max_chars)) or Recall()

    def feedback(
        self,
        run: Run | str,
        score: float,
        *,
        comment: str | None = None,
        correction: str | None = None,
    ) -> bool:
        """Rate a turn, or an episode by its id, from 0 to 1. True if the server has it already."""
        return bool(self._made(self._feedback(run, score, comment, correction)))

    def remember(
        self, content: str, *, kind: MemoryKind = "fact", user_id: str | None = None
    ) -> list[str] | None:
        """The new memory's id, in a list that is empty for a repeat."""
        return self._made(self._remember(content, kind, user_id))

    def skill_view(self, name: str) -> str | None:
        return self._made(self._skill_view(name))

    def ask(self, question: str, *, user_id: str | None = None) -> Answer | None:
        """The server asks a model, so this waits up to a minute."""
        return self._made(self._ask(question, user_id))

    def flush(self, timeout: float = 10) -> bool:
        """Wait for the writes that are being retried. False if some are left."""
        return self._link.flush(timeout)

    def close(self) -> None:
        self._link.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncLearner(Calls):
    """`Learner` for asyncio. It is tied to no event loop."""

    async def _made(self, call: Call[T] | None) -> T | None:
        if call is None or not (seconds := self._link.start(call)):
            return None
        try:
            return await asyncio.wait_for(asyncio.wrap_future(call.first_result), seconds)
        except TimeoutError:
            self._link.gave_up_on(call)
            return None

    @asynccontextmanager
    async def turn(
        self,
        task: str,
        *,
        user_id: str | None = None,
        session_id: str | None = None,
        max_chars: int | None = None,
    ) -> AsyncIterator[AsyncTurn]:
        """Recall before the block, and record after it. An exception is recorded and passed on."""
        recall = await self.recall(
            task, user_id=user_id, session_id=session_id, max_chars=max_chars
        )
        turn = AsyncTurn(task, user_id, session_id, recall, learner=self)
        try:
            yield turn
        except Exception as error:
            turn._failed(error)
            raise
        finally:
            await self._made(self._record(turn))

    async def recall(
        self,
        query: str,
        *,
        user_id: str | None = None,
        session_id: str | None = None,
        max_chars: int | None = None,
    ) -> Recall:
        return await self._made(self._recall(query, user_id, session_id, max_chars)) or Recall()

    async def feedback(
        self,
        run: Run | str,
        score: float,
        *,
        comment: str | None = None,
        correction: str | None = None,
    ) -> bool:
        return bool(await self._made(self._feedback(run, score, comment, correction)))

    async def remember(
        self, content: str, *, kind: MemoryKind = "fact", user_id: str | None = None
    ) -> list[str] | None:
        return await self._made(self._remember(content, kind, user_id))

    async def skill_view(self, name: str) -> str | None:
        return await self._made(self._skill_view(name))

    async def ask(self, question: str, *, user_id: str | None = None) -> Answer | None:
        return await self._made(self._ask(question, user_id))

    async def flush(self, timeout: float = 10) -> bool:
        return await asyncio.to_thread(self._link.flush, timeout)

    async def aclose(self) -> None:
        await asyncio.to_thread(self._link.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
