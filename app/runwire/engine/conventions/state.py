"""The state keys and config entries in which a graph looks for the frontend's tools and context."""

from collections.abc import Collection

from runwire_protocol import a2ui
from runwire_protocol.frontend import Frontend
from runwire_protocol.values import Json

FRONTEND_KEYS = ("tools", "ag-ui", "copilotkit")
"""Runwire fills in those that a graph's state has. Clients neither see nor change them."""

FRONTEND_ENTRIES = ("copilotkit", "forwarded_props")
"""It fills in these entries of `configurable`."""


def state_for(frontend: Frontend, keys: Collection[str]) -> Json:
    """Give the values of those `FRONTEND_KEYS` that are among a graph's `keys`."""
    tools, entries = frontend.get("tools", []), frontend.get("context", [])
    schemas = [entry for entry in entries if entry["description"].startswith(a2ui.SCHEMA_ENTRY)]
    context = [entry for entry in entries if entry not in schemas]
    ag_ui: Json = {"tools": tools, "context": context}
    if schemas:
        ag_ui["a2ui_schema"] = schemas[-1]["value"]
    props = frontend.get("forwardedProps", {})
    if a2ui.INJECTS in props:
        ag_ui["inject_a2ui_tool"] = props[a2ui.INJECTS]
    values = {"tools": tools, "ag-ui": ag_ui, "copilotkit": {"actions": tools, "context": context}}
    return {key: value for key, value in values.items() if key in keys}


def configurable_for(frontend: Frontend) -> Json:
    """CopilotKit's middleware overwrites its state key as it goes, and then looks in the config."""
    if not frontend:
        return {}
    props = frontend.get("forwardedProps", {})
    return state_for(frontend, ["copilotkit"]) | {"forwarded_props": props}
