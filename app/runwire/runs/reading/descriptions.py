"""Describing an agent's graph to the node's user."""

import asyncio
from functools import partial

from runwire.engine.showing.description import Description
from runwire.errors import no_such
from runwire.runs.control.contexts import may_set
from runwire.runs.services.node import Node
from runwire.runs.services.permits import authorize_agent
from runwire_protocol.values import Json


async def drawing(node: Node, agent_name: str, context: Json, xray: bool | int) -> Json:
    """Give its `nodes` and `edges`. A factory is called with `context`."""
    return await (await _description(node, agent_name, context)).drawing(xray)


async def schemas(node: Node, agent_name: str, context: Json) -> Json:
    """Pydantic takes long enough over them to hold up streams, so they are made in a thread."""
    return await asyncio.to_thread((await _description(node, agent_name, context)).schemas)


async def subgraphs(
    node: Node, agent_name: str, context: Json, namespace: str | None, recurse: bool
) -> Json:
    description = await _description(node, agent_name, context)
    return await asyncio.to_thread(description.subgraphs, namespace, recurse)


async def _description(node: Node, agent_name: str, context: Json) -> Description:
    if (agent := node.agents.get(agent_name)) is None:
        raise no_such("agent")
    await authorize_agent(node, agent_name)
    node.pace.charge(node.user_id or "", node.settings)
    # A factory's newest graph may be another caller's.
    may_differ = bool(agent.factory and agent.factory.takes_arguments)
    rules = await node.load_rules(agent_name, context, anew=may_differ)
    is_full = agent.shows_full_state(node.user)
    return Description(agent_name, rules, is_full, partial(may_set, node, agent_name))
