"""The places where a run must have a say, and LangGraph offers no way in.

Each module but `listener` wraps one of them, once for the process. A wrapper does no more than the
original unless it is called inside a run, so a graph that runs outside Runwire is not affected.
"""

import functools

from runwire.engine.internals.hooks import (
    cached,
    chunks,
    failures,
    model_calls,
    questions,
    refusals,
    remotes,
    run_ids,
    skipping,
    state_reads,
    steps,
    tool_calls,
)
from runwire.engine.internals.hooks.listener import CONFIG_KEY, InterruptCall, Listener, Step
from runwire.engine.internals.hooks.skipping import SkipCall
from runwire.engine.internals.hooks.steps import observe_steps

__all__ = [
    "CONFIG_KEY",
    "InterruptCall",
    "Listener",
    "SkipCall",
    "Step",
    "install",
    "observe_steps",
]


@functools.cache
def install() -> None:
    for hook in (
        questions,
        steps,
        cached,
        failures,
        tool_calls,
        skipping,
        model_calls,
        chunks,
        state_reads,
        refusals,
        remotes,
        run_ids,
    ):
        hook.install()
