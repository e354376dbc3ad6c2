"""What surrounds a call of a `once` function: its node's state, and the tool that is running.

LangGraph's config tells neither, so a callback handler notes them as LangChain's runs start. The
tool that counts here is the outermost one of a `ToolNode`'s call in the same task, since a retry of
that is a repeat. `tools.enclosing` gives the nearest one, across subgraphs, and for one pass only.
"""

from contextvars import ContextVar
from typing import Any, NamedTuple
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableConfig
from langchain_core.tracers.context import register_configure_hook

from runwire.engine.internals.callbacks import current_run_id, tool_node_call_id
from runwire.engine.internals.namespaces import task_namespace_in


class Scope(NamedTuple):
    task: str | None = None
    """Its namespace."""
    state: object = None
    """The object that the node was given."""
    tool_run: UUID | None = None
    """The run that serves a `ToolNode`'s call. Middleware that retries the tool starts another."""
    tool_call_id: str | None = None
    """The model's call that is being served, by a `ToolNode` or by the node's own code."""


class Scopes(BaseCallbackHandler):
    run_inline = ignore_llm = ignore_chat_model = True

    def __init__(self) -> None:
        self._by_run: dict[UUID | None, Scope] = {}

    def listen(self) -> None:
        """Hear of every run that the current task starts from now on."""
        _listener.set(self)

    def of(self, config: RunnableConfig) -> Scope:
        return self._by_run.get(current_run_id(config), Scope())

    def on_chain_start(self, serialized: Any, inputs: Any, *, run_id: UUID, **run: Any) -> None:
        outer = self._by_run.get(run.get("parent_run_id"), Scope())
        task = task_namespace_in(run.get("metadata") or {})
        # The first run of a task is its node's, whose input is the state.
        self._by_run[run_id] = outer if task == outer.task else Scope(task, inputs)

    def on_tool_start(self, *_: Any, run_id: UUID, **run: Any) -> None:
        scope = self._by_run.get(run.get("parent_run_id"), Scope())
        if call_id := run.get("tool_call_id"):
            scope = scope._replace(tool_call_id=call_id)
            if call_id == tool_node_call_id(run.get("metadata") or {}):
                scope = scope._replace(tool_run=scope.tool_run or run_id)
        self._by_run[run_id] = scope

    def _forget(self, *_: Any, run_id: UUID, **__: Any) -> None:
        self._by_run.pop(run_id, None)

    on_chain_end = on_chain_error = on_tool_end = on_tool_error = _forget


_listener: ContextVar[Scopes | None] = ContextVar("runwire_effect_scopes", default=None)
register_configure_hook(_listener, inheritable=True)
