"""Lets the listener hear of a task whose result comes from the graph's cache.

The stream tells of neither its start nor its end, and a checkpointer, if there is one, hears of it
only after the step. So the method with which LangGraph's loop takes a task's writes is wrapped.
"""

import functools
from collections.abc import Sequence
from typing import Any

from langgraph.pregel._loop import PregelLoop

from runwire.engine.internals.hooks.listener import listener_in


def install() -> None:
    put_writes = PregelLoop.put_writes

    @functools.wraps(put_writes)
    def heard(
        loop: PregelLoop, task_id: str, writes: Sequence[tuple[str, Any]], *, cached: bool = False
    ) -> None:
        listener = listener_in(loop.config) if cached else None
        if listener is not None:
            listener.task_cached(
                loop.tasks[task_id].config, [(key, value) for key, value in writes]
            )
        put_writes(loop, task_id, writes, cached=cached)

    PregelLoop.put_writes = heard  # type: ignore[method-assign, assignment]
