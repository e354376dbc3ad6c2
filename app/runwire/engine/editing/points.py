"""How a graph stood at one of its checkpoints, read with no run."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field

from langchain_core.messages import BaseMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langgraph.constants import START

from runwire.engine.checkpoints.format import unpack
from runwire.engine.checkpoints.reader import CheckpointReader
from runwire.engine.context.state import StateRules
from runwire.engine.editing.calls import open_calls
from runwire.engine.internals.checkpoints import ends_step
from runwire.engine.messages.convert import messages_in
from runwire.engine.record.position import Position
from runwire.engine.serde import serde_of
from runwire.store.checkpoints import Saved
from runwire.store.database import Queries


@dataclass(frozen=True)
class Point:
    next_nodes: list[str] = field(default_factory=list)
    """Those that it had left to run, other than `START`."""
    history: list[BaseMessage] = field(default_factory=list)
    has_next: bool = False
    """It had any node left, `START` too."""

    @property
    def open_calls(self) -> set[str | None]:
        return set(open_calls(self.history))

    @property
    def answered_calls(self) -> set[str]:
        return {one.tool_call_id for one in self.history if isinstance(one, ToolMessage)}


async def read_point(
    db: Queries, thread_id: str, rules: StateRules, checkpoint_id: str | None
) -> Point:
    if checkpoint_id is None:
        return Point()
    graph = copy.copy(rules.graph)
    graph.checkpointer = CheckpointReader(db, thread_id, Position(checkpoint_id), serde_of(graph))
    where = {"thread_id": thread_id, "checkpoint_id": checkpoint_id}
    snapshot = await graph.aget_state(RunnableConfig(configurable=where))
    values = snapshot.values if isinstance(snapshot.values, Mapping) else {}
    nodes = [task.name for task in snapshot.tasks if task.name != START]
    history = list(messages_in(values.get(rules.conversation.key)))
    return Point(nodes, history, has_next=bool(snapshot.tasks))


def takes_input(saved: Saved) -> bool:
    """Tell whether a checkpoint has an input that the graph has yet to take in."""
    return START in unpack(saved).values


def follows_step(saved: Saved) -> bool:
    return ends_step(unpack(saved).metadata)
