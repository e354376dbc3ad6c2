"""Tool calls that a subgraph made with emission off, so that the transcript has no trace of them.

If the turn is cut short, the model must still learn of them, or it would make them again.
"""

from collections.abc import Mapping
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage

from runwire.engine.messages import new_id


class UnshownCalls:
    """Those since the root graph's last checkpoint."""

    def __init__(self) -> None:
        self._calls: dict[str | None, ToolCall] = {}
        self._results: dict[str | None, ToolMessage] = {}

    def note(self, message: BaseMessage) -> None:
        if isinstance(message, AIMessage):
            self._calls |= {call["id"]: call for call in message.tool_calls}
        elif isinstance(message, ToolMessage) and message.tool_call_id in self._calls:
            self._results[message.tool_call_id] = message

    def clear(self) -> None:
        self._calls, self._results = {}, {}

    def lacking(self, history: list[Any], succeeded: Mapping[str, bool], lost: str) -> list[Any]:
        """Give each finished call that the history lacks, and its result, or else `lost`."""
        known = {call["id"] for m in history if isinstance(m, AIMessage) for call in m.tool_calls}
        messages: list[Any] = []
        for key, call in self._calls.items():
            if key and key not in known and (key in self._results or succeeded.get(key)):
                result = self._results.get(key) or ToolMessage(lost, tool_call_id=key, id=new_id())
                messages += [AIMessage("", tool_calls=[call], id=new_id()), result]
        return messages
