"""The transcript's ids for a graph's messages and tool calls.

A client needs each id to be unique, and a graph may use one twice, or none. So the transcript
takes the graph's id where it can, and otherwise makes one.
"""

from collections.abc import Collection

from langchain_core.messages import AIMessage, BaseMessage

from runwire.engine.messages import convert
from runwire.engine.record.log import Log
from runwire_protocol.frames import is_id
from runwire_protocol.messages import ToolCall, calls_of
from runwire_protocol.values import clean

_LONGEST = 200
"""It leaves room for the suffixes of a message's reasoning and attachments."""


class ShownIds:
    def __init__(self, log: Log) -> None:
        self._log = log
        ids = [*log.view.earlier_ids, *(message["id"] for message in log.view.messages)]
        ids += log.record.withheld.held_replies
        self.shown_as: dict[str | None, str] = {key: key for key in ids}
        """The transcript's id for each message id that the graph has had or streamed."""
        for graph_id, shown_id in log.record.turn.shown_ids.items():
            if shown_id in self.shown_as:
                self.shown_as[graph_id] = shown_id
        self.without_graph_id = set(log.record.drafts.by_id)
        """Shown messages that a task has returned with no id, as an earlier worker's may have.

        A reducer may yet give them one.
        """
        self._taken: set[str | None] = set()
        """Ids of the transcript that the graph is using again, for another message."""
        self._call_ids = {call["id"] for m in log.view.messages for call in calls_of(m)}
        # The stock client remembers a run's withdrawn calls too, and the lane that each was in.
        self._call_ids.update(log.view.earlier_call_ids, log.view.started_calls)

    def follow_transcript(self) -> None:
        """The whole transcript was replaced, before the graph has run."""
        messages = self._log.view.messages
        ids = {*(message["id"] for message in messages), *self._log.record.withheld.held_replies}
        links = {key: to for key, to in self.shown_as.items() if to in ids}
        self.shown_as = {key: key for key in ids} | links
        self._call_ids.update(call["id"] for message in messages for call in calls_of(message))

    def note_in_history(self, message: BaseMessage) -> None:
        """What a graph has already is history or private input, and is never shown anew."""
        if message.id not in self.shown_as:
            self.shown_as[message.id] = message.id or ""
            if isinstance(message, AIMessage):
                self._call_ids.update(call["id"] for call in message.tool_calls if call["id"])

    def link(self, graph_id: str | None, shown_id: str) -> None:
        """Note what a message is shown as, for a guardrail that may come after a pause."""
        self.shown_as[graph_id] = shown_id
        if graph_id:
            self.without_graph_id.discard(shown_id)
        else:
            self.without_graph_id.add(shown_id)
        if graph_id and graph_id != shown_id and is_id(graph_id):
            self._log.record.turn.add_shown_id(graph_id, shown_id)

    def forget(self, message_ids: Collection[str]) -> None:
        """A finished call's result keeps its id when its step repeats, and must be shown anew."""
        for key in [key for key, shown in self.shown_as.items() if shown in message_ids]:
            del self.shown_as[key]

    def use_again(self, graph_id: str | None) -> None:
        """Take the next message with this id for a new one."""
        if self.shown_as.pop(graph_id, None):
            self._taken.add(graph_id)

    def for_message(self, graph_id: str | None) -> str:
        """Choose the id of a message that is about to be shown."""
        wanted = clean(graph_id or "")
        is_free = graph_id not in self.shown_as and graph_id not in self._taken
        # The stock client remembers a withdrawn message's lane, and refuses its id in another.
        is_free = is_free and wanted not in self._log.view.first_seen
        usable = is_free and is_id(wanted) and len(wanted) <= _LONGEST
        message_id = wanted if usable else convert.new_id()
        self.shown_as[message_id] = message_id
        self.link(graph_id, message_id)
        return message_id

    def for_call(self, graph_id: str) -> str:
        """Choose the id of a tool call that is about to be shown."""
        usable = graph_id and graph_id not in self._call_ids
        call_id = graph_id if usable else convert.unique_call_id(graph_id)
        self._call_ids.add(call_id)
        return call_id

    def unanswered_call(
        self, graph_id: str | None, lane: str | None = None, but_in: Collection[str | None] = ()
    ) -> ToolCall | None:
        """Give the newest call with that id that has no result: the lane's own, if there is one.

        The calls of the messages `but_in` do not count.
        """
        if graph_id is None:
            return None
        for lanes in ([lane], None):
            for reply, call in self._log.view.index.unanswered(lanes, graph_id)[::-1]:
                if convert.graph_call_id(call["id"]) == graph_id and reply["id"] not in but_in:
                    return call
        return None
