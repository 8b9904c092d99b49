"""A loopback `/v1/embeddings`, whose model knows a few topics and hashes every other word."""

import json
import re
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from zlib import crc32

import numpy as np

TOPICS = [
    {"refund", "reimburse", "repay"},
    {"vegetarian", "meat", "dinner"},
    {"deploy", "ship", "rollout"},
]


class Endpoint(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1/embeddings"
        self.dimensions, self.status, self.delay, self.reply = 256, 200, 0, None
        self.on_call = lambda: None
        self.calls, self.authorization = [], None
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def sent(self, word):
        """The texts with this word that it was given."""
        return [text for call in self.calls for text in call["input"] if word in text]

    def vector(self, text, model):
        vector = np.zeros(self.dimensions)
        for word in re.findall(r"\w+", text.lower()):
            topics = [number for number, topic in enumerate(TOPICS) if word in topic]
            vector[topics or 8 + crc32(word.encode()) % (self.dimensions - 8)] += 5 if topics else 1
        vector /= np.linalg.norm(vector) or 1
        if model == "other":  # One topic of this model is another topic of the usual one.
            vector[: len(TOPICS)] = np.roll(vector[: len(TOPICS)], 1)
        vector[7] = 2  # As under E5, any two texts have a cosine of 0.8 or more.
        return vector.tolist()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        own = self.server
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        own.calls.append(asked)
        own.authorization = self.headers["Authorization"]
        own.on_call()
        time.sleep(own.delay)
        rows = [
            {"index": index, "embedding": own.vector(text, asked["model"])}
            for index, text in enumerate(asked["input"])
        ]
        body = own.reply or json.dumps({"data": rows[::-1]}).encode()
        status = 400 if "unreadable" in str(asked["input"]) else own.status
        with suppress(ConnectionError):  # The caller timed out, as the test meant it to.
            self.send_response(status if self.path == "/v1/embeddings" else 404)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *args):
        pass
