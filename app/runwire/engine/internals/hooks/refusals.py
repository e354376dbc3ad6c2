"""Keeps code that swallows its halt from spinning.

A halted run's models, tools and chains are refused as they start, by a `CancelledError` from a
callback. Under a bare `except:` that tries again, this would loop with no wait at all, and no
callback can await. So the methods that announce a start are wrapped, to wait before they raise it.
"""

import asyncio
import functools
import time
from collections.abc import Callable
from typing import Any

from langchain_core.callbacks import AsyncCallbackManager, CallbackManager

from runwire.engine.isolation.tenant import PAUSE_SECONDS, current_tenant

_STARTS = ("on_chat_model_start", "on_llm_start", "on_tool_start", "on_chain_start")


def install() -> None:
    for name in _STARTS:
        setattr(CallbackManager, name, _sleeping(getattr(CallbackManager, name)))
        setattr(AsyncCallbackManager, name, _awaiting(getattr(AsyncCallbackManager, name)))


def _sleeping(start: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(start)
    def method(*args: Any, **options: Any) -> Any:
        try:
            return start(*args, **options)
        except asyncio.CancelledError:
            tenant = current_tenant()
            if tenant and asyncio._get_running_loop() is not tenant.loop:
                time.sleep(PAUSE_SECONDS)
            raise

    return method


def _awaiting(start: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(start)
    async def method(*args: Any, **options: Any) -> Any:
        try:
            return await start(*args, **options)
        except asyncio.CancelledError:
            if current_tenant():
                await asyncio.sleep(PAUSE_SECONDS)
            raise

    return method
