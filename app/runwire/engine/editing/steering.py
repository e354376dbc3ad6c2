"""Putting a user's message into the history of a graph that is in the middle of a turn."""

from langchain_core.messages import AIMessage

from runwire.engine.checkpoints.levels import Level
from runwire.engine.editing.calls import open_calls
from runwire.engine.editing.lookahead import calls_model
from runwire.engine.editing.standing import StandingGraph
from runwire.engine.internals import sends
from runwire.engine.messages import convert
from runwire.engine.record.drafts import Draft
from runwire_protocol import events
from runwire_protocol.messages import Message, showable


async def level_to_steer(graph: StandingGraph) -> Level | None:
    """Give the level whose next model call would see a user message added now, if any."""
    levels = await graph.levels()
    innermost = levels[-1]
    if not all(innermost.namespace.startswith(level.namespace) for level in levels):
        return None  # Subgraphs run side by side, and only one of them would see it.
    history = innermost.values.get(graph.messages_key(innermost))
    if not history or not isinstance(history, list) or open_calls(history):
        return None
    # After an answer, a node that calls no model would take the message for that answer.
    if isinstance(history[-1], AIMessage) and not await _calls_model_next(graph, innermost):
        return None
    return innermost


async def _calls_model_next(graph: StandingGraph, level: Level) -> bool:
    if level.graph is None or sends.waiting_in(level.values):
        return False  # A `Send` has its input already.
    nodes = dict(await graph.snapshots())[level.namespace].next
    return bool(nodes) and all(calls_model(level.graph, node) for node in nodes)


def steer(graph: StandingGraph, level: Level, message: Message) -> None:
    """For a message with attachments, the caller must have loaded the whole transcript."""
    log, record = graph.log, graph.log.record
    record.mark_rewind_point(message["id"])
    record.turn.add_steer(message["id"])
    record.ways_back.set_last_reply(None)
    key = graph.messages_key(level)
    level.assign({key: [*level.values[key], convert.to_graph(message)]})
    is_in_subgraph = bool(level.namespace)
    record.drafts.add(message["id"], Draft.of_no_task(carry=is_in_subgraph))
    shown = showable(message)
    if isinstance(shown["content"], str):
        for event in events.stream_message(shown):
            log.emit(event)
    else:  # Only a snapshot can carry attachments.
        log.emit(events.messages_snapshot([*log.view.messages, shown]))
