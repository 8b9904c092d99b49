"""A loopback model for real SDKs. Offered tools, it calls the first one once; then it answers."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ANSWER = "Order 17 ships on Friday."


@contextmanager
def serving(handler):
    """An HTTP server on loopback, with its address as `url`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class JsonHandler(BaseHTTPRequestHandler):
    def read(self):
        return json.loads(self.rfile.read(int(self.headers["Content-Length"])))

    def reply(self, body, status=200, headers=()):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **dict(headers)}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


@contextmanager
def tool_model(arguments):
    """What it was asked is in `requests`."""

    class Handler(JsonHandler):
        def do_POST(self):
            request = self.read()
            server.requests.append(request)
            last = json.dumps(request["messages"][-1])
            is_answered = "tool_result" in last or "tool_call_id" in last
            tool = None if is_answered else next(iter(request.get("tools", [])), None)
            shape = _openai if "/chat/completions" in self.path else _anthropic
            reply = shape(tool, arguments, f"call_{len(server.requests)}")
            self.reply({"id": f"msg_{len(server.requests)}", "model": request["model"], **reply})

    with serving(Handler) as server:
        server.requests = []
        yield server


def _anthropic(tool, arguments, call_id):
    block = {"type": "text", "text": ANSWER}
    if tool:
        block = {"type": "tool_use", "id": call_id, "name": tool["name"], "input": arguments}
    return {
        "type": "message",
        "role": "assistant",
        "content": [block],
        "stop_reason": "tool_use" if tool else "end_turn",
        "usage": {"input_tokens": 9, "output_tokens": 9},
    }


def _openai(tool, arguments, call_id):
    message = {"role": "assistant", "content": None if tool else ANSWER}
    if tool:
        function = {"name": tool["function"]["name"], "arguments": json.dumps(arguments)}
        message["tool_calls"] = [{"id": call_id, "type": "function", "function": function}]
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if tool else "stop"}
    usage = {"prompt_tokens": 9, "completion_tokens": 9, "total_tokens": 18}
    return {"object": "chat.completion", "created": 1, "choices": [choice], "usage": usage}
