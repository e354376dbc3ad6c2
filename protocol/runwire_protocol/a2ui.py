"""A2UI, as CopilotKit's middleware has it: which tool calls draw a surface, and what they draw.

A surface is not logged. It follows from a call and its result, so it shares their fate.
"""

import contextlib
from typing import Any

from runwire_protocol.frontend import Frontend
from runwire_protocol.marks import marks_of
from runwire_protocol.messages import Message, ToolCall, activity, text_of
from runwire_protocol.values import Json, parse

SURFACE = "a2ui-surface"
"""The type of a surface's activity."""
OPERATIONS = "a2ui_operations"
"""The key that holds a surface, in a tool's result and in an activity."""
GAVE_UP = "a2ui_recovery_exhausted"
"""The `code` in the result of a tool whose model could not make a valid surface."""
RENDER_TOOL = "render_a2ui"
"""Its arguments are a surface."""
RENDERED = '{"status":"rendered"}'
"""The result of a call of that tool."""
INJECTS = "injectA2UITool"
"""The key of `forwardedProps` which says that the frontend's tools have it, or gives its name."""
SCHEMA_ENTRY = "A2UI Component Schema"
"""How the description of a context entry starts, if it lists the components that can be drawn."""
BASIC_CATALOG = "https://a2ui.org/specification/v0_9/basic_catalog.json"

_VERSION = "v0.9"


def injected_tool(frontend: Frontend) -> str | None:
    """Give the name of the frontend's tool that only draws, and that no page answers."""
    injects = frontend.get("forwardedProps", {}).get(INJECTS)
    if not injects:
        return None
    return injects if isinstance(injects, str) else RENDER_TOOL


def catalog_of(frontend: Frontend) -> str:
    """Give the id of the one catalog of components that a page has."""
    for entry in frontend.get("context", ()):
        if entry["description"].startswith(SCHEMA_ENTRY):
            match _json_in(entry["value"]):
                case {"catalogId": str(catalog)} if catalog:
                    return catalog
    return BASIC_CATALOG


def operations_of(call: ToolCall) -> list[Json]:
    """Give what a call of the render tool draws, which is nothing if it has no root component."""
    match _json_in(call["function"]["arguments"]):
        case {"surfaceId": str(surface), "components": list(components)} as arguments:
            pass
        case _:
            return []
    are_typed = all(isinstance(one, dict) and "component" in one for one in components)
    if not are_typed or not any(one.get("id") == "root" for one in components):
        return []
    steps: Json = {
        "createSurface": {"catalogId": BASIC_CATALOG},
        "updateComponents": {"components": components},
    }
    if isinstance(arguments.get("data"), dict):
        steps["updateDataModel"] = {"path": "/", "value": arguments["data"]}
    return [
        {"version": _VERSION, step: {"surfaceId": surface, **fields}}
        for step, fields in steps.items()
    ]


def surface_of(call: ToolCall | None, result: Message, catalog: str) -> Message | None:
    """Give the activity that shows what a call has drawn, under the middleware's id for it."""
    text = text_of(result)
    operations: list[Any] = []
    match _json_in(text) if "a2ui_" in text else None:
        case {"a2ui_operations": list(operations)}:
            pass
        case {"code": code, "error": error, "attempts": attempts} if code == GAVE_UP:
            return _surface(result, {"status": "failed", "error": error, "attempts": attempts})
        case _ if call and _has_drawn(call, result):
            operations = operations_of(call)
    operations = [_in_catalog(one, catalog) for one in operations if isinstance(one, dict)]
    return _surface(result, {OPERATIONS: operations}) if operations else None


def _has_drawn(call: ToolCall, result: Message) -> bool:
    """The render tool may be the graph's own, or have another name."""
    if call["function"]["name"] == RENDER_TOOL:
        return marks_of(result).get("status") != "failed"
    return text_of(result) == RENDERED


def _surface(result: Message, content: Json) -> Message:
    return activity(f"{SURFACE}-{result['toolCallId']}", SURFACE, content, None)


def _in_catalog(operation: Json, catalog: str) -> Json:
    """Tools name the basic catalog if they are told of none, and a page can only draw its own."""
    match operation:
        case {"createSurface": {"catalogId": named} as fields} if named == BASIC_CATALOG:
            return operation | {"createSurface": {**fields, "catalogId": catalog}}
    return operation


def _json_in(text: str) -> Any:
    """A tool may have encoded its JSON twice."""
    with contextlib.suppress(ValueError):
        value = parse(text)
        return parse(value) if isinstance(value, str) else value
    return None
