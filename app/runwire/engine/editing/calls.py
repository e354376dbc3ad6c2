"""The tool calls in a graph's history that have no result yet, and an approver's edit of one."""

from typing import Any

from langchain_core.messages import AIMessage, ToolMessage

from runwire.engine.editing.standing import StandingGraph
from runwire.engine.internals import sends
from runwire.engine.messages import convert
from runwire_protocol.values import Json


def open_calls(history: list[Any]) -> dict[str | None, AIMessage]:
    """Give the message that made each call, by the call's id."""
    calls: dict[str | None, AIMessage] = {}
    for message in history:
        if isinstance(message, AIMessage):
            calls |= {call["id"]: message for call in message.tool_calls}
        elif isinstance(message, ToolMessage):
            calls.pop(message.tool_call_id, None)
    return calls


async def rewrite_call(graph: StandingGraph, namespace: str, call_id: str, arguments: Json) -> bool:
    """Give an open call other arguments, in the history and in the task that will make it.

    Tell whether the call was found.
    """
    level = await graph.level(namespace)
    key = graph.messages_key(level)
    history = level.values.get(key)
    if not isinstance(history, list):
        return False
    caller = open_calls(history).get(call_id)
    if caller is None:
        return False
    edited = convert.with_arguments(caller, call_id, arguments)
    changes = {key: [edited if message is caller else message for message in history]}
    if waiting := sends.waiting_in(level.values):
        changes[sends.CHANNEL] = [sends.with_arguments(one, call_id, arguments) for one in waiting]
    level.assign(changes)
    return True
