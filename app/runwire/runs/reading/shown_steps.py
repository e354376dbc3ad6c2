"""The values, updates and messages of a run's steps, as one caller may see them.

Invariant: all that it gives has passed `engine.showing.screen`, and is JSON.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Final

from runwire.engine.internals import outputs
from runwire.engine.internals.outputs import Keys
from runwire.engine.showing.screen import Screen, delays_text
from runwire.engine.showing.steps import StepReader, StoredCheckpoint, StoredTask
from runwire.errors import no_such
from runwire.runs.reading.questions import questions_of
from runwire.runs.reading.states import States
from runwire.runs.services.node import Node
from runwire.store import checkpoints, interrupts
from runwire_protocol.values import Json, to_json

NOTHING: Final = object()
_LAST_CURSOR = 2**63 - 1


class ShownSteps:
    def __init__(self, node: Node, thread_id: str, keys: Mapping[str, Keys]) -> None:
        """`keys` has, by namespace, those that a graph has said it streams."""
        self._node, self._thread_id, self._keys = node, thread_id, keys
        self._states: States | None = None
        self._reader: StepReader | None = None
        self._screens: dict[bool, Screen] = {}
        self._last_values: Any = NOTHING
        self._indexed: StoredTask | None = None
        self._messages: dict[tuple[str, Any], Json] = {}
        """Those that the `_indexed` task has written."""

    def look_again(self) -> None:
        """More rows have been read, and a screen must be newer than what it shows."""
        self._screens = {}

    def open_again(self) -> None:
        """A guardrail may have taken text back for the first time."""
        if self._states and not self._states.thread.has_taken_back:
            self._states, self._screens = None, {}

    async def _open(self) -> tuple[States, StepReader]:
        states = self._states = self._states or await States.open(self._node, self._thread_id)
        if states is None:
            raise no_such("thread")
        graph = states.rules.graph
        self._reader = self._reader or StepReader(self._node.db, self._thread_id, graph)
        return states, self._reader

    async def _screen(self, namespace: str, is_call: bool = False) -> Screen:
        is_inner = bool(namespace) or is_call
        if is_inner not in self._screens:
            self._screens[is_inner] = await (await self._open())[0].screen(is_inner)
        return self._screens[is_inner]

    async def keys_of(self, namespace: str) -> Keys:
        if namespace in self._keys:
            return self._keys[namespace]
        return outputs.keys_of((await self._open())[0].rules.graph)

    async def values_if_new(self, at: StoredCheckpoint) -> Any:
        is_new = at.has_news(await self.keys_of(at.row.namespace))
        return await self.values(at) if is_new else NOTHING

    async def values(
        self, at: StoredCheckpoint | StoredTask | None, tasks: Sequence[StoredTask] = ()
    ) -> Any:
        if at is None:
            return NOTHING
        (states, reader), namespace = await self._open(), at.row.namespace
        keys = await self.keys_of(namespace)
        if not isinstance(keys, str):  # What would not be shown is not even loaded.
            keys = [key for key in keys if key not in states.rules.agent.hidden]
        with states.reading():
            if isinstance(at, StoredTask):
                values = await reader.unsaved_values(at)
            else:
                values = await reader.values(at, keys, tasks)
        shown = (await self._screen(namespace)).state(values, namespace)
        if not namespace and delays_text(states.rules.agent):
            self._last_values = shown
        return shown

    async def values_if_released(self, at: StoredCheckpoint | None) -> Any:
        """Text that waits may be let out only after the run's last checkpoint."""
        if at is None or not delays_text((await self._open())[0].rules.agent):
            return NOTHING
        before, now = self._last_values, await self.values(at)
        return NOTHING if now == before else now

    async def update(self, task: StoredTask, is_cached: bool) -> Json:
        updates = await self._updates(task, await self.keys_of(task.row.namespace))
        update = updates[0] if len(updates) == 1 else updates or None
        return {str(task.row.node): update} | (outputs.CACHED if is_cached else {})

    async def message(self, task: StoredTask, field: str, key: str, metadata: Json) -> Any:
        """Give the message that a task has written whose `field` has that value, with metadata."""
        if self._indexed is not task:
            keys = await self.keys_of(task.row.namespace)
            updates = await self._updates(task, keys if isinstance(keys, str) else task.state_keys)
            self._indexed = task
            self._messages = {
                (name, message.get(name)): message
                for message in _messages_in(updates)
                for name in ("id", "tool_call_id")
            }
        message = self._messages.get((field, key))
        return [message, metadata] if message else NOTHING

    async def _updates(self, task: StoredTask, keys: Keys) -> list[Any]:
        (states, reader), namespace = await self._open(), task.row.namespace
        with states.reading():
            updates = await reader.updates(task, keys)
        screen = await self._screen(namespace, task.is_call)
        if task.is_call:
            return [screen.result(update) for update in updates]
        return [screen.state(update, namespace) for update in updates]

    async def questions(self, task: StoredTask) -> Json:
        states, reader = await self._open()
        with states.reading():
            asked = await reader.interrupts(task)
        screen = await self._screen("")
        return _asking(screen, [(one.id, one.value, one.response_schema) for one in asked])

    async def questions_left(self, interrupt_ids: Sequence[str]) -> Json:
        """Give those that a run has left open, though they may since have been answered."""
        asked = questions_of(await interrupts.among(self._node.db, self._thread_id, interrupt_ids))
        return _asking(await self._screen(""), [(one.id, one.value, None) for one in asked])

    async def values_left(self, cursor: int) -> Any:
        """Give the values that the run with this last event has left."""
        self._states, self._screens = None, {}
        (states, _), db = await self._open(), self._node.db
        own_id = None
        if await checkpoints.last_between(db, self._thread_id, cursor, _LAST_CURSOR):
            own_id = await checkpoints.last_between(db, self._thread_id, 0, cursor - 1)
            if own_id is None:
                return NOTHING
        values = await states.values(checkpoint_id=own_id)
        keys = await self.keys_of("")
        if isinstance(keys, str) or not isinstance(values, dict):
            return NOTHING if values is None else values
        return {key: values[key] for key in keys if key in values}

    async def values_if_asking(self, cursor: int, interrupt_ids: Sequence[str]) -> Any:
        asking = await self.questions_left(interrupt_ids)
        if not asking[outputs.ASKED]:
            return NOTHING
        values = await self.values_left(cursor)
        return (values if isinstance(values, dict) else {}) | asking


def _asking(screen: Screen, asked: Sequence[tuple[str, Any, Any]]) -> Json:
    shown = [
        {"value": screen.question(value), "id": key, "response_schema": to_json(schema)}
        for key, value, schema in asked
    ]
    return {outputs.ASKED: shown}


def _messages_in(value: Any) -> Iterator[Json]:
    if isinstance(value, dict) and {"type", "content", "additional_kwargs"} <= value.keys():
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _messages_in(item)
