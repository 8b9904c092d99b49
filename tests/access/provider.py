"""An identity provider on loopback, whose keys, tokens and health a test chooses."""

import json
import threading
import time
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, rsa

AUDIENCE = "api://myelinate"


@cache
def private_key(name):
    if name.startswith("ec"):
        return ec.generate_private_key(ec.SECP256R1())
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


def public_jwk(name):
    algorithm = jwt.get_algorithm_by_name("ES256" if name.startswith("ec") else "RS256")
    return algorithm.to_jwk(private_key(name).public_key(), as_dict=True) | {"kid": name}


class Provider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.published = ["rsa", "ec"]
        self.paths = []
        self.forms = []
        self.id_token = None
        self.fault = None
        self.is_answering = threading.Event()
        self.is_answering.set()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def stop(self):
        self.is_answering.set()
        self.shutdown()
        self.server_close()

    def token(self, *, key="rsa", algorithm="RS256", headers=None, **claims):
        """A claim of None is left out."""
        usual = {"iss": self.url, "aud": AUDIENCE, "sub": "ada", "exp": int(time.time()) + 600}
        claims = usual | {"tid": "acme"} | claims
        payload = json.dumps({name: value for name, value in claims.items() if value is not None})
        headers = {"kid": key} if headers is None else headers
        signer = jwt.Key.load(private_key(key), algorithm)
        return jwt.api_jws.encode(payload.encode(), signer, algorithm, headers)

    def document(self, path):
        return {
            "/keys": {"keys": [public_jwk(name) for name in self.published]},
            "/token": {"id_token": self.id_token, "access_token": "opaque"},
            "/.well-known/openid-configuration": {
                "issuer": self.url,
                "authorization_endpoint": f"{self.url}/authorize",
                "token_endpoint": f"{self.url}/token",
                "jwks_uri": f"{self.url}/keys",
            },
        }[path]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        self.server.is_answering.wait()
        healthy = 200, json.dumps(self.server.document(self.path)).encode()
        status, body = self.server.fault or healthy
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        form = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.server.forms.append(dict(parse_qsl(form)) | {"basic": self.headers["Authorization"]})
        self.do_GET()

    def log_message(self, *args):
        pass
