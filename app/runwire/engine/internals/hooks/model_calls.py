"""Lets the listener change a chat model's input, and again if the model refuses it.

A callback can do neither, and middleware is the graph author's to set. So the four methods through
which a model is called are wrapped. A call is repeated only if nothing of its reply has come, and
inside its node, so no other code runs twice.
"""

import functools
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import aclosing, closing
from typing import Any, TypeAlias

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseChatModel
from langchain_core.runnables.config import ensure_config, var_child_runnable_config

from runwire.engine.internals.hooks import fallbacks
from runwire.engine.internals.hooks.listener import ModelInput, listener_in

_Function: TypeAlias = Callable[..., Any]


def install() -> None:
    fallbacks.install()
    model: Any = BaseChatModel
    model._generate_with_cache = _around_whole(model._generate_with_cache, _generate)
    model._agenerate_with_cache = _around_whole(model._agenerate_with_cache, _agenerate)
    model.stream = _around_stream(model.stream, _stream)
    model.astream = _around_stream(model.astream, _astream)


class _Tries(BaseCallbackHandler):
    """The tries at one call. As a handler, it hears whether the reply has begun."""

    run_inline = True

    def __init__(self, given: ModelInput, has_fallback: Callable[[Exception], bool]) -> None:
        self.given, self._has_fallback, self._has_begun = given, has_fallback, False

    def on_llm_new_token(self, *_: Any, **__: Any) -> None:
        self._has_begun = True

    def go_on_after(self, error: Exception) -> bool:
        return not self._has_begun and not self._has_fallback(error) and self.given.try_again(error)


def _input_for(model: BaseChatModel, model_input: Any) -> ModelInput | None:
    listener = listener_in(var_child_runnable_config.get() or {})
    if listener is None:
        return None
    name = getattr(model, "model_name", None) or getattr(model, "model", None)
    messages = model._convert_input(model_input).to_messages()
    return listener.model_input(f"{type(model).__name__} {name}", messages)


def _around_whole(original: _Function, repeating: _Function) -> _Function:
    @functools.wraps(original)
    def method(model: BaseChatModel, messages: Any, *args: Any, **options: Any) -> Any:
        def call(given: Any) -> Any:
            return original(model, given, *args, **options)

        manager, given = options.get("run_manager"), _input_for(model, messages)
        if manager is None or given is None:
            return call(messages)
        tries = _Tries(given, fallbacks.caught_for(model, manager.metadata))
        manager.handlers = [*manager.handlers, tries]
        return repeating(call, tries)

    return method


def _generate(call: _Function, tries: _Tries) -> Any:
    while True:
        try:
            result = call(tries.given.messages)
        except Exception as error:
            if not tries.go_on_after(error):
                raise
        else:
            tries.given.note_taken()
            return result


async def _agenerate(call: _Function, tries: _Tries) -> Any:
    while True:
        try:
            result = await call(tries.given.messages)
        except Exception as error:
            if not tries.go_on_after(error):
                raise
        else:
            tries.given.note_taken()
            return result


def _around_stream(original: _Function, repeating: _Function) -> _Function:
    @functools.wraps(original)
    def method(model: BaseChatModel, input: Any, config: Any = None, **options: Any) -> Any:
        call = functools.partial(original, model, config=config, **options)
        given = _input_for(model, input)
        streaming: dict[str, Any] = {**options, "stream": True}
        # A model that cannot stream is invoked instead, which is wrapped already.
        if given is None or not model._should_stream(async_api=repeating is _astream, **streaming):
            return call(input)
        metadata = ensure_config(config).get("metadata", {})
        return repeating(call, _Tries(given, fallbacks.caught_for(model, metadata)))

    return method


def _stream(call: _Function, tries: _Tries) -> Iterator[Any]:
    while True:
        with closing(call(tries.given.messages)) as chunks:
            try:
                first = next(chunks)
            except Exception as error:
                if tries.go_on_after(error):
                    continue
                raise
            tries.given.note_taken()
            yield first
            yield from chunks
            return


async def _astream(call: _Function, tries: _Tries) -> AsyncIterator[Any]:
    while True:
        async with aclosing(call(tries.given.messages)) as chunks:
            try:
                first = await anext(chunks)
            except Exception as error:
                if tries.go_on_after(error):
                    continue
                raise
            tries.given.note_taken()
            yield first
            async for chunk in chunks:
                yield chunk
            return
