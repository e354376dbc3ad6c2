"""Lets the listener hear each call of `interrupt()`, and choose its answer.

When `interrupt()` has an answer it tells nobody its question, so nobody could check that the two
still belong together. It does ask its task's counter which answer is next. So that counter is
wrapped, and reads the question off the frame of its caller.
"""

import functools
import sys
from types import FrameType

from langgraph._internal._scratchpad import PregelScratchpad
from langgraph.config import get_config
from langgraph.types import interrupt

from runwire.engine.internals.hooks.listener import InterruptCall, listener_in


def install() -> None:
    slot = vars(PregelScratchpad)["interrupt_counter"]

    def next_index(scratchpad: PregelScratchpad) -> int:
        counter = slot.__get__(scratchpad)
        chosen = _ask_listener(sys._getframe(1), counter, scratchpad)
        return int(counter()) if chosen is None else chosen

    PregelScratchpad.interrupt_counter = property(  # type: ignore[assignment]
        lambda scratchpad: functools.partial(next_index, scratchpad), slot.__set__
    )


def _ask_listener(caller: FrameType, counter: object, scratchpad: PregelScratchpad) -> int | None:
    if caller.f_code is not interrupt.__code__:
        return None
    listener = listener_in(get_config())
    if listener is None:
        return None
    variables = caller.f_locals
    interrupt_call = InterruptCall(
        question=variables["value"],
        validator=variables["adapter"],
        attempt=counter,
        answers=scratchpad.resume,
        schema=variables["response_schema"],
    )
    return listener.answer_index(interrupt_call)
