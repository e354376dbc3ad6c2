"""Telling whether the graph would answer a model's error by trying another model.

That one may take what this one refuses, so the error must reach the graph. Neither of LangChain's
two kinds of fallback tells a model that it has one.
"""

import sys
from collections.abc import Callable, Iterator, Mapping
from traceback import walk_stack
from typing import Any

from langchain_core.runnables import Runnable, RunnableWithFallbacks
from langchain_core.runnables.config import var_child_runnable_config

from runwire.engine.internals.hooks.listener import listener_in

_CAUGHT = "runwire_falls_back_on"
_MIDDLEWARE = "langchain.agents.middleware.model_fallback"


def install() -> None:
    """`with_fallbacks` runs each in a task of its own, so its runnables are told by metadata."""
    in_order = vars(RunnableWithFallbacks)["runnables"].fget

    def runnables(chain: RunnableWithFallbacks[Any, Any]) -> Iterator[Runnable[Any, Any]]:
        *earlier, last = in_order(chain)
        if listener_in(var_child_runnable_config.get() or {}):
            caught = {_CAUGHT: chain.exceptions_to_handle}
            earlier = [one.with_config(metadata=caught) for one in earlier]
        return iter([*earlier, last])

    RunnableWithFallbacks.runnables = property(runnables)  # type: ignore[method-assign, assignment]


def caught_for(model: object, metadata: Mapping[str, Any]) -> Callable[[Exception], bool]:
    """Give a test for the errors that a fallback awaits. Call it where the model is called."""
    filters = [metadata.get(_CAUGHT, ())]
    for frame, _ in walk_stack(sys._getframe()):
        if frame.f_globals.get("__name__") == _MIDDLEWARE:
            middleware = frame.f_locals["self"]
            if model is not middleware.models[-1]:
                filters.append(middleware.fallback_on)

    def is_caught(error: Exception) -> bool:
        return any(
            isinstance(error, f) if isinstance(f, tuple | type) else f(error) for f in filters
        )

    return is_caught
