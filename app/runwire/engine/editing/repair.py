"""Ending a turn where it stands, and leaving a history that any model accepts.

The history gets what the user has been shown and the graph had not stored, and every call in it
gets a result. The graph then has nothing left to run.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from runwire.engine.checkpoints.levels import Level
from runwire.engine.editing.calls import open_calls
from runwire.engine.editing.shrinking import shrink_history
from runwire.engine.editing.standing import StandingGraph
from runwire.engine.messages import attachments, convert
from runwire_protocol.messages import Message, this_turn, tool_result, unanswered


async def repair(
    graph: StandingGraph,
    reason: str,
    entering: Collection[Message] = (),
    left_open: Collection[str] = (),
    drops_attachments: bool = False,
    blocked: Collection[str] = (),
) -> None:
    """Give open calls `reason` as their result, and restart the root graph from its state.

    Args:
        entering: Messages that the graph is about to be given. They may hold some calls' results.
        left_open: Calls that a frontend is to answer.
        drops_attachments: Take the attachments that no model has read out of the history, since
            what has failed on them would fail in every later turn too.
        blocked: Text that a guardrail has refused, which goes for the same reason.
    """
    record, transcript = graph.log.record, graph.transcript
    await transcript.cut_short()
    await transcript.hide_text(blocked)
    entering_ids = {message["id"] for message in entering}
    turn_results = [m for m in this_turn(graph.log.view.messages) if m["role"] == "tool"]
    loaded = await transcript.with_files([*transcript.carried(but=entering_ids), *turn_results])
    root = await graph.level()

    goes_back = record.position.cut_at or record.position.is_revisited
    changes = {} if goes_back else root.values_after_writes()
    carried = [loaded.get(shown["id"], shown) for shown in transcript.carried(but=entering_ids)]
    results = transcript.answer_open_calls(reason, but=left_open)
    results = {key: loaded.get(result["id"], result) for key, result in results.items()}
    key = graph.messages_key(root)
    history = changes.get(key, root.values.get(key, []))
    if key in root.channels and isinstance(history, list):
        turn = this_turn(graph.log.view.messages)
        history = _cut_off(await _as_revised(graph, key) or history, record.position.cut_at)
        history = _with_carried(history, carried, record.turn.shown_ids)
        history = _rewritten(history, record.drafts.history_rewrites)
        if drops_attachments:
            history = attachments.without_unread(history)
        history = _without_blocked(history, turn, blocked)
        for message, call in unanswered(turn):
            history = _with_open_call(history, message, convert.graph_call_id(call["id"]))
        history = _before_open_calls(history, transcript.unshown.lacking(history))
        answered_later = [*left_open, *(message.get("toolCallId", "") for message in entering)]
        changes[key] = _with_results(history, results, answered_later, reason)
    root.restart(_within_limit(root, changes, key, graph.log.limits.settings.max_value_bytes))

    graph.show_state(root.values)
    record.drafts.forget_all(but=entering_ids)
    record.position.mark_repaired()
    record.questions.end_step()
    transcript.unshown.forget()


def _within_limit(root: Level, changes: dict[str, Any], key: str, limit: int) -> dict[str, Any]:
    """A value past the limit would fail every later turn. Any but the history stays as it was."""
    kept = {name: value for name, value in changes.items() if root.size_of(value) <= limit}
    if key not in kept and isinstance(changes.get(key), list):
        kept[key] = shrink_history(changes[key], root.size_of, room=limit // 2)
    return kept


def _id_of(message: Any) -> str | None:
    """A graph's `messages` may hold anything."""
    return getattr(message, "id", None)


async def _as_revised(graph: StandingGraph, key: str) -> list[Any] | None:
    """A rewind keeps a client's changes to earlier messages, as the transcript does."""
    position = graph.log.record.position
    if position.cut_from is None:
        return None
    history: list[Any] = (await graph.level("", position.cut_from)).values.get(key, [])
    return history if position.cut_at in map(_id_of, history) else None


def _cut_off(history: list[Any], first_dropped: str | None) -> list[Any]:
    ids = list(map(_id_of, history))
    if first_dropped is None or first_dropped not in ids:
        return history
    return history[: ids.index(first_dropped)]


def _with_carried(
    history: list[Any], carried: list[Message], shown_ids: Mapping[str, str]
) -> list[Any]:
    """Each gets the graph's own id for it, by which a subgraph with a memory knows it."""
    ids = list(map(_id_of, history))
    own_ids = {shown: own for own, shown in shown_ids.items() if own not in ids}
    return history + [
        convert.to_graph(message | {"id": own_ids.get(message["id"], message["id"])})
        for message in carried
        if message["id"] not in ids
    ]


def _rewritten(history: list[Any], texts: Mapping[str, str]) -> list[Any]:
    return [
        message.model_copy(update={"content": texts[message.id]})
        if isinstance(message, BaseMessage) and message.id and message.id in texts
        else message
        for message in history
    ]


def _without_blocked(
    history: list[Any], turn: Sequence[Message], blocked: Collection[str]
) -> list[Any]:
    """Earlier turns have passed the guardrail, whatever text they share with this one."""
    ids = {message["id"] for message in turn}
    of_users = [i for i, message in enumerate(history) if isinstance(message, HumanMessage)]
    of_turn = [i for i, message in enumerate(history) if _id_of(message) in ids]
    start = min(of_users[-1:] + of_turn, default=0)
    return history[:start] + [convert.without_text(one, blocked) for one in history[start:]]


def _with_open_call(history: list[Any], shown: Message, call_id: str) -> list[Any]:
    """Open again a call of a frontend's tool, which the graph may have taken out or refused."""
    as_shown = convert.to_graph(shown)
    assert isinstance(as_shown, AIMessage)
    for place, message in enumerate(history):
        if isinstance(message, AIMessage) and message.id == shown["id"]:
            invalid_ids = {call["id"] for call in message.invalid_tool_calls}
            calls = [call for call in as_shown.tool_calls if call["id"] not in invalid_ids]
            # An earlier reply may have used the same id, and its result must stay.
            later = [m for m in history[place + 1 :] if getattr(m, "tool_call_id", None) != call_id]
            return [*history[:place], message.model_copy(update={"tool_calls": calls}), *later]
    return history


def _before_open_calls(history: list[Any], added: list[Any]) -> list[Any]:
    """Nothing may come between a call and its result."""
    callers = set(map(id, open_calls(history).values()))
    place = next((i for i, message in enumerate(history) if id(message) in callers), len(history))
    return [*history[:place], *added, *history[place:]]


def _with_results(
    history: list[Any], results: Mapping[str, Message], answered_later: Collection[str], reason: str
) -> list[Any]:
    """Put a result behind each open call: the transcript's, or else one that gives `reason`."""
    spared = set(map(convert.graph_call_id, answered_later))
    owed: dict[int, list[Any]] = {}
    for call_id, caller in open_calls(history).items():
        if call_id and call_id not in spared:
            unseen = tool_result(convert.new_id(), call_id, reason, None, ok=False)
            owed.setdefault(id(caller), []).append(convert.to_graph(results.get(call_id, unseen)))
    return [item for message in history for item in (message, *owed.get(id(message), ()))]
