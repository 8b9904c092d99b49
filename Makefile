PYTHON ?= python3
BIN := .venv/bin
# myelinate 0.4.0, which `make bench` compares with, needs Python 3.12.
PEER_PYTHON ?= python3.12

.PHONY: run demo test lint bench

run: .venv/installed
	MYELINATE_ENV=$${MYELINATE_ENV:-dev} $(BIN)/myelinate serve --host 127.0.0.1

demo: .venv/installed
	$(BIN)/myelinate demo

test: .venv/dev-installed
	$(BIN)/pytest -q -n 2 $(ARGS)

lint: .venv/dev-installed
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/django-admin makemigrations --check --dry-run --pythonpath . --settings tests.settings

bench: .venv/dev-installed .venv/peer/bin/myelinate
	$(BIN)/python -m benchmarks.compare --peer $(CURDIR)/.venv/peer/bin/myelinate $(ARGS)

.venv/peer/bin/myelinate:
	$(PEER_PYTHON) -m venv .venv/peer
	.venv/peer/bin/pip install -q 'myelinate[server]==0.4.0'

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -r requirements.txt -e .
	touch $@

.venv/dev-installed: requirements-dev.txt .venv/installed
	$(BIN)/pip install -q -r requirements-dev.txt
	touch $@
