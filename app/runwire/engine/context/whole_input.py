"""The input of a client that may send all that it has, as LangGraph's clients do.

That may be a parent graph's whole state, or the whole conversation. Unlike a job's, its keys that
the graph does not take are dropped, and its messages have any role. `runs.control.echoes` says
which of those are new, and which this client may give.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

from runwire.engine.context.input_types import invalid_input
from runwire.engine.context.job_input import CheckedInput, InputRules
from runwire.engine.context.state import managed_keys
from runwire.engine.conventions.state import FRONTEND_KEYS
from runwire.engine.internals.structure import schemas_of
from runwire.engine.messages import exact, given
from runwire.engine.messages.exact import ExactMessage
from runwire_protocol.messages import Message
from runwire_protocol.values import Json


@dataclass(frozen=True, kw_only=True)
class WholeInput(CheckedInput):
    given: list[ExactMessage]
    read_only: Json
    """The values that it has for keys which no client may change. The graph is not given them."""
    key: str
    has_other_roles_as_data: bool
    """It has what may be an assistant's message to a provider, though it is none of `given`."""
    items: dict[str, Any] = field(default_factory=dict)
    """By id, the JSON of each message, if the graph is given that and not LangChain's objects."""

    def value_without(self, message_ids: Collection[str]) -> Any:
        """Give the JSON to store, less those messages."""
        value = self.value
        gone = {id(self.items[key]) for key in message_ids if key in self.items}
        if not gone:
            return value
        conversation = value[self.key] if isinstance(value, dict) else value
        kept = [item for item in given.items_in(conversation) if id(item) not in gone]
        return value | {self.key: kept} if isinstance(value, dict) else kept


class WholeInputRules(InputRules):
    """It serves for one input."""

    def read(self, value: Any, id_for: Callable[[int], str]) -> WholeInput:
        self._found: dict[str, ExactMessage] = {}
        self._items: dict[str, Any] = {}
        self._other_roles: list[Any] = []
        read_only = {}
        if self._whole_type is None and isinstance(value, dict):
            value = {key: item for key, item in value.items() if not self._is_dropped(key, item)}
            keys = set(self._agent.read_only) - {self._key}
            read_only = {key: value.pop(key) for key in keys & value.keys()}
        checked = self.check(value, id_for)
        were_read = {id(item) for item in self._items.values()}
        items = {} if self._wants_objects(value) else self._items
        return WholeInput(
            **vars(checked),
            given=[*self._found.values()],
            read_only=read_only,
            key=self._key,
            has_other_roles_as_data=not were_read.issuperset(map(id, self._other_roles)),
            items=items,
        )

    def _is_dropped(self, key: str, value: Any) -> bool:
        """A hidden key is treated as one that does not exist."""
        if key in FRONTEND_KEYS and not (any(value.values()) if isinstance(value, dict) else value):
            return True
        if key not in schemas_of(self._graph).input_keys or key in managed_keys(self._graph):
            return True
        return key in self._agent.hidden and key != self._key

    def _check_role(self, item: Any, place: int) -> None:
        if given.has_other_role(item):
            self._other_roles.append(item)

    def _read(self, item: Any, usual_id: str) -> Message | None:
        if (message := exact.read(item, usual_id)) is None:
            return super()._read(item, usual_id)
        if message.id in self._found and self._found[message.id] != message:
            raise invalid_input(f"Two of its messages have the id {message.id[:80]!r}.")
        self._found[message.id], self._items[message.id] = message, item
        return message.shown
