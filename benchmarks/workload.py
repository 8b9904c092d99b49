"""Seeded synthetic skills, memories and runs, and a bare HTTP client to send them with."""

import http.client
import itertools
import json
import random
import statistics
import time
from pathlib import Path
from urllib.parse import urlsplit

from tests.traces import support as otlp

_SYLLABLES = [c + v for c in "bdfgklmnprstvz" for v in "aeiou"]
_FILLER = ["the", "a", "to", "and", "before", "when", "with", "of"]


class Text:
    """Made-up words with Zipf's frequencies. Each topic also has rare words of its own."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self._common = [self._word() for _ in range(3000)]
        self._weights = list(itertools.accumulate(1 / (rank + 10) for rank in range(3000)))
        self._topics = {}

    def _word(self):
        return "".join(self.random.choices(_SYLLABLES, k=3)) + "x"

    def topic(self, number):
        if number not in self._topics:
            self._topics[number] = [self._word() for _ in range(6)]
        return self._topics[number]

    def sentence(self, length, topic=None):
        words = self.random.choices(self._common, cum_weights=self._weights, k=length * 2 // 3)
        words += self.random.choices(_FILLER, k=length // 3)
        words += [] if topic is None else self.random.sample(self.topic(topic), 3)
        self.random.shuffle(words)
        return " ".join(words).capitalize() + "."

    def skill(self, number, agent_id):
        return {
            "agent_id": agent_id,
            "name": f"{self.topic(number)[0]}-{number}",
            "description": self.sentence(12, number),
            "bullets": [{"content": self.sentence(15, number)} for _ in range(10)],
        }

    def run(self, agent_id, **fields):
        messages = [
            {"role": ("user", "assistant")[turn % 2], "content": self.sentence(40)}
            for turn in range(8)
        ]
        outcome = "success" if self.random.random() < 0.7 else "failure"
        return {
            "scope": {"agent_id": agent_id, "user_id": "u"},
            "idempotency_key": f"{self.random.getrandbits(96):x}",
            "messages": messages,
            "outcome": outcome,
            **fields,
        }


def export_of_new_traces():
    """50 of them. Each has an agent span, two model spans and a tool span, with short texts."""
    spans = []
    for number in range(50):
        trace = otlp.new_trace()
        question = f"Refund order {number}. It arrived broken, and I have sent it back. " * 3
        answer = f"Order {number} is refunded. The money will be with you in three days. " * 3
        labels = {"gen_ai.agent.name": "support", "myelinate.outcome": "success"}
        spans += [
            otlp.model_span(question, "I will look it up.", trace=trace),
            otlp.tool_span(trace=trace),
            otlp.model_span(question, answer, at=(50, 90), trace=trace),
            otlp.agent_span(question, answer, labels, trace=trace),
        ]
    return otlp.export_of(spans)


class Connection:
    def __init__(self, url, key, **headers):
        self._http = http.client.HTTPConnection(urlsplit(url).netloc, timeout=600)
        self.headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
        self.headers |= {"Accept": "application/json, text/event-stream", **headers}
        self._used_at = time.monotonic()
        self.seconds = 0.0

    def send(self, method, path, body=None):
        """The reply's body. `seconds` is then the time that the request took."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        if time.monotonic() - self._used_at > 2:
            self._http.close()  # The server may have dropped it by now.
        started = time.perf_counter()
        self._http.request(method, path, data, self.headers)
        response = self._http.getresponse()
        reply = response.read()
        self.seconds, self._used_at = time.perf_counter() - started, time.monotonic()
        assert response.status < 300, (path, response.status, reply[:300])
        return reply

    def post(self, path, body):
        return json.loads(self.send("POST", path, body) or "null")


def median_ms(step, *, seconds=3.0, least=5):
    """`step` returns the seconds that count. Its first call warms up."""
    step()
    times, deadline = [], time.monotonic() + seconds
    while len(times) < least or time.monotonic() < deadline:
        times.append(step())
    return 1000 * statistics.median(times)


def worker_of(server):
    pid = server.process.pid
    return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()[0]


def megabytes(pid):
    """Resident memory. A process that has just ended has none."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int((status.partition("VmRSS:")[2].split() or [0])[0]) // 1024
