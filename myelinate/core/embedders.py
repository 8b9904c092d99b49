"""The two sources of raw vectors: an ONNX model in this process, and an HTTP endpoint.

Their libraries are imported on first use, which is after any fork.
"""

import ctypes
import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol

import numpy as np
from pydantic import BaseModel

from myelinate.core.config_embeddings import EmbeddingsConfig
from myelinate.core.redaction import redact
from myelinate.core.search import Vector
from myelinate.core.words import is_english

_CHARS = 1000
# Twice as many took a third longer and ranked no better.
_TOKENS = 128
_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_ENGLISH_VOCABULARY = 30_522
_BAD_INPUT = (400, 413, 422)


class EmbeddingFailed(Exception):
    """The embedder gave no usable vectors."""


class Refused(EmbeddingFailed):
    """The endpoint blames the request, so other texts may still pass."""


class Embedder(Protocol):
    identity: str
    """Differs between models."""

    def embed(self, texts: Sequence[str], seconds: float) -> Vector:
        """A row for each text; zeros for one that the model cannot read."""


def embedder_open(settings: EmbeddingsConfig) -> Embedder:
    if settings.embeddings_provider != "local":
        return _Endpoint(settings)
    try:
        return _Local(settings.embeddings_model_name)
    except Exception as error:  # The three libraries' errors have no narrower base.
        raise EmbeddingFailed(f"the model cannot be loaded: {error}") from error


class _Local:
    def __init__(self, name: str) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Or the import starts reporting to its maker.
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        weights = _model_file(name, _WEIGHTS)
        with weights.open("rb") as file:
            self.identity = hashlib.file_digest(file, "sha256").hexdigest()
        tokenizer = Tokenizer.from_file(str(_model_file(name, ["tokenizer.json"])))
        tokenizer.padding, tokenizer.truncation = None, Truncation(max_length=_TOKENS)
        self._tokenizer = tokenizer.compile()
        self._is_english_only = self._tokenizer.get_vocab_size() == _ENGLISH_VOCABULARY
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # Requests are already spread over the cores.
        self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]
        # Loading frees a copy of the weights, which glibc would keep. Other C libraries lack this.
        with suppress(AttributeError):
            ctypes.CDLL(None).malloc_trim(0)

    def embed(self, texts: Sequence[str], seconds: float) -> Vector:
        # One at a time: in a batch, an int8 model's vector for a text depends on its neighbours.
        try:
            return np.array([self._embed(text[:_CHARS]) for text in texts], np.float32)
        except Exception as error:
            raise EmbeddingFailed(f"the model cannot be run: {error}") from error

    def _embed(self, text: str) -> Vector:
        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        given = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        output = self._session.run(None, {name: given[name] for name in self._inputs})[0][0]
        vector: Vector = np.atleast_2d(output).mean(axis=0)
        # To an English model, any two texts in one other language look alike.
        return vector * 0 if self._is_english_only and not is_english(text) else vector


def _model_file(name: str, candidates: Sequence[str]) -> Path:
    """From the folder `name`, else from the hub's cache on disk, else from the hub."""
    if Path(name).is_dir():
        for candidate in candidates:
            if Path(name, candidate).is_file():
                return Path(name, candidate)
    else:
        from huggingface_hub import errors, hf_hub_download

        for candidate in candidates:
            with suppress(errors.LocalEntryNotFoundError):
                return Path(hf_hub_download(name, candidate, local_files_only=True))
        for candidate in candidates:
            with suppress(errors.RemoteEntryNotFoundError):
                return Path(hf_hub_download(name, candidate))
    raise FileNotFoundError(f"{name} has no {' or '.join(candidates)}")


class _Row(BaseModel):
    index: int = 0
    embedding: list[float]


class _Reply(BaseModel):
    data: list[_Row]


class _Endpoint:
    def __init__(self, settings: EmbeddingsConfig) -> None:
        import httpx

        url = str(settings.embeddings_url).rstrip("/")
        self._url = f"{url}/embeddings" if url.endswith("/v1") else url
        self._model = settings.embeddings_model_name
        self.identity = f"{self._url} {self._model}"
        key = settings.embeddings_api_key
        headers = {b"Authorization": f"Bearer {key.get_secret_value()}".encode()} if key else {}
        self._client = httpx.Client(headers=headers, limits=httpx.Limits(keepalive_expiry=50))

    def embed(self, texts: Sequence[str], seconds: float) -> Vector:
        import httpx

        # Redacted first, or the cut could leave half a secret that no pattern knows.
        body = {"model": self._model, "input": [redact(text)[:_CHARS] for text in texts]}
        try:
            response = self._client.post(self._url, json=body, timeout=seconds)
        except httpx.HTTPError as error:
            raise EmbeddingFailed(f"the endpoint did not answer: {type(error).__name__}") from error
        if not response.is_success:
            # Its words are left out, since they may repeat a user's text and this is logged.
            failure = Refused if response.status_code in _BAD_INPUT else EmbeddingFailed
            raise failure(f"the endpoint answered {response.status_code}")
        with suppress(ValueError):
            rows = sorted(_Reply.model_validate_json(response.content).data, key=lambda r: r.index)
            vectors = np.array([row.embedding for row in rows], np.float32)
            if len(vectors) == len(texts) and vectors.size and np.isfinite(vectors).all():
                return vectors
        raise EmbeddingFailed("the endpoint's answer is not a vector for each text")
