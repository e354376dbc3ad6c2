"""Telling from its traceback whether an error came out of a chat model or a tool.

Every call of one goes through the module of its base class, whichever package it is from.
"""

from traceback import walk_tb

from langchain_core.language_models import BaseChatModel
from langchain_core.tools import BaseTool


def came_from_model(error: BaseException) -> bool:
    return _passed_through(error, BaseChatModel.__module__)


def came_from_tool(error: BaseException) -> bool:
    return _passed_through(error, BaseTool.__module__)


def came_from_reply_parser(error: BaseException) -> bool:
    """OpenAI's client checks structured output inside the call, so after it has been paid for."""
    modules = ("openai.lib._parsing._completions", "openai.lib._parsing._responses")
    return any(_passed_through(error, module) for module in modules)


def _passed_through(error: BaseException, module: str) -> bool:
    frames = walk_tb(error.__traceback__)
    return any(frame.f_globals.get("__name__") == module for frame, _ in frames)
