"""Lets the other nodes of a step finish when one fails.

LangGraph cancels them at once, whatever they have done by then, and a retry of the run would do it
again. So the function that runs a task is wrapped, to keep its error back for a while. The run is
also told when a task's error would be final, which its callbacks do not say.
"""

import functools
from typing import Any

from langgraph._internal._constants import CONFIG_KEY_CALL, PUSH
from langgraph.errors import GraphBubbleUp
from langgraph.pregel import _runner
from langgraph.types import PregelExecutableTask

from runwire.engine.internals.hooks.listener import listener_in
from runwire.engine.internals.namespaces import graph_namespace_of
from runwire.engine.internals.siblings import Siblings
from runwire.engine.isolation.tenant import confine, wait_for_turn

FAILURE_PATIENCE_SECONDS = 5
"""How long a node that has failed waits for the other nodes of its step."""


def install() -> None:
    run_task = vars(_runner)["arun_with_retry"]
    siblings = Siblings(FAILURE_PATIENCE_SECONDS)

    async def in_turn(*args: Any, **kwargs: Any) -> Any:
        await wait_for_turn()
        return await run_task(*args, **kwargs)

    @functools.wraps(run_task)
    async def patient(task: PregelExecutableTask, retry_policy: Any, **kwargs: Any) -> Any:
        listener = listener_in(task.config)
        if listener is None:
            return await run_task(task, retry_policy, **kwargs)
        # From Python 3.12 on, LangGraph starts a task eagerly, and so not through the loop.
        work = confine(in_turn(task, retry_policy, **kwargs))
        if _has_error_handler(task, kwargs["configurable"]):
            return await work
        namespace = graph_namespace_of(task.config["configurable"]["checkpoint_ns"])
        # A `@task` is no sibling of the code that waits for it, only of that code's other calls.
        step = id(listener), namespace, _caller_of(task)
        async with siblings.among(step, passing=GraphBubbleUp):
            if not (task.retry_policy or retry_policy):
                listener.no_try_follows(task.id)
            try:
                return await work
            except Exception:
                listener.no_try_follows(task.id)
                raise

    vars(_runner)["arun_with_retry"] = patient


def _has_error_handler(task: PregelExecutableTask, configurable: dict[str, Any]) -> bool:
    """Such a node's error cancels nothing, and its handler is to start at once."""
    loop = configurable[CONFIG_KEY_CALL].keywords["schedule_task"].__self__
    node = loop.nodes.get(task.name)
    return bool(node and node.error_handler_node)


def _caller_of(task: PregelExecutableTask) -> str | None:
    """Name the task that called a `@task`. Only such a task's path ends in `True`."""
    is_called = task.path[0] == PUSH and task.path[-1] is True
    return repr(task.path[1]) if is_called else None
