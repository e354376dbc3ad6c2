"""Tool calls that a subgraph made with emission off, so that the transcript has no trace of them.

If the turn is cut short, the model must still learn of them, or it would make them again.
"""

from collections import Counter
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from runwire.engine.messages.convert import new_id
from runwire.engine.record.log import Log
from runwire.engine.tools.tool_uses import key_for
from runwire_protocol.values import to_json


class UnshownCalls:
    """Those since the root graph's last checkpoint. Only their results end with the attempt."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._results: dict[str | None, ToolMessage] = {}

    def note(self, message: BaseMessage) -> None:
        calls = self._log.record.calls
        if isinstance(message, AIMessage):
            for call in message.tool_calls:
                if call["id"]:
                    calls.note_unshown(call["id"], to_json(call))
        elif isinstance(message, ToolMessage) and message.tool_call_id in calls.unshown:
            self._results[message.tool_call_id] = message

    def note_denied(self, use_key: str | None) -> None:
        """A person has said no to the tool whose `ToolUse` has this key."""
        calls, repeats = self._log.record.calls, Counter[str]()
        for call_id, call in calls.unshown.items():
            alike = key_for(call["name"], call["args"])
            if use_key in (call_id, key_for(call["name"], call["args"], repeats[alike])):
                calls.note_denied(call_id)
            repeats[alike] += 1

    def forget(self) -> None:
        self._log.record.calls.forget_unshown()
        self._results = {}

    def lacking(self, history: list[Any]) -> list[Any]:
        """Give each finished call that the history lacks, and its result or how it went."""
        calls = self._log.record.calls
        known = {call["id"] for m in history if isinstance(m, AIMessage) for call in m.tool_calls}
        messages: list[Any] = []
        for key, call in calls.unshown.items():
            if key not in known and (key in self._results or calls.returned.get(key)):
                result = self._results.get(key) or ToolMessage(
                    calls.lost_result(key), tool_call_id=key, id=new_id()
                )
                messages += [AIMessage("", tool_calls=[call], id=new_id()), result]
        return messages
