"""Reads a request's body whole and within the limit, before Django sees it.

Django takes a chunked body for an empty one, and knows nothing of gzip.
"""

import gzip
import io
import re
import zlib
from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from gunicorn.http.wsgi import Response as GunicornResponse

from myelinate.core.config import config
from myelinate.core.errors import Refusal, TooLarge

BODY_REFUSAL = "myelinate.body_refusal"
# Django raises on an odd charset before any handler of its own is in place, and we read UTF-8.
_NEEDLESS_PARAMETER = re.compile(r";(?!\s*boundary=)[^;]*", re.IGNORECASE)


class UnsupportedEncoding(Refusal):
    status = 415


def with_whole_body(application: WSGIApplication) -> WSGIApplication:
    def wrapped(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        try:
            body = _read(environ, config().max_request_bytes)
        except Refusal as refusal:
            body, environ[BODY_REFUSAL] = b"", refusal.with_traceback(None)
            _announce_close(start_response)
        environ["wsgi.input"] = io.BytesIO(body)
        environ["CONTENT_LENGTH"] = str(len(body))
        environ["CONTENT_TYPE"] = _NEEDLESS_PARAMETER.sub("", environ.get("CONTENT_TYPE", ""))
        return application(environ, start_response)

    return wrapped


def _announce_close(start_response: StartResponse) -> None:
    """gunicorn hangs up on a large unread body, but only after it has promised keep-alive, so the
    client's next request is lost. It ignores a `Connection` header from us."""
    response = getattr(start_response, "__self__", None)
    if isinstance(response, GunicornResponse):
        response.force_close()


def _read(environ: WSGIEnvironment, limit: int) -> bytes:
    too_large = TooLarge(f"request body is larger than {limit} bytes")
    declared = int(environ.get("CONTENT_LENGTH") or 0)
    if declared > limit:
        raise too_large
    try:
        chunked = "HTTP_TRANSFER_ENCODING" in environ
        body: bytes = environ["wsgi.input"].read(limit + 1 if chunked else declared)
    except OSError:
        raise Refusal("request body is cut short or badly chunked") from None
    if len(body) < declared:
        raise Refusal("request body is cut short")
    encoding = environ.pop("HTTP_CONTENT_ENCODING", "identity").lower()
    if encoding not in ("identity", "gzip"):
        raise UnsupportedEncoding("Content-Encoding must be gzip or identity")
    if encoding == "gzip" and len(body) <= limit:
        try:
            body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(limit + 1)
        except (OSError, EOFError, zlib.error):
            raise Refusal("request body is not valid gzip") from None
    if len(body) > limit:
        raise too_large
    return body
