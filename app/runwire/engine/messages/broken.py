"""Broken tool calls: those that were cut or filtered, or whose arguments are no JSON object.

A graph holds one in either of two forms, and no code runs its tool from either:

- In `invalid_tool_calls`, as LangChain has it when a model does not stream. A graph passes over it.
- As a call of a *stand-in* tool that no graph has. A `ToolNode` answers it with a failure, so the
  loop goes on and the model can try again.

The form is part of the message, so it outlasts a pause or a takeover.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, ToolCall, ToolMessage

from runwire.engine.messages.endings import cut_reason
from runwire_protocol.marks import CutReason

STAND_IN = "runwire_cut_call"
UNPARSABLE = "]"
"""LangChain parses a chunk's arguments again and again, and completes them unless this is ahead."""

_NOT_RUN = "The tool did not run, because"
RESULTS: dict[CutReason, str] = {
    "length": f"{_NOT_RUN} the reply hit its token limit before the arguments were complete.",
    "content_filter": f"{_NOT_RUN} a content filter ended the reply.",
    "refusal": f"{_NOT_RUN} the reply was a refusal.",
    "error": f"{_NOT_RUN} the provider ended the reply with an error.",
    "invalid": f"{_NOT_RUN} the call had no name, or its arguments were not a JSON object.",
}


class BrokenCall(NamedTuple):
    id: str
    name: str
    arguments: str
    """As far as the model wrote them."""
    reason: CutReason


def is_stand_in(call: Mapping[str, Any]) -> bool:
    return bool(call["name"] == STAND_IN)


def stand_in_arguments(name: str, arguments: str) -> dict[str, str]:
    return {"tool": name, "arguments": arguments}


def whole_calls_in(message: AIMessage) -> list[ToolCall]:
    return [call for call in message.tool_calls if not is_stand_in(call)]


def calls_in(message: AIMessage) -> list[BrokenCall]:
    calls = []
    for call in filter(is_stand_in, message.tool_calls):
        name, arguments = (str(call["args"].get(key, "")) for key in ("tool", "arguments"))
        calls.append(BrokenCall(call["id"] or "", name, arguments, "length"))
    for invalid in message.invalid_tool_calls:
        arguments = (invalid["args"] or "").removeprefix(UNPARSABLE)
        reason = cut_reason(message) or "invalid"
        calls.append(BrokenCall(invalid["id"] or "", invalid["name"] or "", arguments, reason))
    return calls


def reasons_in(message: AIMessage) -> dict[str, CutReason]:
    """Give why each broken call is so, by its id."""
    return {call.id: call.reason for call in calls_in(message)}


def result_of(call_id: str, reason: CutReason) -> ToolMessage:
    return ToolMessage(RESULTS[reason], tool_call_id=call_id, status="error")
