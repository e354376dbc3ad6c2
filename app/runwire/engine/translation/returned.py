"""The messages that a task returns, read against the conversation that it was given."""

from functools import cached_property

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, RemoveMessage, ToolMessage
from langgraph.graph.message import REMOVE_ALL_MESSAGES

from runwire.engine.internals import middleware
from runwire.engine.messages import convert
from runwire.engine.translation.history import LastStep
from runwire.engine.translation.writes import Writes


class Returned:
    def __init__(self, messages: list[BaseMessage], writes: Writes, last_step: LastStep) -> None:
        self.messages, self._writes, self._last_step = messages, writes, last_step
        self.enters_conversation = writes.enters_conversation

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
        if self._writes.replaces_history or self._writes.has_summary:
            return True
        return any(
            message.id == REMOVE_ALL_MESSAGES or self._may_be_summary(message)
            for message in self.messages
        )

    def _may_be_summary(self, message: BaseMessage) -> bool:
        is_new = message.id not in self._last_step.by_id
        return is_new and not isinstance(message, AIMessage | ToolMessage | RemoveMessage)

    def earlier_form(self, message: BaseMessage) -> BaseMessage | None:
        return self._last_step.by_id.get(message.id)

    def is_stand_in(self, index: int) -> bool:
        """Tell whether a new user's message is only for the model: a summary, or a prompt.

        That is one that takes the place of others, or is put in ahead of them.
        """
        if self.removes or middleware.is_middlewares_own_message(self.messages[index]):
            return True
        return index < self._place_of_newest_old

    @cached_property
    def _place_of_newest_old(self) -> int:
        old = self._last_step.by_id
        return max((i for i, message in enumerate(self.messages) if message.id in old), default=-1)

    def answer(self) -> list[BaseMessage]:
        """Give what follows the last user's message. Before it is the history of another time."""
        asked = [i for i, message in enumerate(self.messages) if isinstance(message, HumanMessage)]
        return self.messages[max(asked, default=-1) + 1 :]
