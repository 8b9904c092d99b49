"""Search by meaning, with the real model."""

import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
from django.core.exceptions import ImproperlyConfigured

from myelinate.core.config import config
from myelinate.core.config_embeddings import LOCAL_MODEL
from myelinate.core.embedders import _WEIGHTS, _model_file
from myelinate.core.words import is_english
from tests.embeddings.support import embedder_check, found
from tests.support.api import run_jobs
from tests.support.server import ROOT, Deployment, kill, wait_until

REFUNDS = ("refunds", "Refund a damaged or unwanted order", "Credit the original card.")
PARAPHRASE = "the customer wants her money back"
PET = "Has a golden retriever."


def test_a_paraphrase_is_found_and_another_subject_is_not(downloaded, restart, reviewer):
    reviewer.author(*REFUNDS)
    reviewer.remember(PET, user_id="ada")
    reviewer.remember("Пользователь живёт в Казани.", user_id="ada")
    assert found(reviewer, PARAPHRASE) == []

    restart(embeddings_provider="local")
    run_jobs()

    assert found(reviewer, PARAPHRASE) == ["refunds"]
    assert found(reviewer, "what food suits my dog?") == [PET]
    assert found(reviewer, "why does the linker not find this symbol?") == []
    assert found(reviewer, "Напиши сортировку слиянием") == []


def test_a_folder_with_the_same_model_needs_no_new_vectors(downloaded, restart, agent, tmp_path):
    restart(embeddings_provider="local")
    agent.remember(PET, user_id="ada")
    run_jobs()
    (tmp_path / "model.onnx").symlink_to(_model_file(LOCAL_MODEL, _WEIGHTS))
    (tmp_path / "tokenizer.json").symlink_to(_model_file(LOCAL_MODEL, ["tokenizer.json"]))

    restart(embeddings_model=str(tmp_path))

    assert found(agent, "what food suits my dog?") == [PET]


def test_the_model_loads_where_the_c_library_is_not_glibc(downloaded, restart, monkeypatch):
    restart(embeddings_provider="local")
    monkeypatch.setattr("myelinate.core.embedders.ctypes", SimpleNamespace(CDLL=lambda _: object()))

    assert "384 numbers" in embedder_check()


def test_a_folder_with_no_model_leaves_recall_to_keywords(downloaded, restart, agent, tmp_path):
    restart(embeddings_provider="local", embeddings_model=str(tmp_path))
    agent.remember(PET, user_id="ada")

    assert found(agent, "retriever") == [PET]
    assert "model.onnx" in embedder_check() and "To fix" in embedder_check()


def test_a_missing_folder_stops_the_server_starting(downloaded, configure, tmp_path):
    configure(embeddings_provider="local", embeddings_model=str(tmp_path / "typo"))
    with pytest.raises(ImproperlyConfigured, match="typo is not a folder"):
        config().check_can_serve()


def test_forked_workers_share_vectors_which_survive_a_backup(downloaded, deployment, tmp_path):
    def is_found(server):
        with server.client() as client:
            answer = client.post("/v1/recall", json={"query": "what food suits my dog?"})
        return bool(answer.raise_for_status().json()["memories"])

    (tmp_path / "old").mkdir()
    old = Deployment(tmp_path / "old", embeddings_provider="local")
    try:
        server = old.serve("--workers", "2")
        with server.client() as client:
            client.post("/v1/memories", json={"content": PET}).raise_for_status()
        wait_until(lambda: all(is_found(server) for _ in range(8)))
        kill(server.process)
        assert old.command("backup", str(tmp_path / "copy")).returncode == 0
    finally:
        old.stop()

    assert deployment.command("restore", str(tmp_path / "copy")).returncode == 0
    # With no worker, nothing can be embedded anew.
    moved = deployment.serve(embeddings_provider="local", worker_enabled=False)
    wait_until(lambda: is_found(moved))


def test_the_server_imports_no_model_library_before_it_is_needed():
    script = "import sys, django; django.setup(); import myelinate.urls; print(*sys.modules)"
    variables = os.environ | {"DJANGO_SETTINGS_MODULE": "tests.settings", "PYTHONPATH": str(ROOT)}
    modules = subprocess.check_output([sys.executable, "-c", script], env=variables)

    assert {b"onnxruntime", b"tokenizers", b"huggingface_hub"}.isdisjoint(modules.split())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Book a café in Zürich for the die cast team", True),
        ("ORA-00942", True),
        ("Der Kunde möchte sein Geld zurück", False),
        ("El cliente quiere que le devuelvan el dinero", False),
        ("请帮我写一个 SQL 数据库迁移", False),
    ],
)
def test_english_is_told_from_other_languages(text, expected):
    assert is_english(text) == expected
