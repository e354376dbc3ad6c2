"""The `RunnableConfig` that a client gives one run, and what of it reaches the graph.

A graph that calls another through `RemoteGraph` sends all of its own config. That tells of the
caller's thread and task, which must not be taken for this run's.
"""

from dataclasses import replace

from runwire.engine.context.config import is_reserved
from runwire.engine.context.schema import USER_FIELDS, ContextSchema
from runwire.engine.conventions import deepagents
from runwire.engine.conventions.flags import is_flag
from runwire.engine.internals.callbacks import is_inside_node, is_langgraphs_label
from runwire.runs.control.contexts import may_set
from runwire.runs.services.lock import Change
from runwire.runs.services.node import Node
from runwire.store import threads
from runwire_protocol.frames import is_id
from runwire_protocol.values import Json, encode


def checked(node: Node, agent_name: str, config: Json) -> Json:
    """Give its `tags`, `metadata` and `recursion_limit`, as the graph is to get them.

    A graph may trust its metadata. So a signed-in client sets only the keys that it may set in the
    context too.
    """
    node.settings.check("max_metadata_bytes", len(encode(config)))
    metadata = _passed(node, agent_name, config.get("metadata", {}))
    tags = [tag for tag in config.get("tags", ()) if not is_langgraphs_label(tag)]
    kept = config | {"metadata": metadata, "tags": tags}
    return {key: value for key, value in kept.items() if value}


def _passed(node: Node, agent_name: str, metadata: Json) -> Json:
    return {
        key: value
        for key, value in metadata.items()
        if not (is_reserved(key) or is_langgraphs_label(key) or is_flag(key))
        and (node.user is None or may_set(node, agent_name, key))
    }


async def with_thread_metadata(change: Change, config: Json) -> Json:
    """Put the thread's metadata under the run's. A client may have written it, whoever asks now."""
    given = change.thread.metadata
    passed = _passed(replace(change.node, is_inside=False), change.thread.agent, given)
    if change.node.user and await _is_callers(change, given.get(deepagents.PARENT_THREAD)):
        passed |= {key: given[key] for key in deepagents.THREAD_KEYS if key in given}
    return config | {"metadata": passed | config.get("metadata", {})} if passed else config


async def _is_callers(change: Change, thread_id: object) -> bool:
    """A subagent may use what belongs to its parent's thread, such as a sandbox."""
    if not isinstance(thread_id, str) or not is_id(thread_id):
        return False
    thread = await threads.find(change.db, thread_id)
    return thread is not None and thread.owner == change.node.user_id


async def own_entries(node: Node, agent_name: str, configurable: Json, metadata: Json) -> Json:
    """Give the entries of `configurable` that are meant for this graph.

    Of a calling graph's entries, those are the ones that a client may set, or that this graph
    declares. One that is only declared is then refused, as it would be from anyone.
    """
    entries = {key: value for key, value in configurable.items() if not is_reserved(key)}
    if not may_set(node, agent_name, deepagents.PARENT_ENTRY):
        entries.pop(deepagents.PARENT_ENTRY, None)  # The thread's metadata says the same.
    if not entries or not is_inside_node(metadata):
        return entries
    rules = await node.load_rules(agent_name)
    schema = ContextSchema(node.agents[agent_name], rules.context_schema)
    declared = schema.hints.keys() - set(USER_FIELDS)
    return {k: v for k, v in entries.items() if k in declared or may_set(node, agent_name, k)}
