"""Tool calls that a subgraph made with emission off, so that the transcript has no trace of them.

If the turn is cut short, the model must still learn of them, or it would make them again.
"""

from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from runwire.engine.messages.convert import new_id
from runwire.engine.record.log import Log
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

    def forget(self) -> None:
        self._log.record.calls.forget_unshown()
        self._results = {}

    def lacking(self, history: list[Any], lost: str) -> list[Any]:
        """Give each finished call that the history lacks, and its result, or else `lost`."""
        calls = self._log.record.calls
        known = {call["id"] for m in history if isinstance(m, AIMessage) for call in m.tool_calls}
        messages: list[Any] = []
        for key, call in calls.unshown.items():
            if key not in known and (key in self._results or calls.returned.get(key)):
                result = self._results.get(key) or ToolMessage(lost, tool_call_id=key, id=new_id())
                messages += [AIMessage("", tool_calls=[call], id=new_id()), result]
        return messages
