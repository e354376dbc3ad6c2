"""Where a steer may enter: there, the graph takes it for what it is, a user's message.

What a node does with a message cannot be seen from outside. So an entrance is only the top of a
loop of tool calls, the place ahead of `create_agent`'s model, or a node that the `Agent` names.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langgraph.constants import START

from runwire.engine.checkpoints.levels import Level
from runwire.engine.conventions import copilotkit
from runwire.engine.editing.calls import open_calls
from runwire.engine.editing.standing import StandingGraph
from runwire.engine.graphs import Graph, subgraph_at
from runwire.engine.internals import middleware, sends
from runwire.engine.internals.namespaces import node_path
from runwire.engine.messages import convert


class Entrance(NamedTuple):
    level: Level
    is_guarded: bool
    """A guardrail may come next, and look only at the newest message. So one steer enters."""


async def find_entrance(graph: StandingGraph, named: Collection[str]) -> Entrance | None:
    """Give the entrance at which the graph stands, if any. `named` is `Agent.steer_before`."""
    level = await _innermost_level(graph)
    if level is None or level.graph is None or sends.waiting_in(level.values):
        return None  # A `Send` has its input already.
    if not graph.rules.conversation.reaches_root(node_path(level.namespace)):
        return None  # The steer would be lost with the subgraph's own messages.
    stored = level.values.get(graph.messages_key(level))
    history = list(convert.messages_in(stored)) if isinstance(stored, list) else []
    nodes = dict(await graph.snapshots())[level.namespace].next
    if not history or not nodes or open_calls(history):
        return None

    if middleware.is_from_create_agent(level.graph):
        entrance = _ahead_of_model(level, level.graph, nodes, named)
    elif all(node in named for node in nodes):
        is_unread = isinstance(history[-1], HumanMessage) and _is_unread(graph, level, history[-1])
        return None if is_unread else Entrance(level, is_guarded=True)
    elif _has_tool_results(history):
        loop = graph.log.record.routes.loop_closed_by(node_path(level.namespace), nodes)
        entrance = _at_top_of_loop(level, level.graph, nodes, loop)
    else:
        return None

    # A guardrail would miss the user's message if a steer followed it. Or, in the graph around
    # this one, a guardrail may just have passed that message, and would miss the steer.
    is_users_message_last = isinstance(history[-1], HumanMessage)
    if entrance and is_users_message_last and (entrance.is_guarded or level.namespace):
        return None
    return entrance


async def _innermost_level(graph: StandingGraph) -> Level | None:
    """If subgraphs run side by side there is none, since only one of them would see the steer."""
    levels = await graph.levels()
    is_alone = all(levels[-1].namespace.startswith(level.namespace) for level in levels)
    return levels[-1] if is_alone else None


def _ahead_of_model(
    level: Level, agent: Graph, nodes: Sequence[str], named: Collection[str]
) -> Entrance | None:
    """Any hook of the user's own may be a guardrail. Naming the model lets `before_agent` go."""
    own_hooks = [
        hook
        for hook in middleware.own_hooks_before_model(agent)
        if middleware.middleware_of(hook) != copilotkit.MIDDLEWARE
    ]
    if middleware.MODEL_NODE in named:
        own_hooks = [hook for hook in own_hooks if not middleware.is_before_agent(hook)]
    if any(map(middleware.is_before_agent, own_hooks)):
        first = middleware.first_node(agent)
    else:
        first = middleware.first_node_of_loop(agent)
    return Entrance(level, is_guarded=bool(own_hooks)) if list(nodes) == [first] else None


def _at_top_of_loop(
    level: Level, graph: Graph, nodes: Sequence[str], loop: Sequence[str]
) -> Entrance | None:
    """A node that the graph goes on to after its tools may take the last message for a result.

    One that it goes back to led to their calls: it is the model, or a guardrail ahead of it.
    """
    if not all(node in loop for node in nodes):
        return None
    is_model_and_tools = len(loop) <= 2 and subgraph_at(graph, [nodes[0]], direct=True) is None
    return Entrance(level, is_guarded=not is_model_and_tools)


def _is_unread(graph: StandingGraph, level: Level, message: BaseMessage) -> bool:
    """Tell whether it may be that no node has run since a user's message entered."""
    record = graph.log.record
    is_at_start = record.routes.loop_closed_by(node_path(level.namespace), [START]) == [START]
    return is_at_start or message.id == record.turn.newest_steer


def _has_tool_results(history: Sequence[BaseMessage]) -> bool:
    """Tell whether the newest reply called tools. None of its calls is open."""
    reply = next((m for m in reversed(history) if isinstance(m, AIMessage)), None)
    return reply is not None and bool(reply.tool_calls)
