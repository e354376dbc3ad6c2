"""The transcript's ids for a graph's messages and tool calls. A graph may use one id twice."""

from collections.abc import Collection

from langchain_core.messages import AIMessage, BaseMessage

from runwire.engine.messages import convert
from runwire.engine.record.log import Log
from runwire_protocol.frames import is_id
from runwire_protocol.messages import calls_of, unanswered
from runwire_protocol.values import Json, clean

_LONGEST = 200
"""It leaves room for the suffixes of a message's reasoning and attachments."""


class ShownIds:
    def __init__(self, log: Log) -> None:
        self._log = log
        ids = [*(message["id"] for message in log.view.messages), *log.record.withheld.held_replies]
        self.shown_as: dict[str | None, str] = {key: key for key in ids}
        """For each message id that the graph has held or streamed."""
        self._calls = {call["id"] for m in log.view.messages for call in calls_of(m)}

    def note(self, message: BaseMessage) -> None:
        """What a graph holds already is history or private input, and is never shown anew."""
        if message.id not in self.shown_as:
            self.shown_as[message.id] = message.id or ""
            if isinstance(message, AIMessage):
                self._calls.update(call["id"] for call in message.tool_calls)

    def forget(self, message_ids: Collection[str]) -> None:
        """A finished call's result keeps its id when its step repeats, and must be shown anew."""
        for key in [key for key, shown in self.shown_as.items() if shown in message_ids]:
            del self.shown_as[key]

    def message(self, graph_id: str | None) -> str:
        wanted = clean(graph_id or "")
        usable = graph_id not in self.shown_as and is_id(wanted) and len(wanted) <= _LONGEST
        message_id = wanted if usable else convert.new_id()
        self.shown_as[graph_id] = self.shown_as[message_id] = message_id
        return message_id

    def call(self, graph_id: str) -> str:
        taken = not graph_id or graph_id in self._calls
        call_id = convert.unique_call_id(graph_id) if taken else graph_id
        self._calls.add(call_id)
        return call_id

    def open_call(self, graph_id: str | None) -> Json | None:
        """Give the transcript's tool call with that id, if it has no result yet."""
        if graph_id is None:
            return None
        calls = (call for _, call in reversed(unanswered(self._log.view.messages)))
        return next((c for c in calls if convert.graph_call_id(c["id"]) == graph_id), None)
