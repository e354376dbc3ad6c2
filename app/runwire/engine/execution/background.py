"""Telling a graph's own work from what a node has started and left running, such as a title.

Invariant: once a node has ended, nothing that it started is shown, stored or halted. A node that is
halted or cancelled has not ended, so the thread that it leaves behind is still the graph's own.
"""

from runwire.engine.execution.awaited import is_awaited
from runwire.engine.internals.namespaces import last_task_id


class Background:
    """That of one pass. It is called from the graph's own threads."""

    def __init__(self) -> None:
        self._ended: set[str] = set()
        self._graphs: dict[str, str] = {}
        """By task id, the namespace of the graph that runs the task."""
        self._unawaited: set[str] = set()
        """The tasks of graphs that a node has started, and was not waiting for."""

    def task_planned(self, task_id: str, graph_namespace: str) -> None:
        self._graphs[task_id] = graph_namespace
        if graph_namespace and self.may_be_left(last_task_id(graph_namespace)):
            self._unawaited.add(task_id)

    def may_be_left(self, task_id: str) -> bool:
        """Tell whether nothing waits for the calling code, though its node may be running still."""
        return task_id in self._unawaited or not is_awaited()

    def task_started(self, task_id: str) -> None:
        self._ended.discard(task_id)  # It is being tried again.

    def task_ended(self, task_id: str) -> None:
        self._ended.add(task_id)

    def has_task(self, task_id: str) -> bool:
        """Tell whether code that runs in this task's name is in the background."""
        return task_id in self._ended or self.has_graph_of(task_id)

    def has_graph_of(self, task_id: str) -> bool:
        return self.has_graph(self._graphs.get(task_id, ""))

    def has_graph(self, namespace: str) -> bool:
        return bool(namespace) and self.has_task(last_task_id(namespace))
