"""Hearing a graph's stream as it is written, and the shapes of what it says.

`astream` puts each part in a queue, so its reader may hear of a task's end after the checkpointer
has. But a graph that finds a parent's stream in its config also writes to that directly, as do its
subgraphs. So a run poses as the parent.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from langgraph._internal._constants import (
    CONFIG_KEY_RUNTIME,
    CONFIG_KEY_STREAM,
    INTERRUPT,
    PUSH,
    RETURN,
)
from langgraph.channels.binop import _get_overwrite
from langgraph.constants import END
from langgraph.pregel.protocol import StreamChunk, StreamProtocol
from langgraph.runtime import Runtime
from langgraph.store.base import BaseStore
from langgraph.types import Interrupt, TaskPayload, TaskResultPayload

from runwire.engine.internals import namespaces, sends


class StepValues(NamedTuple):
    """A graph's state, at its start or after a step."""

    namespace: str
    values: Any


class PlannedTask(NamedTuple):
    """A task of the step that is about to start. One whose result is stored will not run."""

    id: str
    node: str
    namespace: str
    """That of the graph which runs the task."""
    callers: list[namespaces.Part]
    """The parts of that namespace, outermost first."""
    is_sent: bool
    """It comes from a `Send` or a call of a `@task`, and not from an edge."""
    is_tool_call: bool
    """Its input is a tool call, as when `create_agent` sends each call to its `ToolNode`."""


class EndedTask(NamedTuple):
    """A task that has returned, failed or paused."""

    id: str
    failed: bool
    interrupts: list[Interrupt]
    writes: list[tuple[str, Any]]
    """One for each channel. See `folded_writes` for a channel that was written more than once."""


StreamPart: TypeAlias = StepValues | PlannedTask | EndedTask


def listening_entries(
    on_part: Callable[[StreamPart], None], on_written: Callable[[Any], None], store: BaseStore
) -> dict[str, object]:
    """Give the `configurable` entries that make a graph call these functions, in any thread.

    `on_written` becomes the graph's stream writer.
    """
    stream = StreamProtocol(lambda chunk: on_part(_read(chunk)), {"tasks", "values"})
    runtime: Runtime[None] = Runtime(store=store, stream_writer=on_written)
    return {CONFIG_KEY_STREAM: stream, CONFIG_KEY_RUNTIME: runtime}


def _read(chunk: StreamChunk) -> StreamPart:
    parts, mode, data = chunk
    if mode == "values":
        return StepValues(namespaces.join(parts), data)
    if "input" in data:
        return _planned(parts, data)
    return _ended(data)


def _planned(parts: Sequence[str], task: TaskPayload) -> PlannedTask:
    return PlannedTask(
        task["id"],
        task["name"],
        namespaces.join(parts),
        callers=[namespaces.parse_part(part) for part in parts],
        is_sent=PUSH in task["triggers"],
        is_tool_call=sends.is_tool_call(task["input"]),
    )


def _ended(task: TaskResultPayload) -> EndedTask:
    interrupts = [
        Interrupt(asked["value"], asked["id"], response_schema=asked.get("response_schema"))
        for asked in task["interrupts"]
    ]
    failed = task["error"] is not None
    return EndedTask(task["id"], failed, interrupts, list(task["result"].items()))


def folded_writes(value: object) -> list[Any] | None:
    """Give a task's several writes to one channel, if the stream has folded them into `value`."""
    return value.get("$writes") if isinstance(value, Mapping) else None


def overwritten(value: object) -> list[Any] | None:
    """Give the value, alone in a list, of a write that bypasses its reducer, in any spelling."""
    is_overwrite, inner = _get_overwrite(value)
    return [inner] if is_overwrite else None


def is_whole_value(channel: str) -> bool:
    """Tell whether a write has no key: a function's result, or a state that is a plain `dict`."""
    return channel in (RETURN, END, "__root__")


def pause_in(update: Mapping[str, Any]) -> Sequence[Interrupt] | None:
    """Give the interrupts of an `updates` part that tells of a pause. A breakpoint has none."""
    return update.get(INTERRUPT)
