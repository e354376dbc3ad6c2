"""What may be run to make an agent's suggestions.

Invariant: none of the user's code is run unless `suggest_with` names it. Nor is any skipped that
stands before the model, since it may be a guardrail that keeps text from the provider. So a
`create_agent` graph suggests by itself only if nothing but `CopilotKitMiddleware` stands there.
"""

from typing import Any

from langchain_core.messages import SystemMessage
from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.graph import START, MessagesState, StateGraph

from runwire.engine.conventions import copilotkit
from runwire.engine.graphs import Graph
from runwire.engine.internals import middleware, structure
from runwire.errors import RunwireError, SetupError
from runwire_protocol.frontend import Frontend

TOOL = copilotkit.SUGGEST_TOOL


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
    if name is None:
        return _graph_of_model_step(served)
    nodes = structure.added_nodes(served)
    if name not in nodes:
        raise SetupError(f"`suggest_with` names {name!r}, which is not a node of the graph.")
    return structure.with_only_node(served, name, "suggest", nodes[name])


def _graph_of_model_step(served: Graph) -> Graph:
    if not middleware.is_from_create_agent(served):
        raise NoSuggester("its nodes may have side effects")
    for hook in middleware.hooks_before_model(served):
        _refuse_unless_copilotkits(hook)
    model_step = structure.added_nodes(served)[middleware.MODEL_NODE]

    async def guarded(state: Any, config: RunnableConfig) -> None:
        # Middleware that wraps the model call is no node, so it is found only as it starts.
        with middleware.checking_model_wrappers(_refuse_unless_copilotkits):
            await model_step.ainvoke(state, config)

    return structure.with_only_node(served, middleware.MODEL_NODE, "suggest", guarded)


def _refuse_unless_copilotkits(hook: middleware.Hook) -> None:
    if hook.middleware != copilotkit.MIDDLEWARE:
        raise NoSuggester(f"{hook.name} runs before its model")
