"""Lets a callback keep a tool from running, and give its caller a text in place of the result.

A callback can only raise, which would fail the node. So the methods that run a tool are wrapped, to
catch `SkipCall`.
"""

import functools
from collections.abc import Awaitable, Callable
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool


class SkipCall(BaseException):
    """Raise it from `on_tool_start`, with the text. No `except Exception` on the way catches it."""


class _Refusal(str):
    """What a skipped tool gives to code that runs it by hand. It is false, for `if result:`."""

    __slots__ = ()

    def __bool__(self) -> bool:
        return False


def install() -> None:
    run: Callable[..., Any] = BaseTool.run
    arun: Callable[..., Awaitable[Any]] = BaseTool.arun

    @functools.wraps(run)
    def skippable(tool: BaseTool, *args: Any, **kwargs: Any) -> Any:
        try:
            return run(tool, *args, **kwargs)
        except SkipCall as skip:
            return _result(tool, skip, kwargs.get("tool_call_id"))

    @functools.wraps(arun)
    async def askippable(tool: BaseTool, *args: Any, **kwargs: Any) -> Any:
        try:
            return await arun(tool, *args, **kwargs)
        except SkipCall as skip:
            return _result(tool, skip, kwargs.get("tool_call_id"))

    BaseTool.run = skippable  # type: ignore[method-assign, assignment]
    BaseTool.arun = askippable  # type: ignore[method-assign, assignment]


def _result(tool: BaseTool, skip: SkipCall, call_id: str | None) -> ToolMessage | str:
    if call_id is None:
        return _Refusal(skip)
    return ToolMessage(str(skip), tool_call_id=call_id, name=tool.name, status="error")
