"""The OpenAPI document, made from the operations that serve the routes."""

import re
from functools import cache
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from accounts.api.base import Operation, operations_of
from myelinate.access.meanings import MEANINGS
from myelinate.access.replies import GROUPS, REPLIES
from myelinate.access.replies.common import JSON, InvalidInput, Refused
from myelinate.api import VIEWSETS

Schema = dict[str, Any]
_SCHEMAS = "#/components/schemas/"

INTRODUCTION = """\
Call `POST /v1/recall` before an agent's run and `POST /v1/episodes` after it.

Unknown fields are ignored, and `null` stands for an optional field's default. Lists are bare \
arrays, whose next page is in the `Link` header."""

_REFUSALS = {
    400: "The request cannot be read, or the bootstrap key came without `X-Tenant-Id`.",
    401: "The credential is missing or not valid.",
    403: "The credential lacks the scope, a tenant, or the right to this agent.",
    404: "This tenant has no such object.",
    409: "The object's state does not allow it.",
    413: "The body or the batch is too large.",
    415: "The body's encoding is neither gzip nor identity.",
    429: "A rate limit or the token budget is spent. See `Retry-After`.",
    503: "The database, the identity provider or the model is unavailable. See `Retry-After`.",
}


class _Tidy(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def normalize_name(self, name: str) -> str:
        # Enums that share a name get their full path: `skills.models.Skill.Status`.
        return super().normalize_name(name).rpartition("__models__")[2].replace("__", "")


def operations() -> dict[str, Operation]:
    """By method and path, as in `POST /v1/recall`."""
    return {f"{op.method} {op.path}": op for each in VIEWSETS for op in operations_of(each)}


@cache
def openapi_document() -> Schema:
    served = operations()
    schemas, definitions = _schemas(served)
    paths: dict[str, Schema] = {}
    for group, replies in GROUPS.items():
        for route in replies:
            wanted = served[route]
            described = {"tags": [group], **_operation(route, wanted, schemas[route])}
            paths.setdefault(wanted.path, {})[wanted.method.lower()] = described
    refusals = {
        str(status): _content(why, schemas[""]["refused"]) for status, why in _REFUSALS.items()
    }
    refusals["422"] = _content("A field is not valid.", schemas[""]["invalid"])
    return {
        "openapi": "3.1.0",
        "info": {"title": "Myelinate", "version": "1", "description": INTRODUCTION},
        "paths": paths | _plain_paths(),
        "components": {
            "schemas": definitions,
            "responses": refusals,
            "securitySchemes": {
                "bearer": {
                    "type": "http",
                    "scheme": "bearer",
                    "description": "An API key, an OIDC token or the bootstrap key.",
                },
                "tenant": {
                    "type": "apiKey",
                    "in": "header",
                    "name": "X-Tenant-Id",
                    "description": "Only for the bootstrap key.",
                },
            },
        },
    }


def _schemas(served: dict[str, Operation]) -> tuple[dict[str, dict[str, Schema]], Schema]:
    """Those of each route's parts, by route and part, and the definitions that they share."""
    adapters: dict[tuple[str, str], TypeAdapter] = {
        ("", "refused"): TypeAdapter(Refused),
        ("", "invalid"): TypeAdapter(InvalidInput),
    }
    for route, wanted in served.items():
        adapters |= {
            (route, name): wanted.inputs[name] for name in wanted.inputs.keys() - {"query"}
        }
        adapters[route, "reply"] = TypeAdapter(REPLIES[route].shape)
    found, shared = TypeAdapter.json_schemas(
        [(key, "validation", adapter) for key, adapter in adapters.items()],
        ref_template=_SCHEMAS + "{model}",
        schema_generator=_Tidy,
    )
    schemas: dict[str, dict[str, Schema]] = {}
    for ((route, name), _), schema in found.items():
        schemas.setdefault(route, {})[name] = schema
    for model, fields in MEANINGS.items():
        for name, meaning in fields.items():
            shared["$defs"][model]["properties"][name]["description"] = meaning
    return schemas, shared["$defs"]


def _operation(route: str, wanted: Operation, schemas: dict[str, Schema]) -> Schema:
    reply = REPLIES[route]
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": schemas[name]}
        for name in re.findall(r"\{(\w+)\}", wanted.path)
    ]
    if "query" in wanted.inputs:
        parameters += _query_parameters(wanted.inputs["query"])
    success: Schema = {"description": "Done."}
    if reply.shape is not None:
        success = _content("Done.", schemas["reply"], reply.media_type)
    if any(parameter["name"] == "cursor" for parameter in parameters):
        link = {"description": 'The next page, as `rel="next"`.', "schema": {"type": "string"}}
        success["headers"] = {"Link": link}
    described = {
        "operationId": wanted.handler.__qualname__.replace(".", "_").lower(),
        "summary": reply.summary,
        **_secured(wanted.scope),
        "parameters": parameters,
        "responses": {str(reply.status): success}
        | {
            str(status): {"$ref": f"#/components/responses/{status}"}
            for status in sorted([*_REFUSALS, 422])
        },
    }
    if "body" in schemas:
        content = {JSON: {"schema": schemas["body"]}}
        described["requestBody"] = {"required": wanted.needs_body, "content": content}
    return described


def _query_parameters(query: TypeAdapter) -> list[Schema]:
    schema = query.json_schema(ref_template=_SCHEMAS + "{model}", schema_generator=_Tidy)
    required = schema.get("required", ())
    return [
        {"name": name, "in": "query", "required": name in required, "schema": _not_null(field)}
        for name, field in schema["properties"].items()
    ]


def _not_null(field: Schema) -> Schema:
    """A query string has no null: the parameter is left out instead."""
    match field.get("anyOf"):
        case [dict() as value, {"type": "null"}]:
            return value
    return field


def _secured(scope: str) -> Schema:
    return {
        "description": f"Needs the scope `{scope}`.",
        "security": [{"bearer": [scope]}, {"bearer": [scope], "tenant": []}],
    }


def _content(description: str, schema: Schema, media_type: str = JSON) -> Schema:
    return {"description": description, "content": {media_type: {"schema": schema}}}


def _plain_paths() -> dict[str, Schema]:
    """The routes that are plain Django views."""
    status = {"type": "object", "properties": {"status": {"type": "string"}}}
    limited = {"429": {"$ref": "#/components/responses/429"}}
    up = {"200": _content("Yes.", status), **limited}
    down = {"503": {"$ref": "#/components/responses/503"}}
    return {
        "/v1/traces": {"post": _traces("traces_export")},
        "/otlp/v1/traces": {"post": _traces("traces_export_under_otlp")},
        "/healthz": {"get": _probe("healthz", "Check that the process answers", up)},
        "/readyz": {"get": _probe("readyz", "Check that the database answers", up | down)},
    }


def _probe(name: str, summary: str, responses: Schema) -> Schema:
    return {"tags": ["Probes"], "operationId": name, "summary": summary, "responses": responses}


def _traces(name: str) -> Schema:
    def message(**properties: Schema) -> Schema:
        return {
            JSON: {"schema": {"type": "object", "properties": properties}},
            "application/x-protobuf": {},
        }

    spans = message(resourceSpans={"type": "array", "items": {"type": "object"}})
    receipt = message(
        partialSuccess={"type": "object"},
        episode_ids={"type": "array", "items": {"type": "string"}},
    )
    refusal = message(code={"type": "integer"}, message={"type": "string"})
    return {
        "tags": ["Runs"],
        "operationId": name,
        "summary": "Record runs from OTLP/HTTP traces",
        **_secured("learn"),
        "parameters": [{"name": "X-Agent-Id", "in": "header", "schema": {"type": "string"}}],
        "requestBody": {"required": True, "content": spans},
        "responses": {
            "200": {"description": "An `ExportTraceServiceResponse`.", "content": receipt},
            "default": {"description": "A `google.rpc.Status`.", "content": refusal},
        },
    }
