PYTHON ?= python3
BIN := .venv/bin

.PHONY: run demo test lint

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

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -r requirements.txt -e .
	touch $@

.venv/dev-installed: requirements-dev.txt .venv/installed
	$(BIN)/pip install -q -r requirements-dev.txt
	touch $@
