"""The parts of LangGraph that we use although they are not public.

No other module imports a private name. `tests/engine/internals` fails when an upgrade
moves one of them or changes the checkpoint tables.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from langgraph._internal._config import DEFAULT_RECURSION_LIMIT
from langgraph._internal._constants import (
    CONFIG_KEY_CHECKPOINT_MAP,
    CONFIG_KEY_RESUMING,
    CONFIG_KEY_RUNTIME,
    CONFIG_KEY_SCRATCHPAD,
    CONFIG_KEY_STREAM,
    INTERRUPT,
    NO_WRITES,
    PUSH,
    RESUME,
    TASKS,
)
from langgraph._internal._scratchpad import PregelScratchpad
from langgraph.checkpoint.serde.types import _DeltaSnapshot as DeltaSnapshot
from langgraph.pregel import _runner
from langgraph.pregel._checkpoint import achannels_from_checkpoint, empty_checkpoint
from langgraph.pregel._loop import PregelLoop
from langgraph.pregel._messages import StreamMessagesHandler
from langgraph.pregel._task_status import CONTROL_WRITES

__all__ = [
    "CONFIG_KEY_RUNTIME",
    "CONFIG_KEY_SCRATCHPAD",
    "CONFIG_KEY_STREAM",
    "CONTROL_WRITES",
    "DEFAULT_RECURSION_LIMIT",
    "INTERRUPT",
    "NO_WRITES",
    "PUSH",
    "RESUME",
    "TASKS",
    "DeltaSnapshot",
    "PregelLoop",
    "PregelScratchpad",
    "StreamMessagesHandler",
    "achannels_from_checkpoint",
    "caller_of",
    "empty_checkpoint",
    "is_trigger",
    "missing_nodes",
    "number_subgraphs",
    "resume_only_own_call",
    "runner",
    "skip_checkpoint_wait",
]

runner: Any = _runner


def caller_of(task: Any) -> str | None:
    """Name the task that called a `@task`. Only such a task's path ends in `True`."""
    return repr(task.path[1]) if task.path[0] == PUSH and task.path[-1] is True else None


def skip_checkpoint_wait(loop: Any) -> None:
    """A subgraph with `checkpointer=False` inherits `durability="sync"`, with nothing to await."""
    if loop.checkpointer is None:
        loop._put_checkpoint_fut = _Done()


class _Done:
    """A future that is over, for blocking code and async code alike."""

    def result(self) -> None:
        return None

    def __await__(self) -> Iterator[None]:
        return iter(())


def number_subgraphs(scratchpad: Any, choose: Callable[[Callable[[], int]], int]) -> None:
    """Have `choose`, given LangGraph's own counter, number the graphs that a task runs."""
    if scratchpad is not None:
        count = scratchpad.subgraph_counter
        object.__setattr__(scratchpad, "subgraph_counter", lambda: choose(count))


def is_trigger(channel: str) -> bool:
    """Tell whether a channel of a `StateGraph` starts a node, in any version of that graph."""
    return channel.startswith(("branch:to:", "join:"))


def missing_nodes(loop: PregelLoop) -> Iterator[str]:
    """Yield the nodes that a checkpoint is due to run, and that its graph does not have."""
    written = [(channel, value) for _, channel, value in loop.checkpoint_pending_writes]
    for channel, value in [*loop.checkpoint["channel_values"].items(), *written]:
        if channel == TASKS:
            sends = value if isinstance(value, list) else [value]
            yield from (send.node for send in sends if send.node not in loop.nodes)
        elif is_trigger(channel) and channel not in loop.channels and _is_set(channel, value):
            # The name is `branch:to:NODE`, or `join:SOURCE+SOURCE:NODE`.
            _, sources, node = channel.split(":", 2)
            named = [node, *(sources.split("+") if channel.startswith("join:") else ())]
            yield from [name for name in named if name not in loop.nodes] or [node]


def _is_set(trigger: str, value: Any) -> bool:
    """A join is always stored, with the nodes that have reached it."""
    arrived = value[0] if isinstance(value, list | tuple) and value else value
    return bool(arrived) or not trigger.startswith("join:")


def resume_only_own_call(configurable: dict[str, Any], parents: Mapping[str, str]) -> None:
    """Have a subgraph take its input if its checkpoint, with these parents, is an earlier call's.

    A graph that goes on tells the subgraphs of its first step to go on too. One compiled with
    `checkpointer=True` would take its last call's end for this one's, and do nothing.
    """
    now = configurable.get(CONFIG_KEY_CHECKPOINT_MAP, {})
    if configurable.get(CONFIG_KEY_RESUMING) and not {*parents.values()} <= {*now.values()}:
        configurable[CONFIG_KEY_RESUMING] = False
