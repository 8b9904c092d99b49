"""A loopback server that speaks Anthropic's and OpenAI's protocols, with scripted answers."""

import json
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

INPUT_TOKENS, OUTPUT_TOKENS = 700, 50


@dataclass
class Raw:
    """An answer that is not a plain, finished JSON object."""

    text: str = ""
    stop: str = "finished"  # or "cut", "refusal"
    status: int = 200
    delay: float = 0


@dataclass
class Call:
    role: str
    """The title of the answer's schema."""
    body: dict
    schema: dict
    system: str
    text: str

    @property
    def data(self):
        return json.loads(self.text)


@dataclass
class ModelServer:
    """`answers` maps a role to data, a `Raw`, or a function of the `Call` that gives either."""

    answers: dict = field(default_factory=dict)
    calls: list = field(default_factory=list)

    def __enter__(self):
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.model = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self._http.shutdown()
        self._http.server_close()

    def calls_to(self, role):
        return [call for call in self.calls if call.role == role]


def _call_in(body):
    text = body["messages"][-1]["content"]
    if "system" in body:
        schema, system = body["output_config"]["format"]["schema"], body["system"][0]["text"]
    else:
        system = body["messages"][0]["content"]
        schema = json.loads(system.rpartition("\n")[2])
    return Call(schema["title"], body, schema, system, text)


def _message(answer):
    stops = {"finished": "end_turn", "cut": "max_tokens", "refusal": "refusal"}
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": "scripted",
        "content": [
            {"type": "thinking", "thinking": "{}", "signature": "s"},
            {"type": "text", "text": answer.text},
        ],
        "stop_reason": stops[answer.stop],
        "usage": {
            "input_tokens": INPUT_TOKENS - 100,
            "cache_read_input_tokens": 100,
            "output_tokens": OUTPUT_TOKENS,
        },
    }


def _completion(answer):
    refusal = "I cannot help with that." if answer.stop == "refusal" else None
    message = {"role": "assistant", "content": answer.text, "refusal": refusal}
    finish = "length" if answer.stop == "cut" else "stop"
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 0,
        "model": "scripted",
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS},
    }


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        call = _call_in(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.server.model.calls.append(call)
        answer = self.server.model.answers.get(call.role, Raw(status=400))
        answer = answer(call) if callable(answer) else answer
        if not isinstance(answer, Raw):
            answer = Raw(json.dumps(answer))
        time.sleep(answer.delay)
        if answer.status != 200:
            reply = {"type": "error", "error": {"type": "scripted", "message": "scripted error"}}
        else:
            reply = _message(answer) if self.path == "/v1/messages" else _completion(answer)
        body = json.dumps(reply).encode()
        try:
            self.send_response(answer.status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.send_header("retry-after-ms", "1")
            self.end_headers()
            self.wfile.write(body)
        except ConnectionError:
            pass  # The caller timed out, as the test meant it to.

    def log_message(self, *args):
        pass
