"""Showing the calls of tools that a provider runs on its own side.

Invariant: such a call goes out together with its result, so it is never open for a frontend or a
repair to answer. Both are parts of their reply, in messages of their own. So they are withdrawn
with it, and never enter the graph's history.
"""

from runwire.engine.messages import files
from runwire.engine.messages.convert import PART, graph_call_id, new_id
from runwire.engine.messages.provider_tools import ProviderCall
from runwire.engine.record.log import Log
from runwire_protocol import events
from runwire_protocol.marks import Marks, marks, marks_of
from runwire_protocol.messages import this_turn, tool_result
from runwire_protocol.values import clean

NO_RESULT = "The provider has given no result."


def show(
    log: Log, reply_id: str, call_id: str, call: ProviderCall, label: Marks, lane: str | None
) -> None:
    part_id = f"{reply_id}{PART}{new_id()[:8]}"
    call_marks = marks(**label | {"provider": True})
    log.emit(events.call_start(call_id, call.name, part_id, lane, call_marks))
    log.emit(events.call_delta(call_id, clean(call.arguments) or "{}", lane))
    log.emit(events.call_end(call_id, lane))
    result = tool_result(f"{part_id}-result", call_id, call.result, lane, call.ok)
    result = files.by_address(log, result)
    result["metadata"] = marks(**marks_of(result) | {"provider": True})
    log.emit(events.call_result(result))
    log.record.calls.note_result(call_id, log.view.cursor)


def show_late_result(log: Log, call: ProviderCall) -> None:
    """A provider may wait for the graph's own tools, and give its result in the next reply."""
    for shown in this_turn(log.view.messages):
        is_of_call = graph_call_id(shown.get("toolCallId", "")) == call.id
        if is_of_call and shown.get("content") == NO_RESULT:
            new_marks = marks(status="succeeded" if call.ok else "failed", provider=True)
            result = shown | {"content": call.result, "metadata": new_marks}
            log.record.drafts.revise(files.by_address(log, result))
