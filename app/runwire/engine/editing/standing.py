"""A graph between two passes, as its checkpoints show it."""

import copy
from collections.abc import Collection, Mapping
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.pregel import Pregel
from langgraph.types import StateSnapshot

from runwire.engine.checkpoints.levels import Level, load_level
from runwire.engine.checkpoints.live import LiveValues
from runwire.engine.checkpoints.saver import RunSaver
from runwire.engine.context.state import StateRules
from runwire.engine.graphs import Graph, subgraph_at, walk
from runwire.engine.internals.namespaces import node_path
from runwire.engine.record.log import Log
from runwire.engine.translation.saved_state import SavedState
from runwire.engine.translation.transcript import Transcript


class StandingGraph:
    def __init__(
        self, graph: Graph, saver: RunSaver, rules: StateRules, log: Log, transcript: Transcript
    ) -> None:
        self._graph = copy.copy(graph)
        self._graph.checkpointer = self._saver = saver
        self.rules, self.log, self.transcript = rules, log, transcript
        self.saved_state = SavedState(rules, log.view)
        self.live = LiveValues()
        """What the last pass held, if it came to rest between steps and the next has not begun."""

    async def level(self, namespace: str = "", checkpoint_id: str | None = None) -> Level:
        """Load the root graph's checkpoint or a subgraph's: the newest, unless one is named."""
        graph = subgraph_at(self._graph, node_path(namespace))
        return await load_level(self._saver, self.live, graph, namespace, checkpoint_id)

    def lasting_graphs(self) -> list[tuple[str, Graph]]:
        """Give the root and each subgraph that keeps its state between calls, by namespace."""
        inner = self._graph.get_subgraphs(recurse=True)
        lasting = [
            (name, one)
            for name, one in inner
            if isinstance(one, Pregel) and one.checkpointer is True
        ]
        return [("", self._graph), *lasting]

    async def levels(self) -> list[Level]:
        """Give the root, then each unfinished subgraph that is a node itself and shares state."""
        levels = [await self.level()]
        if any(subgraph_at(self._graph, [name], direct=True) for name in self._graph.nodes):
            for namespace, _ in (await self.snapshots())[1:]:
                if graph := subgraph_at(self._graph, node_path(namespace), direct=True):
                    levels.append(await load_level(self._saver, self.live, graph, namespace))
        return levels

    async def snapshots(self) -> list[tuple[str, StateSnapshot]]:
        """Give what the root graph and its unfinished subgraphs would run next."""
        config: RunnableConfig = {"configurable": {"thread_id": self._saver.thread_id}}
        return list(walk(await self._graph.aget_state(config, subgraphs=True)))

    async def nodes_due_at(self, checkpoint_id: str) -> list[str]:
        """Give the nodes of the root graph's step that began at a checkpoint."""
        where = {"thread_id": self._saver.thread_id, "checkpoint_id": checkpoint_id}
        return [task.name for task in (await self._graph.aget_state({"configurable": where})).tasks]

    async def is_between_steps(self) -> bool:
        """Tell whether an earlier attempt left the graph as a drain would have."""
        levels = await self.levels()
        # A subgraph with nothing left to run is no level, but has yet to return its own state.
        is_innermost = levels[-1].namespace == self.log.record.position.boundary_namespace
        # A finished task's result that is yet to be applied would land on top of a change.
        return is_innermost and not any(level.has_task_results() for level in levels)

    def messages_key(self, level: Level) -> str:
        return self.rules.conversation.key_among(level.channels or level.values)

    def show_state(self, values: Mapping[str, Any]) -> None:
        self.transcript.show_state(self.saved_state.after(values, written=values))

    def show_written(self, root: Level, keys: Collection[str]) -> None:
        """Show keys that were assigned. What this step's finished tasks wrote stays shown."""
        stored = self.saved_state.after(root.values, keys)
        changes = {key: value for key, value in stored.items() if key in keys}
        ahead = self.rules.shown(root.values_after_writes(keys))
        self.transcript.show_state(self.log.view.state | changes | ahead)
