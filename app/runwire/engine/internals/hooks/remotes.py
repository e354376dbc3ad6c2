"""Keeps a `RemoteGraph` from asking its server for the stream mode `tasks` on a run's behalf.

It asks for all that the stream around it has, and a run listens to `tasks`. Those of a remote graph
are of no use to the run, and Runwire itself does not serve the mode.
"""

import functools
from typing import Any

from langgraph.pregel.remote import RemoteGraph

from runwire.engine.internals.hooks.listener import listener_in


def install() -> None:
    get_modes = RemoteGraph._get_stream_modes

    @functools.wraps(get_modes)
    def without_tasks(graph: RemoteGraph, stream_mode: Any, config: Any, **options: Any) -> Any:
        sent, wanted, *others = get_modes(graph, stream_mode, config, **options)
        if listener_in(config or {}) is not None and "tasks" not in wanted:
            sent = [mode for mode in sent if mode != "tasks"]
        return sent, wanted, *others

    RemoteGraph._get_stream_modes = without_tasks  # type: ignore[method-assign, assignment]
