"""A job's input: what a client may give a graph, and what the graph is then given.

Invariant: a job can do nothing that a chat cannot. Its messages take a chat's way into the
transcript, and it sets no key that is hidden, read-only or private.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import BaseMessage

from runwire.engine.context.conversation import is_list_of_messages
from runwire.engine.context.hints import field_hints
from runwire.engine.context.input_types import InputTypes, invalid_input
from runwire.engine.context.state import StateRules
from runwire.engine.internals.streams import overwritten
from runwire.engine.internals.structure import is_functional, whole_input_type
from runwire.engine.messages import given
from runwire.engine.messages.convert import to_graph
from runwire.errors import Refusal
from runwire_protocol.messages import Message


@dataclass(frozen=True)
class CheckedInput:
    value: Any
    """The JSON to store. It lacks the messages that the graph is to get from the transcript."""
    messages: list[Message]
    needs_state: Refusal | None = None
    """Why it will not do for a thread that has no state yet."""


class InputRules:
    def __init__(self, state: StateRules) -> None:
        self._agent, self._graph, self._state = state.agent, state.graph, state
        self._key = state.conversation.key
        self._whole_type = whole_input_type(state.graph)
        """That of a graph which takes one value, as an entrypoint does, and not keys of a state."""
        self._types = InputTypes(state)

    def check(self, value: Any, id_for: Callable[[int], str]) -> CheckedInput:
        """Refuse what the graph may not be given. `id_for` names a message by its place."""
        value = {} if value is None else value  # To LangGraph, `None` means to go on.
        self._check_keys(value)
        messages = self._messages(value, id_for)
        if self._wants_objects(value):
            value = self._with_conversation(value, [])
        typed = self.for_graph(value, [to_graph(message) for message in messages])
        if self._whole_type is not None:
            return CheckedInput(value, messages)
        return CheckedInput(value, messages, self._types.check_together(typed))

    def _check_keys(self, value: Any) -> None:
        if self._whole_type is not None:
            guarded = {*self._agent.hidden, *self._agent.read_only} - {self._key}
            refused = guarded.intersection(value) if isinstance(value, dict) else set()
            if refused:
                raise invalid_input(f"Clients cannot set {min(refused)!r}.")
            if overwritten(value) and not is_functional(self._graph):
                raise invalid_input("It cannot overwrite the whole state.")
            return
        allowed = self._state.input_keys
        takes = f"The graph takes: {', '.join(allowed) or 'no key'}."
        if not isinstance(value, dict):
            raise invalid_input(f"It must be an object. {takes}")
        # A hidden key gets the same answer as one that does not exist.
        if refused := value.keys() - set(allowed):
            raise invalid_input(f"Clients cannot set {min(refused)[:80]!r}. {takes}")

    def _messages(self, value: Any, id_for: Callable[[int], str]) -> list[Message]:
        conversation, found = self._conversation_in(value), {}
        if overwritten(conversation):
            raise invalid_input(f"It can add to {self._key!r}, but not overwrite it.")
        must_be_messages = self._wants_objects(value)
        for place, item in enumerate(given.items_in(conversation)):
            self._check_role(item, place)
            # A plain list, such as an entrypoint's, may hold any texts or pairs.
            is_data = not isinstance(value, dict) and not isinstance(item, dict)
            if is_data and not must_be_messages:
                continue
            try:
                if stored := self._read(item, id_for(place)):
                    found[stored["id"]] = stored
                elif must_be_messages and given.read(item) is None:
                    raise ValueError('write it as {"role": "user", "content": ...}')
            except ValueError as error:
                raise invalid_input(f"Message {place} cannot be read: {error}.") from None
        return list(found.values())

    def _check_role(self, item: Any, place: int) -> None:
        if given.has_other_role(item) and not self._agent.import_messages:
            raise invalid_input(
                f"Message {place} is not a user's. Other roles need `Agent(import_messages=True)`."
            )

    def _read(self, item: Any, usual_id: str) -> Message | None:
        message = given.read(item)
        return None if message is None else given.as_stored(message, usual_id)

    def _conversation_in(self, value: Any) -> Any:
        if isinstance(value, dict):
            return value.get(self._key)
        if self._wants_objects(value):
            return value
        # Only its items can tell whether a list with no hint is a conversation.
        items = value if isinstance(value, list) else ()
        return [item for item in items if _looks_like_message(item)]

    def _with_conversation(self, value: Any, messages: list[Any]) -> Any:
        return value | {self._key: messages} if isinstance(value, dict) else messages

    def _wants_objects(self, value: Any) -> bool:
        """Tell whether the graph declares the input's conversation as LangChain's messages.

        Any other graph gets the JSON as it is, since `invoke` would pass it so.
        """
        if not isinstance(value, dict):
            return is_list_of_messages(self._whole_type)
        if self._whole_type is None:
            hint = self._state.hint_of(self._key)
        else:
            is_class = isinstance(self._whole_type, type)
            hint = field_hints(self._whole_type).get(self._key) if is_class else None
        return self._key in value and is_list_of_messages(hint)

    def for_graph(self, value: Any, messages: Sequence[BaseMessage]) -> Any:
        """Give the graph's input, from a checked value and the messages that the run brings."""
        self._check_keys(value)  # A factory or a deploy may have given another graph since.
        wants_objects = self._wants_objects(value)
        if self._whole_type is not None:
            if wants_objects and not isinstance(value, dict):
                return list(messages)
            if wants_objects:
                value = self._with_conversation(value, list(messages))
            return self._types.whole(self._whole_type, value)
        return {
            key: list(messages)
            if wants_objects and key == self._key
            else self._types.of_key(key, item)
            for key, item in value.items()
        }


def _looks_like_message(item: Any) -> bool:
    if isinstance(item, dict):
        return {"role", "content"} <= item.keys() or given.read(item) is not None
    return isinstance(item, list) and given.read(item) is not None
