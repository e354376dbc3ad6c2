"""The custom events by which a graph's code shows a message, a tool call or a state by hand.

CopilotKit gives each the prefix `copilotkit_`, and ag-ui-langgraph does not.
An event's value is strict JSON.
"""

import contextlib

from langchain_core.messages import AIMessage

from runwire_protocol.values import Json, parse


def plain_name(name: str) -> str:
    return name.removeprefix("copilotkit_")


def message_in(name: str, value: Json) -> AIMessage | None:
    """Give the message that an event asks to show, if it is such an event and well formed."""
    match plain_name(name), value:
        case "manually_emit_message", {"message_id": str(message_id), "message": str(text)}:
            return AIMessage(text, id=message_id)
        case "manually_emit_tool_call", {"id": str(call_id), "name": str(tool), "args": arguments}:
            call = {"id": call_id, "name": tool, "args": _as_object(arguments)}
            return AIMessage("", id=call_id, tool_calls=[call])
    return None


def shows_state(name: str) -> bool:
    """Tell whether an event's value is a state, to be shown before its node has returned."""
    return plain_name(name) in ("manually_emit_state", "manually_emit_intermediate_state")


def name_for_clients(name: str) -> str:
    """Give the name under which any other event is passed on."""
    return "Exit" if name == "copilotkit_exit" else name


def _as_object(arguments: object) -> Json:
    with contextlib.suppress(ValueError):
        arguments = parse(arguments) if isinstance(arguments, str) else arguments
    return arguments if isinstance(arguments, dict) else {}
