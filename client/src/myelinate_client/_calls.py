"""The server's operations, as calls that either kind of learner can make."""

import os
from concurrent.futures import Future
from functools import partial
from typing import Any
from urllib.parse import quote, urlencode

import httpx

from myelinate_client._link import Call, Link
from myelinate_client._values import Answer, MemoryKind, Recall, Run, as_id

_MAX_QUERY_CHARS = 100_000
_ASK_SECONDS = 60


class Calls:
    def __init__(
        self,
        agent_id: str = "default",
        *,
        url: str | None = None,
        api_key: str | None = None,
        tenant: str | None = None,
        framework: str = "generic",
        timeout: float = 2.0,
    ) -> None:
        """`url` and `api_key` default to MYELINATE_URL and MYELINATE_API_KEY.

        Only the bootstrap key needs `tenant`. `timeout` is the longest that a call waits.
        """
        url = (url or os.environ.get("MYELINATE_URL") or "http://localhost:8080").strip()
        if not url.lower().startswith(("http://", "https://")):
            raise ValueError("the address of Myelinate must start with http:// or https://")
        headers = {"Content-Type": b"application/json"}
        if key := (api_key or os.environ.get("MYELINATE_API_KEY", "")).strip():
            headers["Authorization"] = f"Bearer {key}".encode()
        if tenant:
            headers["X-Tenant-Id"] = tenant.encode()
        self.agent_id, self.framework = agent_id, framework
        encoded = {name.encode(): value for name, value in headers.items()}
        connect = partial(
            httpx.Client, base_url=url, headers=encoded, verify=httpx.create_ssl_context()
        )
        self._link = Link(connect, timeout)

    def _scope(self, user_id: str | None) -> dict[str, Any]:
        return {"agent_id": self.agent_id, "user_id": as_id(user_id)}

    def _recall(
        self, query: str, user_id: str | None, session_id: str | None, max_chars: int | None
    ) -> Call[Recall]:
        body = {
            "scope": self._scope(user_id),
            "query": query[:_MAX_QUERY_CHARS],
            "session_id": as_id(session_id),
            "max_chars": max_chars,
        }
        return Call("POST", "/v1/recall", _recall_read, body)

    def _record(self, run: Run) -> Call[str]:
        body = {"scope": self._scope(run.user_id), "framework": self.framework} | run._essentials()
        return Call(
            "POST",
            "/v1/episodes",
            lambda response: str(response.json()["episode_id"]),
            body | run._transcript(),
            smaller_body=body,
            is_write=True,
            result=run._recorded,
        )

    def _feedback(
        self, run: Run | str, score: float, comment: str | None, correction: str | None
    ) -> Call[bool] | None:
        """None if it has to wait for its run to be stored. It is then sent after it."""
        if not 0 <= score <= 1:
            raise ValueError("score must be from 0 to 1")
        link, words = self._link, {"score": score, "comment": comment, "correction": correction}

        def call(episode_id: str) -> Call[bool]:
            body = {"episode_id": episode_id, **words}
            return Call("POST", "/v1/feedback", lambda _: True, body, is_write=True)

        def follow(recorded: Future[str | None]) -> None:
            if episode_id := recorded.result():
                link.start(call(episode_id))

        if isinstance(run, str):
            return call(run)
        if run.episode_id:
            return call(run.episode_id)
        run._recorded.add_done_callback(follow)
        return None

    def _remember(self, content: str, kind: MemoryKind, user_id: str | None) -> Call[list[str]]:
        body = {"scope": self._scope(user_id), "kind": kind, "content": content}
        return Call(
            "POST",
            "/v1/memories",
            lambda response: list(response.json()["memory_ids"]),
            body,
            is_write=True,
            slow_seconds=self._link.timeout,  # The server may be asking a model.
        )

    def _skill_view(self, name: str) -> Call[str]:
        query = urlencode({"agent_id": self.agent_id})
        path = f"/v1/skills/{quote(name[:64], safe='', errors='replace')}/SKILL.md?{query}"
        return Call("GET", path, _skill_read)

    def _ask(self, question: str, user_id: str | None) -> Call[Answer]:
        body = {"scope": self._scope(user_id), "question": question}
        return Call("POST", "/v1/ask", _answer_read, body, slow_seconds=_ASK_SECONDS)


def _recall_read(response: httpx.Response) -> Recall:
    data = response.json()
    names = ("recall_id", "instructions", "skills", "memories", "holdout")
    return Recall(**{name: data[name] for name in names})


def _answer_read(response: httpx.Response) -> Answer:
    data = response.json()
    return Answer(data["answer"], data["evidence"])


def _skill_read(response: httpx.Response) -> str:
    if not response.text.startswith("---"):
        raise ValueError("not a SKILL.md")  # Such as a proxy's sign-in page.
    return response.text
