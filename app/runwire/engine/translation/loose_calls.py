"""Giving a result to the calls for which the graph will write none.

A broken call is never made. A tool or a node that hands the conversation over may leave no message.
"""

from collections.abc import Callable, Collection

from runwire.engine.messages import broken
from runwire.engine.messages.convert import PART
from runwire.engine.record.log import Log
from runwire.engine.tools import artifacts
from runwire_protocol import a2ui, events
from runwire_protocol.marks import marks_of
from runwire_protocol.messages import Message, ToolCall, tool_result
from runwire_protocol.values import digest

NOT_DRAWN = 'Nothing was shown. It takes a `surfaceId`, and `components` of which one is "root".'


def fail_broken(log: Log, lanes: Collection[str | None] | None = None) -> None:
    """Fail the broken calls of these lanes, or of all, once the graph has gone past them.

    Until then it may still mend a call, or answer it in its own words.
    """
    for message, call in log.view.index.unanswered_in_turn(lanes):
        if reason := marks_of(call).get("cut"):
            _close(log, message, call, broken.RESULTS[reason], ok=False)


def close_succeeded(log: Log, call_ids: Collection[str]) -> None:
    """Close those of these calls that have no result, though their tools' work has taken effect."""
    for message, call in log.view.index.unanswered_in_turn():
        if call["id"] in call_ids:
            log.record.calls.note_handed_over(call["id"], "Done.")
            _close(log, message, call, "Done.", ok=True)


def note_handoff(log: Log, lane: str | None, has_tool: Callable[[ToolCall], bool]) -> None:
    """A node has left its subgraph by a `Command`, which is how it acts on a call to hand over.

    That must be the lane's one open call, and neither broken, denied nor a call that `has_tool`.
    """
    match [call for _, call in log.view.index.unanswered_in_turn([lane])]:
        case [call] if "cut" not in marks_of(call) and not has_tool(call):
            if call["id"] not in log.record.calls.denied:
                log.record.calls.note_handed_over(call["id"], "The conversation was handed over.")


def close_handoffs(log: Log) -> None:
    """Do it when the turn ends. Until then the parent graph may answer such a call itself."""
    for message, call in log.view.index.unanswered_in_turn():
        if result := log.record.calls.handed_over.get(call["id"]):
            _close(log, message, call, result, ok=True)


def close_drawings(log: Log) -> bool:
    """Answer the calls of A2UI's render tool, as no page does. Tell whether there were any."""
    name = a2ui.injected_tool(log.record.turn.frontend)
    calls = [pair for pair in log.view.index.unanswered() if pair[1]["function"]["name"] == name]
    for message, call in calls:
        is_drawn = bool(a2ui.operations_of(call))
        _close(log, message, call, a2ui.RENDERED if is_drawn else NOT_DRAWN, ok=is_drawn)
    return bool(calls)


def _close(log: Log, message: Message, call: ToolCall, text: str, ok: bool) -> None:
    # As a part of the reply, the result needs no draft: it stays or goes with its call.
    result_id = f"{message['id']}{PART}{digest(call['id'])[:16]}"
    result = tool_result(result_id, call["id"], text, message.get("subagentRunId"), ok)
    log.emit(events.call_result(result))
    log.record.calls.note_result(call["id"], log.view.cursor)
    artifacts.fill(log, call["id"], None, ok=False)
