"""Lets the listener change a chat model's input, and again if the model refuses it.

A callback can do neither, and middleware is the graph author's to set. So the four methods through
which a model is called are wrapped. A call is repeated only if nothing of its reply has come, and
inside its node, so no other code runs twice.
"""

import functools
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from contextlib import aclosing, closing
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseChatModel
from langchain_core.runnables.config import var_child_runnable_config

from runwire.engine.internals.hooks.listener import ModelInput, listener_in


def install() -> None:
    wrappers = {
        "_generate_with_cache": _around_whole(_generate),
        "_agenerate_with_cache": _around_whole(_agenerate),
        "stream": _around_stream(_stream, is_async=False),
        "astream": _around_stream(_astream, is_async=True),
    }
    for name, wrap in wrappers.items():
        original = getattr(BaseChatModel, name)
        setattr(BaseChatModel, name, functools.wraps(original)(wrap(original)))


def _input_for(model: BaseChatModel, given: Any) -> ModelInput | None:
    listener = listener_in(var_child_runnable_config.get() or {})
    if listener is None:
        return None
    name = getattr(model, "model_name", None) or getattr(model, "model", None)
    messages = model._convert_input(given).to_messages()
    return listener.model_input(f"{type(model).__name__} {name}", messages)


class _FirstToken(BaseCallbackHandler):
    run_inline = True
    has_come = False

    def on_llm_new_token(self, *_: Any, **__: Any) -> None:
        self.has_come = True


def _around_whole(repeating: Callable[..., Any]) -> Callable[..., Any]:
    def wrap(original: Callable[..., Any]) -> Callable[..., Any]:
        def method(model: BaseChatModel, messages: Any, *args: Any, **options: Any) -> Any:
            def call(given: Any) -> Any:
                return original(model, given, *args, **options)

            if (given := _input_for(model, messages)) is None:
                return call(messages)
            first_token = _FirstToken()
            if manager := options.get("run_manager"):
                manager.handlers = [*manager.handlers, first_token]
            return repeating(call, given, first_token)

        return method

    return wrap


def _generate(call: Callable[..., Any], given: ModelInput, first_token: _FirstToken) -> Any:
    while True:
        try:
            result = call(given.messages)
        except Exception as error:
            if first_token.has_come or not given.try_less(error):
                raise
        else:
            given.note_taken()
            return result


async def _agenerate(call: Callable[..., Any], given: ModelInput, first_token: _FirstToken) -> Any:
    while True:
        try:
            result = await call(given.messages)
        except Exception as error:
            if first_token.has_come or not given.try_less(error):
                raise
        else:
            given.note_taken()
            return result


def _around_stream(repeating: Callable[..., Any], is_async: bool) -> Callable[..., Any]:
    def wrap(original: Callable[..., Any]) -> Callable[..., Any]:
        def method(model: BaseChatModel, input: Any, config: Any = None, **options: Any) -> Any:
            call = functools.partial(original, model, config=config, **options)
            given = _input_for(model, input)
            options["stream"] = True
            # A model that cannot stream is invoked instead, which is wrapped already.
            if given and model._should_stream(async_api=is_async, **options):
                return repeating(call, given)
            return call(input)

        return method

    return wrap


def _stream(call: Callable[..., Any], given: ModelInput) -> Iterator[Any]:
    while True:
        with closing(call(given.messages)) as chunks:
            try:
                first = next(chunks)
            except Exception as error:
                if given.try_less(error):
                    continue
                raise
            given.note_taken()
            yield first
            yield from chunks
            return


async def _astream(
    call: Callable[..., AsyncGenerator[Any, None]], given: ModelInput
) -> AsyncIterator[Any]:
    while True:
        async with aclosing(call(given.messages)) as chunks:
            try:
                first = await anext(chunks)
            except Exception as error:
                if given.try_less(error):
                    continue
                raise
            given.note_taken()
            yield first
            async for chunk in chunks:
                yield chunk
            return
