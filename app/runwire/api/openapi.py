"""What each route takes and gives, for the OpenAPI document.

FastAPI cannot see either. A route reads its own body, so that limits apply before it is parsed,
and encodes its own answer, which `response_model=` would validate again. That option would also
build every schema as the server starts. Here they are built when the document is first asked for.
"""

import json
from types import UnionType
from typing import Any, TypeAlias, get_args

from fastapi import FastAPI
from pydantic import BaseModel, TypeAdapter

from runwire_protocol.responses import ApprovalWebhook, ProblemDocument, RunWebhook
from runwire_protocol.values import Json

Responses: TypeAlias = dict[int | str, Json]
"""A route's `responses=`. Those for different statuses are joined with `|`."""

_SCHEMAS = "#/components/schemas/"
_REFERENCE = _SCHEMAS + "{model}"
_models: dict[str, type | TypeAdapter[Any]] = {}


def _refer_to(name: str, model: type | TypeAdapter[Any]) -> Json:
    _models[name] = model
    return {"$ref": _REFERENCE.format(model=name)}


def _described(model: type | UnionType) -> Json:
    if isinstance(model, type):
        return {"schema": _refer_to(model.__name__, model)}
    return {"schema": {"anyOf": [_refer_to(member.__name__, member) for member in get_args(model)]}}


def takes(name: str, body: type | TypeAdapter[Any]) -> Json:
    """Describe a request's JSON body, as a route's `openapi_extra=`."""
    content = {"application/json": {"schema": _refer_to(name, body)}}
    return {"requestBody": {"required": True, "content": content}}


def reads(query: type[BaseModel], *headers: str) -> Json:
    """Describe the optional parameters that a route reads itself, as its `openapi_extra=`."""
    schemas = query.model_json_schema()["properties"]
    listed = [("query", name, schema) for name, schema in schemas.items()]
    listed += [("header", name, {"type": "string"}) for name in headers]
    return {
        "parameters": [
            {"name": name, "in": place, "required": False, "schema": schema}
            for place, name, schema in listed
        ]
    }


def gives(model: type | UnionType, status: int = 200, *, or_stream: bool = False) -> Responses:
    """Describe an answer in JSON. With `or_stream`, the request may ask for events instead."""
    content = {"application/json": _described(model)}
    if or_stream:
        content["text/event-stream"] = {}
    return {status: {"content": content}}


def gives_any(name: str, value: TypeAdapter[Any]) -> Responses:
    """Describe an answer in JSON that no class describes, such as a list."""
    return {200: {"content": {"application/json": {"schema": _refer_to(name, value)}}}}


def gives_media(*media_types: str) -> Responses:
    return {200: {"content": {media_type: {} for media_type in media_types}}}


STREAM = gives_media("text/event-stream")
NO_CONTENT: Responses = {204: {}}
PROBLEM: Responses = {
    "default": {
        "description": "Any error",
        "content": {"application/problem+json": _described(ProblemDocument)},
    }
}

_WEBHOOKS = {
    "run.ended": {"post": takes("RunWebhook", RunWebhook)},
    "approval.requested": {"post": takes("ApprovalWebhook", ApprovalWebhook)},
    "approval.decided": {"post": takes("ApprovalWebhook", ApprovalWebhook)},
}


class DescribedApp(FastAPI):
    beside: object = None
    """A project's own app, whose routes are described too."""

    def openapi(self) -> Json:
        """Add the webhooks, and the schemas to which `takes` and `gives` refer."""
        if self.openapi_schema is None:
            document = super().openapi()
            document["webhooks"] = _WEBHOOKS
            document.setdefault("components", {}).setdefault("schemas", {}).update(_schemas())
            if isinstance(self.beside, FastAPI) and self.beside.openapi_url:
                _add_routes(document, self.beside.openapi())
        return super().openapi()


def _add_routes(document: Json, other: Json) -> None:
    """The other's schemas get a prefix, since it may have a `Thread` of its own."""
    other = json.loads(json.dumps(other).replace(f'"{_SCHEMAS}', f'"{_SCHEMAS}App.'))
    for path, operations in other["paths"].items():
        document["paths"].setdefault(path, {}).update(operations)
    for kind, named in other.get("components", {}).items():
        prefix = "App." if kind == "schemas" else ""
        renamed = {prefix + name: value for name, value in named.items()}
        document["components"].setdefault(kind, {}).update(renamed)


def _schemas() -> Json:
    adapters = {
        name: model if isinstance(model, TypeAdapter) else TypeAdapter(model)
        for name, model in _models.items()
    }
    roots, shared = TypeAdapter.json_schemas(
        [(name, "validation", adapter) for name, adapter in adapters.items()],
        ref_template=_REFERENCE,
    )
    # A root that has its class's name is only a reference to that name, so the definition wins.
    return {name: schema for (name, _), schema in roots.items()} | dict(shared["$defs"])
