"""Lets the listener stand around each call that a `ToolNode` makes.

The public `wrap_tool_call` is the graph author's to set, and a node's own code may make a
`ToolNode` that no one else can reach. So the class's two methods for one call are wrapped.
"""

import functools
from collections.abc import Awaitable
from typing import Any

from langgraph.prebuilt import ToolNode

from runwire.engine.internals.hooks.listener import listener_in


def install() -> None:
    run_one, arun_one = ToolNode._run_one, ToolNode._arun_one

    @functools.wraps(run_one)
    def run(node: ToolNode, call: Any, input_type: Any, runtime: Any) -> Any:
        make = functools.partial(run_one, node, call, input_type, runtime)
        listener = listener_in(runtime.config)
        return listener.finished_calls.run(call, runtime.config, make) if listener else make()

    @functools.wraps(arun_one)
    def arun(node: ToolNode, call: Any, input_type: Any, runtime: Any) -> Awaitable[Any]:
        make = functools.partial(arun_one, node, call, input_type, runtime)
        listener = listener_in(runtime.config)
        return listener.finished_calls.arun(call, runtime.config, make) if listener else make()

    ToolNode._run_one = run  # type: ignore[method-assign, assignment]
    ToolNode._arun_one = arun  # type: ignore[method-assign, assignment]
