"""The `RunnableConfig` that a client gives one run, and what of it reaches the graph.

A graph that calls another through `RemoteGraph` sends all of its own config. That tells of the
caller's thread and task, which must not be taken for this run's.
"""

from runwire.engine.context.config import is_reserved
from runwire.engine.context.schema import USER_FIELDS, ContextSchema
from runwire.engine.conventions.flags import is_flag
from runwire.engine.internals.callbacks import is_inside_node, is_langgraphs_label
from runwire.runs.control.contexts import may_set
from runwire.runs.services.node import Node
from runwire_protocol.values import Json, encode


def checked(node: Node, agent_name: str, config: Json) -> Json:
    """Give its `tags`, `metadata` and `recursion_limit`, as the graph is to get them.

    A graph may trust its metadata. So a signed-in client sets only the keys that it may set in the
    context too.
    """
    node.settings.check("max_metadata_bytes", len(encode(config)))
    metadata = {
        key: value
        for key, value in config.get("metadata", {}).items()
        if not (is_reserved(key) or is_langgraphs_label(key) or is_flag(key))
        and (node.user is None or may_set(node, agent_name, key))
    }
    tags = [tag for tag in config.get("tags", ()) if not is_langgraphs_label(tag)]
    kept = config | {"metadata": metadata, "tags": tags}
    return {key: value for key, value in kept.items() if value}


async def own_entries(node: Node, agent_name: str, configurable: Json, metadata: Json) -> Json:
    """Give the entries of `configurable` that are meant for this graph.

    Of a calling graph's entries, those are the ones that a client may set, or that this graph
    declares. One that is only declared is then refused, as it would be from anyone.
    """
    entries = {key: value for key, value in configurable.items() if not is_reserved(key)}
    if not entries or not is_inside_node(metadata):
        return entries
    rules = await node.load_rules(agent_name)
    schema = ContextSchema(node.agents[agent_name], rules.context_schema)
    declared = schema.hints.keys() - set(USER_FIELDS)
    return {k: v for k, v in entries.items() if k in declared or may_set(node, agent_name, k)}
