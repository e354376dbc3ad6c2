"""A client's writes to the state, through its reducers: `update_state`, and a `Command`.

Invariant: they are tried apart from the thread, and only their result is stored. LangGraph stores a
write first, so one that a reducer refuses would break the thread, and a takeover would repeat it.
"""

import contextlib
import copy
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import Checkpoint, CheckpointTuple
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.constants import END, START
from langgraph.errors import InvalidUpdateError
from langgraph.types import Command, Send, StateUpdate

from runwire.engine.checkpoints.format import is_repair
from runwire.engine.checkpoints.levels import Level
from runwire.engine.context.state import StateRules
from runwire.engine.context.writes import WriteRules
from runwire.engine.editing.calls import open_calls
from runwire.engine.editing.standing import StandingGraph
from runwire.engine.graphs import Graph
from runwire.engine.internals import sends, updates
from runwire.engine.internals.checkpoints import empty_checkpoint, restore_channels
from runwire.engine.isolation.exits import exits_as_failures
from runwire.engine.messages.convert import messages_in
from runwire.errors import Refusal
from runwire_protocol.directions import NodeUpdate, SendTo


@dataclass(frozen=True)
class Tried:
    """A change that is known to work, and is yet to be made."""

    store: Callable[[], None]
    values: Mapping[str, Any]
    """The root graph's values that it sets."""
    before: Sequence[BaseMessage] = ()
    """The conversation without it."""
    after: Sequence[BaseMessage] = ()
    is_midway: bool = False
    """The graph will go on from it with a node that is not its first."""
    is_rerouted: bool = False
    """Nodes were due, and now others are, or none."""


def try_writes(
    rules: StateRules,
    levels: Sequence[Level],
    writes: Sequence[tuple[str, Any]],
    goto: Sequence[str | SendTo] = (),
) -> Tried:
    """Plan to write in place, so that the step's tasks, results and questions stay as they are.

    The first level gets all, and each further one the keys that it shares.
    """
    first = levels[0]
    assert first.graph is not None
    typed = WriteRules(rules, first.graph).for_graph(writes)
    targets = [one if isinstance(one, str) else Send(one["node"], one["input"]) for one in goto]
    with _refusing():
        changes = [_written(first, [*typed, *_writes_to_go_to(first, targets)])]
        changes += [_written(one, _shared_with(one, typed)) for one in levels[1:]]
    for level, own in zip(levels, changes, strict=True):
        own.update(_sends_of_changed_calls(level, own, _key_of(rules, level)))
        _check(rules, level, own)

    def store() -> None:
        if goto and first.saved:
            updates.look_at_every_trigger(first.saved.checkpoint)
        for level, own in zip(levels, changes, strict=True):
            level.assign(own)

    innermost, key = levels[-1], _key_of(rules, levels[-1])
    before = list(messages_in(innermost.values.get(key))) if key in changes[-1] else []
    after = list(messages_in(changes[-1].get(key)))
    return Tried(store, {} if first.namespace else changes[0], before, after, is_midway=True)


def _writes_to_go_to(level: Level, targets: list[str | Send]) -> list[tuple[str, Any]]:
    """LangGraph takes a thread's first command for an input, so the graph starts as usual too."""
    if level.saved is None:
        return [(START, Command(update={}, goto=targets))]
    return list(updates.writes_to_go_to(targets))


def _shared_with(level: Level, writes: list[tuple[str, Any]]) -> list[tuple[str, Any]]:
    return [(key, value) for key, value in writes if key in level.values]


def _written(level: Level, writes: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    by_key = defaultdict(list)
    for key, value in writes:
        by_key[key].append(copy.deepcopy(value))
    return {key: level.value_after(key, values) for key, values in by_key.items()}


def _sends_of_changed_calls(level: Level, changes: Mapping[str, Any], key: str) -> dict[str, Any]:
    """A task that is to make a call has its own copy of the arguments."""
    waiting = sends.waiting_in(level.values)
    if not waiting or key not in changes or sends.CHANNEL in changes:
        return {}
    old = open_calls(list(messages_in(level.values.get(key))))
    for call_id, caller in open_calls(list(messages_in(changes[key]))).items():
        for call in caller.tool_calls:
            if call_id and call["id"] == call_id in old and call not in old[call_id].tool_calls:
                waiting = [sends.with_arguments(one, call_id, call["args"]) for one in waiting]
    return {sends.CHANNEL: waiting}


async def with_node_named(
    graph: StandingGraph, level: Level, supersteps: Sequence[Sequence[NodeUpdate]]
) -> Sequence[Sequence[NodeUpdate]]:
    """An update is made as the node that ran last. A repair has forgotten which that was."""
    (first, *others), *later = supersteps
    if first["as_node"] or others:
        return supersteps
    earlier = level
    while earlier.saved and earlier.parent_id and is_repair(earlier.saved.metadata):
        earlier = await graph.level(level.namespace, earlier.parent_id)
    if earlier is level or earlier.saved is None or earlier.graph is None:
        return supersteps
    if (name := updates.last_node(earlier.graph, earlier.saved.checkpoint)) is None:
        raise Refusal(400, "invalid_update", "Ambiguous update, specify as_node")
    return [[NodeUpdate(values=first["values"], as_node=name)], *later]


class _Scratch(InMemorySaver):
    def get_next_version(self, current: Any, channel: None) -> Any:
        """Versions are compared with those that the thread has stored."""
        return (current or 0) + 1


async def try_update(
    rules: StateRules,
    level: Level,
    supersteps: Sequence[Sequence[NodeUpdate]],
    config: RunnableConfig,
    may_route: bool,
) -> Tried:
    """Plan to follow a checkpoint with those that LangGraph's own `bulk_update_state` makes.

    That follows the last node's edges anew. Unless it `may_route`, a turn that is over stays over.
    """
    assert level.graph is not None
    graph, write_rules = copy.copy(level.graph), WriteRules(rules, level.graph)
    graph.checkpointer = scratch = _Scratch(serde=level.saver.serde)
    steps = [
        [StateUpdate(write_rules.update_for_graph(one["values"]), one["as_node"]) for one in step]
        for step in supersteps
    ]
    config = {**config, "configurable": {**config["configurable"], "checkpoint_ns": ""}}
    old = level.whole_checkpoint() if level.saved else empty_checkpoint()
    if level.saved:
        _seed(scratch, config, level.saved, old)
    with _refusing():
        were_due = await _nodes_due(graph, config)
        await graph.abulk_update_state(config, steps)
        due = await _nodes_due(graph, config)
        as_node = steps[-1][0].as_node or updates.last_node(graph, old)
        if due and not were_due and as_node != START and not may_route:
            await graph.aupdate_state(config, None, as_node=END)
            due = set()
    made = []
    for saved in reversed([*scratch.list(config)]):
        if saved.checkpoint["id"] != old["id"]:
            channels = await restore_channels(graph, saved.checkpoint, scratch, saved.config)
            values = {key: one.get() for key, one in channels.items() if one.is_available()}
            made.append(replace(level, saved=saved, channels=channels, values=values))
    changed = {key for step in steps for one in step for key in _keys_in(one.values)}
    _check(rules, made[-1], {key: made[-1].values[key] for key in changed & made[-1].values.keys()})
    undeclared = {k: v for k, v in old["channel_values"].items() if k not in graph.channels}

    def store() -> None:
        for each in made:
            each.store_whole(undeclared)

    key = _key_of(rules, level)
    return Tried(
        store,
        {} if level.namespace else made[-1].values,
        list(messages_in(level.values.get(key))),
        list(messages_in(made[-1].values.get(key))),
        is_midway=bool(due) and as_node != START,
        is_rerouted=bool(were_due) and due != were_due,
    )


async def _nodes_due(graph: Graph, config: RunnableConfig) -> set[str]:
    return set((await graph.aget_state(config)).next) - {START}


def _seed(
    scratch: _Scratch, config: RunnableConfig, saved: CheckpointTuple, whole: Checkpoint
) -> None:
    parent = saved.parent_config["configurable"]["checkpoint_id"] if saved.parent_config else None
    where: RunnableConfig = {"configurable": {**config["configurable"], "checkpoint_id": parent}}
    metadata: Any = updates.without_delta_counters(saved.metadata)
    scratch.put(where, whole, metadata, whole["channel_versions"])


def _keys_in(values: Any) -> list[str]:
    return list(values) if isinstance(values, dict) else []


def _key_of(rules: StateRules, level: Level) -> str:
    return rules.conversation.key_among(level.channels)


def _check(rules: StateRules, level: Level, changes: Mapping[str, Any]) -> None:
    if not level.namespace:
        rules.check(level.values | dict(changes), set(changes))
    with _refusing():
        level.check_storable(changes)


@contextlib.contextmanager
def _refusing() -> Iterator[None]:
    """Reducers and edges are the graph's own code, whose errors may quote a hidden value."""
    try:
        with exits_as_failures():
            yield
    except Refusal:
        raise
    except InvalidUpdateError as error:
        raise Refusal(400, "invalid_update", str(error).partition("\n")[0][:200]) from None
    except Exception as error:
        message = f"A reducer or an edge of the graph refuses the update ({type(error).__name__})."
        raise Refusal(400, "invalid_update", message) from error
