"""Finding things in a list of messages, at a cost that does not grow with the list.

Invariant: the list is changed only through its index. A view with another list makes a new one.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable

from runwire_protocol.messages import Message, ToolCall, calls_of, starts_turn


class MessageIndex:
    def __init__(self, messages: list[Message]) -> None:
        self.messages = messages
        self._ranks: list[int] = []
        """One for each message, in order. A message that is put in later shares its neighbour's."""
        self._rank_of: dict[str, int] = {}
        self._by_id: dict[str, Message] = {}
        self._turn_rank = 0
        self._callers: dict[str, str] = {}
        """By a call's id, that of its message."""
        self._answered: set[str] = set()
        self._unanswered = defaultdict[str | None, dict[str, ToolCall]](dict)
        """By lane, and then by id."""
        for place, message in enumerate(messages):
            self._note(message, place)

    def find(self, message_id: str) -> Message | None:
        return self._by_id.get(message_id)

    def place_of(self, message_id: str) -> int:
        place = bisect_left(self._ranks, self._rank_of[message_id])
        while self.messages[place]["id"] != message_id:
            place += 1
        return place

    def is_in_turn(self, message_id: str) -> bool:
        """Tell whether it is the last message that a user has sent, or follows that."""
        return self._rank_of[message_id] >= self._turn_rank

    def place_of_result(self, call_id: str) -> int:
        """A result goes behind its call, and after the results and artifacts there."""
        if call_id not in self._callers:
            return len(self.messages)
        place = self.place_of(self._callers[call_id]) + 1
        while place < len(self.messages) and self.messages[place]["role"] in ("tool", "activity"):
            place += 1
        return place

    def unanswered(
        self, lanes: Iterable[str | None] | None = None, id_start: str = ""
    ) -> list[tuple[Message, ToolCall]]:
        """Give the calls that have no result, in order, with their messages."""
        found = [
            (self._by_id[self._callers[call_id]], call)
            for lane in (self._unanswered if lanes is None else lanes)
            for call_id, call in self._unanswered.get(lane, {}).items()
            if call_id.startswith(id_start)
        ]
        return sorted(found, key=lambda pair: self._rank_of[pair[0]["id"]])

    def unanswered_in_turn(
        self, lanes: Iterable[str | None] | None = None, id_start: str = ""
    ) -> list[tuple[Message, ToolCall]]:
        return [pair for pair in self.unanswered(lanes, id_start) if self.is_in_turn(pair[0]["id"])]

    def insert(self, place: int, message: Message) -> None:
        self.messages.insert(place, message)
        self._note(message, place)

    def replace(self, place: int, copy: Message) -> None:
        """Put a copy of a message, with the same calls, in its place."""
        self.messages[place] = self._by_id[copy["id"]] = copy

    def add_call(self, message: Message, call: ToolCall) -> None:
        message.setdefault("toolCalls", []).append(call)
        self._note_call(message, call)

    def _note(self, message: Message, place: int) -> None:
        rank = place if place == len(self._ranks) else self._ranks[place - 1]
        self._ranks.insert(place, rank)
        self._rank_of[message["id"]], self._by_id[message["id"]] = rank, message
        if starts_turn(message):
            self._turn_rank = rank
        for call in calls_of(message):
            self._note_call(message, call)
        if "toolCallId" in message:
            self._note_result(message["toolCallId"])

    def _note_call(self, message: Message, call: ToolCall) -> None:
        self._callers[call["id"]] = message["id"]
        if call["id"] not in self._answered:
            self._unanswered[message.get("subagentRunId")][call["id"]] = call

    def _note_result(self, call_id: str) -> None:
        self._answered.add(call_id)
        if call_id in self._callers:
            lane = self._by_id[self._callers[call_id]].get("subagentRunId")
            self._unanswered[lane].pop(call_id, None)
            if not self._unanswered[lane]:
                del self._unanswered[lane]
