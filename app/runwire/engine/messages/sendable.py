"""Making a history safe to send to a model, whatever has gone wrong in its replies."""

from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.messages.tool import tool_call

from runwire.engine.messages import broken
from runwire.engine.messages.convert import with_arguments
from runwire.engine.messages.endings import cut_reason

_NEEDS_SEQUEL = (
    *("thinking", "redacted_thinking", "reasoning"),
    *("server_tool_use", "mcp_tool_use", "server_tool_call", "server_tool_call_chunk"),
)
"""Providers refuse a reply that ends in one of these blocks."""


def sendable(messages: Sequence[BaseMessage], results: Mapping[str, str]) -> list[BaseMessage]:
    """Mend the replies, and answer the open calls that are broken or have one of these `results`.

    Providers refuse a call with no result, and some refuse arguments that are not JSON.
    """
    mended: list[BaseMessage] = []
    owed: dict[str, ToolMessage] = {}
    for message in messages:
        if owed and isinstance(message, ToolMessage):
            owed.pop(message.tool_call_id, None)
        elif owed:
            mended += owed.values()
            owed = {}
        if isinstance(message, AIMessage) and (results or _may_need_mending(message)):
            owed = {result.tool_call_id: result for result in _results_for(message, results)}
            mended.append(_mended(message))
        else:
            mended.append(message)
    return [*mended, *owed.values()]


def _may_need_mending(reply: AIMessage) -> bool:
    """Each model call asks this of the whole history, so it is only a quick look."""
    if reply.invalid_tool_calls:
        return True
    if not reply.tool_calls:
        return _ends_unfinished(reply.content)
    return any(map(broken.is_stand_in, reply.tool_calls))


def _results_for(reply: AIMessage, results: Mapping[str, str]) -> list[ToolMessage]:
    ids = [call["id"] or "" for call in reply.tool_calls]
    given = [ToolMessage(results[key], tool_call_id=key) for key in ids if key in results]
    return given + [broken.result_of(call.id, call.reason) for call in broken.calls_in(reply)]


def _mended(reply: AIMessage) -> AIMessage:
    if calls := broken.calls_in(reply):
        return _with_empty_calls(reply, calls)
    if reply.tool_calls or not _ends_unfinished(reply.content) or not cut_reason(reply):
        return reply
    content = reply.content
    while _ends_unfinished(content):
        content = content[:-1]
    return reply.model_copy(update={"content": content or ""})


def _ends_unfinished(content: str | list[Any]) -> bool:
    last = content[-1] if content else None
    return isinstance(last, dict) and last.get("type") in _NEEDS_SEQUEL


def _with_empty_calls(message: AIMessage, calls: list[broken.BrokenCall]) -> AIMessage:
    whole = broken.whole_calls_in(message)
    emptied = [tool_call(id=call.id, name=call.name or "unnamed", args={}) for call in calls]
    fields = {key: value for key, value in message if key in AIMessage.model_fields}
    fields |= {"type": "ai", "tool_calls": whole + emptied, "invalid_tool_calls": []}
    message = AIMessage(**fields)
    for call in calls:
        message = with_arguments(message, call.id, {})
    return message
