"""The parts of LangGraph that we use although they are not public.

No other module imports a private name. `tests/integration/test_internals.py` fails when an upgrade
moves one of them or changes the checkpoint tables.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from langgraph._internal._config import DEFAULT_RECURSION_LIMIT
from langgraph._internal._constants import (
    CONFIG_KEY_CHECKPOINT_MAP,
    CONFIG_KEY_RESUMING,
    CONFIG_KEY_RUNTIME,
    CONFIG_KEY_SCRATCHPAD,
    CONFIG_KEY_STREAM,
    INTERRUPT,
    PUSH,
    RESUME,
    TASKS,
)
from langgraph.checkpoint.serde.types import _DeltaSnapshot as DeltaSnapshot
from langgraph.pregel._checkpoint import achannels_from_checkpoint, empty_checkpoint
from langgraph.pregel._messages import StreamMessagesHandler
from langgraph.pregel._task_status import CONTROL_WRITES

__all__ = [
    "CONFIG_KEY_RUNTIME",
    "CONFIG_KEY_SCRATCHPAD",
    "CONFIG_KEY_STREAM",
    "CONTROL_WRITES",
    "DEFAULT_RECURSION_LIMIT",
    "INTERRUPT",
    "PUSH",
    "RESUME",
    "TASKS",
    "DeltaSnapshot",
    "StreamMessagesHandler",
    "achannels_from_checkpoint",
    "empty_checkpoint",
    "questions_so_far",
    "resume_only_own_call",
    "route_answers",
]


def questions_so_far(scratchpad: Any) -> int:
    """Count a task's calls of `interrupt()`. It adds one, so `route_answers` must follow."""
    return int(scratchpad.interrupt_counter())


def route_answers(scratchpad: Any, answers: Sequence[Any], next_index: Callable[[], int]) -> None:
    """Make a task's `interrupt()` return `answers[next_index()]`, and pause if there is none."""
    scratchpad.resume[:] = answers
    object.__setattr__(scratchpad, "interrupt_counter", next_index)


def resume_only_own_call(configurable: dict[str, Any], parents: Mapping[str, str]) -> None:
    """Have a subgraph take its input if its checkpoint, with these parents, is an earlier call's.

    A graph that goes on tells the subgraphs of its first step to go on too. One compiled with
    `checkpointer=True` would take its last call's end for this one's, and do nothing.
    """
    now = configurable.get(CONFIG_KEY_CHECKPOINT_MAP, {})
    if configurable.get(CONFIG_KEY_RESUMING) and not {*parents.values()} <= {*now.values()}:
        configurable[CONFIG_KEY_RESUMING] = False
