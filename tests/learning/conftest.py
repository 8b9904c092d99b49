import pytest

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
