"""What a page brings to a run, in the places where graphs for ag-ui-langgraph and CopilotKit look.

A page is the `tools`, `context` and `forwardedProps` of the POST that began the turn.
"""

from collections.abc import Collection

from runwire.engine.record.log import Log
from runwire_protocol.frontend import Frontend
from runwire_protocol.messages import unanswered
from runwire_protocol.values import Json

STATE_KEYS = ("tools", "ag-ui", "copilotkit")
_A2UI_SCHEMA = "A2UI Component Schema"


def tool_names(frontend: Frontend) -> set[str]:
    return {tool["name"] for tool in frontend.get("tools", ())}


def open_calls(log: Log) -> list[str]:
    """Give the ids of the calls that only the page can answer, and has not."""
    if not (names := tool_names(log.record.turn.frontend)):
        return []
    calls = [call for _, call in unanswered(log.view.messages) if call["id"] not in log.view.calls]
    return [call["id"] for call in calls if call["function"]["name"] in names]


def state_for(frontend: Frontend, keys: Collection[str]) -> Json:
    """Give those of the reserved state keys that a graph has."""
    tools, context = frontend.get("tools", []), frontend.get("context", [])
    schemas = [entry for entry in context if entry["description"].startswith(_A2UI_SCHEMA)]
    ag_ui: Json = {"tools": tools, "context": [entry for entry in context if entry not in schemas]}
    if schemas:
        ag_ui["a2ui_schema"] = schemas[-1]["value"]
    if "injectA2UITool" in (props := frontend.get("forwardedProps", {})):
        ag_ui["inject_a2ui_tool"] = props["injectA2UITool"]
    values = tools, ag_ui, {"actions": tools, "context": ag_ui["context"]}
    return {key: value for key, value in zip(STATE_KEYS, values, strict=True) if key in keys}


def configurable_for(frontend: Frontend) -> Json:
    """`CopilotKitMiddleware` overwrites its state key as it goes, and then looks here."""
    if not frontend:
        return {}
    return state_for(frontend, ["copilotkit"]) | {
        "forwarded_props": frontend.get("forwardedProps", {})
    }
