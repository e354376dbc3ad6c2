"""Whether a turn's last model call can be made again with nothing else being repeated.

Invariant: `WaysBack.last_reply` is set only while the newest step is one node that has called a
model and run no tool, and nothing has followed it but the guards that check its reply.
"""

from runwire.engine.agent import Agent
from runwire.engine.graphs import Graph, subgraph_at
from runwire.engine.internals.namespaces import node_path
from runwire.engine.internals.structure import is_functional
from runwire.engine.record.format import dump_drafts
from runwire.engine.record.log import Log
from runwire.engine.record.ways_back import ReplyPoint
from runwire.engine.translation.tasks import Task


class LastReply:
    def __init__(self, agent: Agent, graph: Graph, log: Log) -> None:
        self._agent, self._graph, self._log = agent, graph, log
        self._sole_steps: dict[str, str | None] = {}
        """By namespace, the checkpoint that the graph's step began at, if it has just one task."""
        self._task: Task | None = None
        self._point: ReplyPoint | None = None

    def step_began(self, namespace: str, checkpoint_id: str, tasks: int) -> None:
        if not namespace:
            self._sole_steps = {}
        self._sole_steps[namespace] = checkpoint_id if tasks == 1 else None

    def task_started(self, task: Task) -> None:
        if not self._agent.may_follow_reply(task.name):
            self.forget()
            self._task, self._point = task, self._point_before(task)

    def model_started(self, task: Task) -> None:
        if task is self._task:
            self._log.record.ways_back.set_last_reply(self._point)

    def forget(self) -> None:
        """Something has run that must not run again."""
        self._task = None
        self._log.record.ways_back.forget_last_reply()

    def _point_before(self, task: Task) -> ReplyPoint | None:
        """Give the checkpoints to go back to, if the task and each around it is a whole step."""
        lineage = [task]
        while lineage[0].parent:
            lineage.insert(0, lineage[0].parent)
        checkpoints = [self._sole_steps.get(one.namespace) or "" for one in lineage]
        # An entrypoint is one step, and code that calls a subgraph would run again with it.
        is_direct = subgraph_at(self._graph, node_path(task.namespace), direct=True) is not None
        if not all(checkpoints) or not is_direct or is_functional(self._graph):
            return None
        shown = self._log.view.messages
        return {
            "checkpoint": checkpoints[0],
            "subgraphs": [
                {"task": outer.id, "namespace": inner.namespace, "checkpoint": checkpoint}
                for outer, inner, checkpoint in zip(
                    lineage, lineage[1:], checkpoints[1:], strict=False
                )
            ],
            "drafts": dump_drafts(self._log.record.drafts.by_id),
            "after": shown[-1]["id"] if shown else None,
        }
