import io

import pytest
from django.core.management import call_command

from tests.learning.model_support import NO_LESSONS, NO_MEMORIES


@pytest.fixture
def model(model):
    """A model that finds nothing until a test says otherwise."""
    model.answers |= {"Reflections": NO_LESSONS, "Notes": NO_MEMORIES, "Repeats": {"same": []}}
    return model


@pytest.fixture(params=["anthropic", "json_schema", "json_object"])
def any_model(request, model, configure):
    if request.param != "anthropic":
        configure(
            llm_provider="openai_compatible",
            llm_base_url=f"{model.url}/v1",
            llm_json_mode=request.param,
        )
    return model


@pytest.fixture
def command(db, monkeypatch):
    # The test database is migrated already, and inside a transaction.
    monkeypatch.setattr("myelinate.database.call_command", lambda *args, **options: None)

    def run(*arguments):
        out = io.StringIO()
        try:
            call_command(*map(str, arguments), stdout=out)
        except SystemExit as exit:
            return exit.code, out.getvalue()
        return 0, out.getvalue()

    return run
