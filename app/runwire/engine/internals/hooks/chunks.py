"""Lets the listener change the reply that a chat model's chunks add up to.

A callback gets the whole reply, but by then LangChain has completed arguments that broke off, and a
node that adds up a stream has a reply of its own. So the method that adds chunks is wrapped.
"""

import functools
from typing import Any

from langchain_core.messages import AIMessageChunk
from langchain_core.runnables.config import var_child_runnable_config

from runwire.engine.internals.hooks.listener import listener_in


def install() -> None:
    add = AIMessageChunk.__add__

    @functools.wraps(add)
    def added(chunk: AIMessageChunk, other: Any) -> Any:
        total = add(chunk, other)
        if not isinstance(total, AIMessageChunk) or total.chunk_position != "last":
            return total
        listener = listener_in(var_child_runnable_config.get() or {})
        return listener.sound_reply(total) if listener else total

    AIMessageChunk.__add__ = added  # type: ignore[method-assign]
