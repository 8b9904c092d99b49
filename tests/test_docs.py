"""The manual, held to the code."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from pydantic_core import to_jsonable_python

from myelinate.core.config import Config
from myelinate.core.config_access import AccessConfig
from myelinate.core.config_embeddings import EmbeddingsConfig
from myelinate.core.config_learning import LearningConfig
from myelinate.core.config_operations import OperationsConfig
from myelinate.core.policy import Policy
from tests.support.server import ROOT

INTRODUCTION = """\
# Settings

Each is an environment variable with the prefix `MYELINATE_`, or a line in a UTF-8 `.env` file in \
the working folder. Lists and objects are JSON. `myelinate serve` warns of names that it does not \
know. Those under Policy can also be [set for a tenant or an agent](governance.md) at run time.
"""
GROUPS = {
    "Policy": Policy,
    "Learning": LearningConfig,
    "Embeddings": EmbeddingsConfig,
    "Access": AccessConfig,
    "Operations": OperationsConfig,
}


def settings_page():
    grouped = {title: list(group.model_fields) for title, group in GROUPS.items()}
    general = [name for name in Config.model_fields if not any(name in g for g in grouped.values())]
    lines = [INTRODUCTION]
    for title, names in {"General": general, **grouped}.items():
        lines += [f"## {title}\n", "| Name | Default | Meaning |", "|---|---|---|"]
        for name in names:
            field = Config.model_fields[name]
            default = to_jsonable_python(field.default)
            shown = default if isinstance(default, str) else json.dumps(default)
            shown = "" if default is None else f"`{shown}`"
            lines.append(f"| `{name.upper()}` | {shown} | {field.description} |")
        lines.append("")
    return "\n".join(lines)


def test_the_settings_page_is_generated_from_the_code():
    page = ROOT / "docs/settings.md"
    if os.environ.get("UPDATE_DOCS"):
        page.write_text(settings_page())

    assert page.read_text() == settings_page(), "run with UPDATE_DOCS=1"


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = Path(page.parent, name or page.name)
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_readmes_example_learns_a_rule(deployment, program):
    program("curl")
    server = deployment.serve(env="dev", bootstrap_admin_key="")
    script = re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    script = script.replace("http://127.0.0.1:8080", server.url)
    # A busy machine may need longer than the example's pause.
    again = 'for _ in $(seq 60); do eval "$LAST" | grep ticket && break; sleep 0.5; done'
    variables = os.environ | {"LAST": script.splitlines()[-1]}

    done = subprocess.run(["bash", "-ec", script + again], capture_output=True, env=variables)

    answer = json.loads(done.stdout.splitlines()[-1])
    assert "subject must start with a ticket number" in answer["instructions"]
