"""Static breakpoints: `interrupt_before` and `interrupt_after`.

LangGraph reports one with no question and no id, and passes it when it is next called. So what to
ask, and whether a lost worker had reached one, is worked out from the graph's checkpoints.
"""

from collections.abc import Collection

from langgraph.constants import START

from runwire.engine.checkpoints.format import STORED_BY_RUN
from runwire.engine.execution.execution import Execution
from runwire.engine.execution.result import PassResult
from runwire.engine.graphs import Graph, subgraph_at, walk, with_subgraphs
from runwire.engine.internals import structure
from runwire.engine.internals.checkpoints import ends_step
from runwire.engine.internals.namespaces import node_path
from runwire.engine.interrupts.builder import InterruptBuilder, NewInterrupt
from runwire.engine.record.phase import Phase


async def ask_to_pass(execution: Execution) -> PassResult:
    """Pause at the breakpoint at which the graph stands."""
    namespace, snapshot = (await execution.standing.snapshots())[-1]
    if not snapshot.next:  # The graph is at its end, or its next node is gone.
        return PassResult("boundary")
    builder = execution.interrupt_builder()
    inner = await interrupts_in_subgraphs(execution, builder)
    return PassResult("paused", inner or [builder.for_breakpoint(namespace, snapshot.next)])


async def interrupts_in_subgraphs(
    execution: Execution, builder: InterruptBuilder
) -> list[NewInterrupt]:
    """Ask about each subgraph that stands at a breakpoint, as a resume passes them all."""
    root = execution.graph
    if not any(structure.has_breakpoints(graph) for _, graph in root.get_subgraphs(recurse=True)):
        return []
    found = []
    for namespace, snapshot in (await execution.standing.snapshots())[1:]:
        is_innermost = len(list(walk(snapshot))) == 1
        graph = subgraph_at(root, node_path(namespace))
        if structure.has_breakpoints(graph) and is_innermost and not snapshot.interrupts:
            found.append(builder.for_breakpoint(namespace, snapshot.next))
    return found


async def was_reached(execution: Execution) -> bool:
    """Tell whether an earlier attempt reached a breakpoint, which a new pass would run past."""
    if execution.log.record.life.phase is Phase.AT_BREAKPOINT:
        return True
    root = execution.graph
    if not any(map(structure.has_breakpoints_before, with_subgraphs(root))):
        return False
    for namespace, snapshot in await execution.standing.snapshots():
        graph = subgraph_at(root, node_path(namespace))
        # A checkpoint of an earlier run is the one that this run was resumed from.
        is_this_runs = (snapshot.metadata or {}).get(STORED_BY_RUN) == execution.lease.run_id
        if graph and is_this_runs and structure.pauses_before(graph, snapshot.next):
            return True
    return False


async def stands_at_own(execution: Execution) -> bool:
    """Tell whether the root graph stands at a breakpoint that it was compiled with."""
    graph, standing = execution.rules.graph, execution.standing
    level = await standing.level() if structure.has_breakpoints(graph) else None
    if level is None or level.saved is None:
        return False
    due = await standing.nodes_due_at(level.saved.checkpoint["id"])
    if not due or START in due or structure.pauses_before(graph, due):
        return bool(due) and START not in due
    while level.saved and level.parent_id and not ends_step(level.saved.metadata):
        level = await standing.level("", level.parent_id)
    finished = await standing.nodes_due_at(level.parent_id) if level.parent_id else []
    return structure.pauses_after(graph, finished)


def stops_after(root: Graph, namespace: str, finished_nodes: Collection[str]) -> bool:
    graph = subgraph_at(root, node_path(namespace))
    return graph is not None and structure.pauses_after(graph, finished_nodes)
