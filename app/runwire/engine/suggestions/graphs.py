"""What may be run to make an agent's suggestions.

Invariant: none of the user's code is run unless `suggest_with` names it. Nor is any skipped that
stands before the model, since it may be a guardrail that keeps text from the provider. So a
`create_agent` graph suggests by itself only if nothing but `CopilotKitMiddleware` stands there.
"""

from types import SimpleNamespace
from typing import Any, Self

from langchain_core.messages import SystemMessage
from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.graph import START, MessagesState, StateGraph
from langsmith import RunTree, tracing_context

from runwire.engine.graphs import Graph
from runwire.errors import RunwireError, SetupError
from runwire_protocol.frontend import Frontend
from runwire_protocol.values import Json

TOOL = "copilotkitSuggest"
_COPILOTKIT = "CopilotKitMiddleware"
_NO_CLIENT = SimpleNamespace(otel_exporter=None)
"""A span with no client makes a real one, which may call LangSmith's servers."""


class NoSuggester(RunwireError):
    """Suggestions would take code that may have side effects. The text says which."""


def graph_of_model(model: Runnable[Any, Any], frontend: Frontend) -> Graph:
    """Give a graph that has the model call CopilotKit's tool, and offers it no other."""
    tools = [tool for tool in frontend.get("tools", ()) if tool["name"] == TOOL]
    if tools and hasattr(model, "bind_tools"):
        offered = [{"type": "function", "function": tool} for tool in tools]
        model = model.bind_tools(offered, tool_choice=TOOL)
    context = [
        f"{entry['description']}:\n{entry['value']}" for entry in frontend.get("context", ())
    ]
    preface = [SystemMessage("\n\n".join(context))] if context else []

    async def suggest(state: MessagesState) -> None:
        await model.ainvoke([*preface, *state["messages"]])

    return StateGraph(MessagesState).add_node(suggest).add_edge(START, "suggest").compile()


def graph_of_node(served: Graph, name: str | None) -> Graph:
    """Give a graph of only the named node, or else of a `create_agent` graph's model step."""
    builder: Any = getattr(served, "builder", None)
    nodes = builder.nodes if builder else {}
    if name is None:
        _check_model_comes_first(served, nodes)
    elif name not in nodes:
        raise SetupError(f"`suggest_with` names {name!r}, which is not a node of the graph.")
    node = nodes[name or "model"]

    async def guarded(state: Any, config: RunnableConfig) -> None:
        # LangSmith holds the span only weakly.
        gate = _MiddlewareGate(name="suggestions", ls_client=_NO_CLIENT)
        with tracing_context(parent=gate, enabled=False):
            await node.runnable.ainvoke(state, config)

    alone = StateGraph(
        builder.state_schema, builder.context_schema, input_schema=builder.input_schema
    )
    alone.add_node("suggest", node.runnable if name else guarded, input_schema=node.input_schema)
    return alone.add_edge(START, "suggest").compile().with_config(served.config)


def _check_model_comes_first(served: Graph, nodes: Json) -> None:
    if (served.config or {}).get("metadata", {}).get("ls_integration") != "langchain_create_agent":
        raise NoSuggester("its nodes may have side effects")
    for name, node in nodes.items():
        if name.endswith((".before_agent", ".before_model")):
            # A subclass inherits the middleware's name, so the class itself is what counts.
            hook = node.runnable.afunc or node.runnable.func
            if type(getattr(hook, "__self__", None)).__name__ != _COPILOTKIT:
                raise NoSuggester(f"{name} runs before its model")


class _MiddlewareGate(RunTree):
    """A parent span that stops `wrap_model_call` middleware before its first line.

    Such middleware is no node of the graph. It shows only in the span that LangChain opens for it.
    """

    def create_child(self, name: str, *_: Any, **__: Any) -> Self:
        if name.endswith("wrap_model_call") and not name.startswith(f"{_COPILOTKIT}."):
            raise NoSuggester(f"{name} runs before its model")
        return self
