"""The `ServerRuntime` that LangGraph's own server gives a factory. Its classes are private."""

from typing import Any, get_args, get_origin

from langgraph.store.base import BaseStore
from langgraph_sdk.runtime import ServerRuntime, _ExecutionRuntime, _ReadRuntime


def for_run(user: Any, store: BaseStore, context: object) -> object:
    return _ExecutionRuntime(
        access_context="threads.create_run", user=user, store=store, context=context
    )


def for_reading(user: Any, store: BaseStore, is_of_thread: bool = False) -> object:
    context: Any = "threads.read" if is_of_thread else "assistants.read"
    return _ReadRuntime(access_context=context, user=user, store=store)


def schema_in(hint: object) -> Any:
    """Give the `Context` of the hint `ServerRuntime[Context]`, or `None`."""
    is_runtime = get_origin(hint) is ServerRuntime
    return next((one for one in get_args(hint) if is_runtime and isinstance(one, type)), None)
