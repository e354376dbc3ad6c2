"""The messages that a task returns, read against the conversation that it was given."""

from functools import cached_property

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, RemoveMessage, ToolMessage
from langgraph.graph.message import REMOVE_ALL_MESSAGES

from runwire.engine.internals import middleware
from runwire.engine.messages import convert
from runwire.engine.translation.history import LastStep
from runwire.engine.translation.writes import Writes


class Returned:
    def __init__(
        self, messages: list[BaseMessage], writes: Writes, last_step: LastStep, asked: str | None
    ) -> None:
        """`asked` is the id of the newest message that a user has sent."""
        self.messages, self._writes, self._last_step = messages, writes, last_step
        self._asked = asked

    @cached_property
    def removes(self) -> bool:
        """Tell whether the task takes any message out of the history."""
        if any(isinstance(message, RemoveMessage) for message in self.messages):
            return True
        if not self._writes.replaces_history:
            return False
        ids = [message.id for message in convert.messages_in(self._writes.messages)]
        return len(ids) < len(self._last_step.items) or not self._last_step.by_id.keys() <= set(ids)

    @property
    def starts_afresh(self) -> bool:
        """Tell whether a task that removes messages clears the history, or leaves a summary."""
        if self._rebuilds_history or self._writes.has_summary:
            return True
        return any(map(self._may_be_summary, self.messages))

    def _may_be_summary(self, message: BaseMessage) -> bool:
        is_new = message.id not in self._last_step.by_id
        return is_new and not isinstance(message, AIMessage | ToolMessage | RemoveMessage)

    def earlier_form(self, message: BaseMessage) -> BaseMessage | None:
        return self._last_step.by_id.get(message.id)

    def is_stand_in(self, index: int, has_asked: bool) -> bool:
        """Tell whether a new message is only for the model: a summary, an example or a prompt.

        That is one that is put in ahead of others, or a user's that takes their place. But a task
        that `has_asked` a question has an answer to add, whatever else it changes.
        """
        message, is_ahead = self.messages[index], index < self._place_of_newest_old
        # Otherwise the reducer puts a new message last, wherever it stands in the write.
        stays_ahead = is_ahead and self._rebuilds_history
        if isinstance(message, HumanMessage):
            is_prompt = stays_ahead if has_asked else is_ahead or self.removes
            return is_prompt or middleware.is_middlewares_own_message(message)
        is_new_reply = isinstance(message, AIMessage) and message.id not in self._last_step.by_id
        return is_new_reply and stays_ahead

    def enters_conversation(self, index: int) -> bool:
        """An entrypoint has no key for it. Its result is one if the user's message leads it."""
        if self._writes.is_whole_result:
            return any(message.id == self._asked for message in self.messages[:index] if message.id)
        return self._writes.enters_conversation

    @cached_property
    def _rebuilds_history(self) -> bool:
        clears = any(message.id == REMOVE_ALL_MESSAGES for message in self.messages)
        return clears or self._writes.replaces_history

    @cached_property
    def _place_of_newest_old(self) -> int:
        old = self._last_step.by_id
        return max((i for i, message in enumerate(self.messages) if message.id in old), default=-1)


def answer_in(cached: list[BaseMessage]) -> list[BaseMessage]:
    """A cached task may have returned the history of another time, up to a user's message."""
    asked = [i for i, message in enumerate(cached) if isinstance(message, HumanMessage)]
    return cached[max(asked, default=-1) + 1 :]
