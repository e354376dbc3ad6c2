"""Lets the listener hear of each step before it runs, in the root graph and in every subgraph.

A checkpointer hears of a step only once it is over, and a subgraph may have none. So the method
with which LangGraph's loop prepares a step is wrapped.
"""

import functools
import sys
from collections.abc import Callable, Iterator
from typing import Any

from langgraph.channels.transcript import TranscriptChannel
from langgraph.pregel._loop import PregelLoop

from runwire.engine.internals.hooks.listener import Step, listener_in

_observers: list[Callable[[Step], None]] = []


def observe_steps(observer: Callable[[Step], None]) -> None:
    """Have a function called before each step of every graph in the process.

    A listener misses a graph that a node calls with a config of its own. An observer does not.
    """
    _observers.append(observer)


def install() -> None:
    tick = PregelLoop.tick

    @functools.wraps(tick)
    def heard(loop: PregelLoop) -> bool:
        step = Step(loop, sys._getframe(1))
        for observer in _observers:
            observer(step)
        listener = listener_in(loop.config)
        if listener is None:
            return tick(loop)
        _skip_checkpoint_wait(loop)
        _keep_transcripts_as_lists(loop)
        listener.before_step(step)
        has_tasks = tick(loop)
        if has_tasks:
            listener.step_began(step)
        return has_tasks

    PregelLoop.tick = heard  # type: ignore[method-assign, assignment]


def _skip_checkpoint_wait(loop: PregelLoop) -> None:
    """Give a subgraph with `checkpointer=False` something to wait for after its step.

    It inherits a run's `durability="sync"`, and would fail on the write that it never started.
    """
    if loop.checkpointer is None:
        vars(loop)["_put_checkpoint_fut"] = _Done()


def _keep_transcripts_as_lists(loop: PregelLoop) -> None:
    """Have a new `TranscriptChannel` act as `add_messages`, as it does in an older thread.

    It would otherwise need a checkpointer that stores messages one by one.
    """
    channels: Any = loop.channels
    for key, channel in channels.items():
        if isinstance(channel, TranscriptChannel) and not channel.get():
            channels[key] = channel.from_checkpoint([])


class _Done:
    """A future that is over, for blocking code and async code alike."""

    def result(self) -> None:
        return None

    def __await__(self) -> Iterator[None]:
        return iter(())
