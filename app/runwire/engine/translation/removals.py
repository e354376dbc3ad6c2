"""Telling a guardrail from compaction, by how one step has changed a graph's messages.

Both remove messages. What a guardrail removes must leave the transcript too, and what is trimmed
or summarised away must stay there.

Invariant: what trimming or summarising could as well have done takes nothing back, but for the
removal of the newest reply. `docs/stream.md` lists what counts.
"""

from collections.abc import Callable, Sequence

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage


class Removals:
    def __init__(self, before: Sequence[BaseMessage], after: Sequence[BaseMessage]) -> None:
        ids_before = {message.id for message in before}
        self._kept = {message.id for message in after}
        self._removed = [message for message in before if message.id not in self._kept]
        self._appended = after[-1] if after and after[-1].id not in ids_before else None
        start = start_of_turn(before)
        self._earlier, self._turn = before[:start], before[start:]

    def replies_taken_back(self, is_by_model: Callable[[AIMessage], bool]) -> list[BaseMessage]:
        """Give the replies that a guardrail has removed.

        `is_by_model` tells a model's reply, which a node that trims may add, from a refusal.
        """
        if not self._removed or not self._turn:
            return []
        user_message, newest, added = self._turn[0], self._turn[-1], self._appended
        drops_newest = isinstance(newest, AIMessage) and newest.id not in self._kept
        text_replies = {m.id for m in self._turn if isinstance(m, AIMessage) and not m.tool_calls}
        if all(message.id in text_replies for message in self._removed):
            adds_refusal = isinstance(added, AIMessage) and not is_by_model(added)
            return self._removed if drops_newest or adds_refusal else []
        # More than this turn's replies has gone, so the step may also have compacted.
        if drops_newest and (user_message.id in self._kept or self._keeps_earlier_turns()):
            return [newest]
        return []

    def _keeps_earlier_turns(self) -> bool:
        """Compaction starts with the oldest messages. If those stay, the turn was undone."""
        earlier = self._earlier
        has_turns = any(isinstance(m, HumanMessage) for m in earlier) and earlier[-1].type == "ai"
        return has_turns and all(message.id in self._kept for message in earlier)

    def swapped_user_message(self) -> tuple[BaseMessage, BaseMessage] | None:
        """Give the unanswered user message and a new one, if the step has only swapped them."""
        is_swap = len(self._turn) == 1 and self._removed == list(self._turn)
        if is_swap and isinstance(self._appended, HumanMessage):
            return self._turn[0], self._appended
        return None


def start_of_turn(messages: Sequence[BaseMessage]) -> int:
    """Give the index of the newest user message. With none, there is no turn."""
    places = reversed(range(len(messages)))
    return next((i for i in places if isinstance(messages[i], HumanMessage)), len(messages))


def keeps_text(old: str, new: str) -> bool:
    """Tell whether a change has only added to a text, as when it is put into a prompt."""
    return all(line.strip() in new for line in old.splitlines())
