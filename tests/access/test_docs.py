import os
import re

from myelinate.access.openapi import openapi_document
from myelinate.core.config_access import AccessConfig
from tests.support.server import ROOT


def table_of_routes():
    groups = {}
    for path, methods in openapi_document()["paths"].items():
        for method, described in methods.items():
            if "security" in described:
                (scope,) = described["security"][0]["bearer"]
                row = f"| `{method.upper()} {path}` | `{scope}` | {described['summary']} |\n"
                groups.setdefault(described["tags"][0], []).append(row)
    head = "| Route | Scope | Purpose |\n|---|---|---|\n"
    return "".join(f"\n### {name}\n\n{head}{''.join(rows)}" for name, rows in groups.items())


def test_the_table_of_routes_is_current():
    """This also pins each route's scope: changing one shows in the manual's diff."""
    page = ROOT / "docs/api.md"
    table = re.compile(r"(?<=<!-- routes -->\n).*(?=<!-- end of routes -->)", re.DOTALL)
    current = table.sub(lambda _: table_of_routes() + "\n", page.read_text())
    if os.environ.get("UPDATE_DOCS"):
        page.write_text(current)
    assert "| `POST /v1/recall` | `learn` |" in current
    assert page.read_text() == current, "run with UPDATE_DOCS=1"


def test_every_access_setting_is_explained():
    page = (ROOT / "docs/security.md").read_text()
    assert [name for name in AccessConfig.model_fields if name.upper() not in page] == []
