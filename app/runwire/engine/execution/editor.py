"""Changes to a graph that stands still: state edits, steering, edited calls, and repair.

Invariant: each method loads first and then changes the checkpoint and the transcript with no
`await` between, so the two commit together, and with whatever its caller adds next.
"""

import copy
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.types import StateSnapshot

from runwire.engine.checkpoints.levels import ABSENT, Level, load_level
from runwire.engine.checkpoints.saver import RunSaver
from runwire.engine.context.state import StateRules
from runwire.engine.execution.lookahead import calls_model
from runwire.engine.graphs import Graph, subgraph_at, walk
from runwire.engine.internals import sends
from runwire.engine.internals.checkpoints import is_result
from runwire.engine.internals.namespaces import node_path
from runwire.engine.messages import convert
from runwire.engine.record.drafts import Draft
from runwire.engine.record.log import Log
from runwire.engine.record.ways_back import ReplyPoint
from runwire.engine.translation.transcript import RESULT_LOST, Transcript
from runwire.errors import Refusal
from runwire_protocol import events, patch
from runwire_protocol.merge import StateEdit, merge
from runwire_protocol.messages import showable, this_turn, unanswered
from runwire_protocol.values import Json, Message


class Editor:
    def __init__(
        self, graph: Graph, saver: RunSaver, rules: StateRules, log: Log, transcript: Transcript
    ) -> None:
        self._graph = copy.copy(graph)
        self._graph.checkpointer = self._saver = saver
        self._rules, self._log, self._transcript = rules, log, transcript

    async def root(self) -> Level:
        return await load_level(self._saver, self._graph)

    async def snapshots(self) -> list[tuple[str, StateSnapshot]]:
        """Give what the root graph and its unfinished subgraphs would run next."""
        config: Any = {"configurable": {"thread_id": self._saver.thread_id}}
        return list(walk(await self._graph.aget_state(config, subgraphs=True)))

    async def _levels(self) -> list[Level]:
        """Give the root, then each subgraph that is a node itself and shares its state."""
        levels = [await self.root()]
        if any(subgraph_at(self._graph, [name], direct=True) for name in self._graph.nodes):
            for namespace, _ in (await self.snapshots())[1:]:
                if graph := subgraph_at(self._graph, node_path(namespace), direct=True):
                    levels.append(await load_level(self._saver, graph, namespace))
        return levels

    async def is_between_steps(self) -> bool:
        """Tell whether an earlier attempt left the graph as a drain would have."""
        levels = await self._levels()
        # A subgraph with nothing left to run is no level, but has yet to return its own state.
        is_innermost = levels[-1].namespace == self._log.record.position.boundary_namespace
        return is_innermost and not any(map(_has_results, levels))

    async def merge_state(self, edit: StateEdit) -> bool:
        """Make a change from `base` to `state`, or with no `base` replace those keys.

        Tell whether anything changed.
        """
        levels = await self._levels()
        return self._assign(levels, self._merges(levels, edit), edit)

    def _merges(self, levels: list[Level], edit: StateEdit) -> list[dict[str, Any]]:
        """Give each level's changes, made on its values with what its finished tasks wrote."""
        changes = []
        for depth, level in enumerate(levels):
            now = self._rules.shown(level.values | level.take_finished_writes(edit["state"]))
            written, written_inside = level.written_keys(), _written_keys(levels[depth + 1 :])
            base = edit.get("base", now)
            state = {
                key: value
                for key, value in edit["state"].items()
                if key not in written_inside - written
                or not _leaves_alone(now.get(key), base.get(key), value)
            }
            merged = _only(now, written & state.keys()) | merge(base, state, now)[0]
            own = {key: self._rules.convert(key, value) for key, value in merged.items()}
            changes.append(own | dict.fromkeys(edit.get("removed", ()), ABSENT))
        return changes

    async def patch_state(self, operations: list[Json]) -> bool:
        """Apply a JSON Patch, or refuse it whole. Tell whether anything changed."""
        levels = await self._levels()
        written = _written_keys(levels)
        # Clients may have been shown what finished tasks wrote, which no checkpoint has yet.
        old = self._rules.shown(levels[0].values) | _only(self._log.view.state, written)
        patched = self._patched(old, operations)
        edit: StateEdit = {
            "base": {key: old[key] for key in patched if key in old},
            "state": self._rules.shown({k: v for k, v in patched.items() if v is not ABSENT}),
            "removed": [key for key, value in patched.items() if value is ABSENT],
        }
        direct = [patched]
        for level in levels[1:]:
            # A subgraph returns its own copy of a shared key, which must have the edit too.
            try:
                direct.append(self._patched(self._rules.shown(level.values), operations))
            except Refusal:
                direct.append(patched)
        merges = self._merges(levels, edit | {"state": _only(edit["state"], written)})
        changes = [
            merged | _only(own, own.keys() - written)
            for merged, own in zip(merges, direct, strict=True)
        ]
        return self._assign(levels, changes, edit)

    def _patched(self, old: Json, operations: list[Json]) -> dict[str, Any]:
        try:
            new = patch.apply(old, operations)
        except patch.PatchError as error:
            raise Refusal(422, "invalid_patch", str(error)) from None
        changed = [
            key
            for key in old | new
            if key not in old or key not in new or not patch.same(old[key], new[key])
        ]
        for key in changed:
            if key not in self._rules.editable:
                code = "read_only" if key in self._rules.visible else "unknown_key"
                raise Refusal(422, code, f"Clients cannot change the state key {key[:80]!r}.")
        return {k: self._rules.convert(k, new[k]) if k in new else ABSENT for k in changed}

    def _assign(self, levels: list[Level], changes: list[dict[str, Any]], edit: StateEdit) -> bool:
        root = levels[0]
        values = {k: v for k, v in (root.values | changes[0]).items() if v is not ABSENT}
        self._rules.check(values, set(changes[0]))
        for level, own in zip(levels, changes, strict=True):
            if shared := _only(own, level.channels):
                level.assign(shared, absorbs=True)
        ahead = _only(self._log.view.state, _written_keys(levels) - {*edit.get("removed", ())})
        ahead |= _only(edit["state"], _written_keys(levels[1:]))
        absorbed = root.written_keys() & changes[0].keys()
        shown = self._rules.shown(root.values)
        self._transcript.show_state(shown | ahead | _only(shown, absorbed))
        self._log.record.ways_back.note_edit(edit)
        return any(changes)

    async def steerable(self) -> Level | None:
        """Give the level whose next model call would see a user message added now, if any."""
        levels = await self._levels()
        level = levels[-1]
        history = level.values.get("messages")
        is_one_line = all(level.namespace.startswith(other.namespace) for other in levels)
        if not is_one_line or not history or not isinstance(history, list):
            return None
        if _open_calls(history):
            return None
        # After an answer, a node that calls no model would take the message for that answer.
        is_answered = isinstance(history[-1], AIMessage)
        return level if not is_answered or await self._calls_model_next(level) else None

    async def _calls_model_next(self, level: Level) -> bool:
        if level.graph is None or sends.waiting_in(level.values):
            return False  # A `Send` has its input already.
        nodes = dict(await self.snapshots())[level.namespace].next
        return bool(nodes) and all(calls_model(level.graph, node) for node in nodes)

    def steer(self, level: Level, message: Message) -> None:
        record = self._log.record
        record.mark_rewind_point(message["id"])
        record.turn.add_steer(message["id"])
        record.ways_back.set_last_reply(None)
        level.assign({"messages": [*level.values["messages"], convert.to_graph(message)]})
        record.drafts.add(message["id"], Draft("", True, kept=True, carry=bool(level.namespace)))
        shown = showable(message)
        if isinstance(shown["content"], str):
            for event in events.stream_message(shown):
                self._log.emit(event)
        else:  # Only a snapshot can carry attachments. The caller has completed the transcript.
            self._log.emit(events.messages_snapshot([*self._log.view.messages, shown]))

    async def fork(self, point: ReplyPoint) -> None:
        """Go back to just before a step, in the root graph and in the subgraphs down to it."""
        root = await load_level(self._saver, self._graph, "", point["checkpoint"])
        parents, renamed = {"": root.fork("", {})}, {}
        for inner in point["subgraphs"]:
            # A subgraph's namespace has the ids of the tasks around it, which are new.
            snapshot = dict(await self.snapshots())[next(reversed(parents))]
            renamed[inner["task"]] = snapshot.tasks[0].id
            namespace = inner["namespace"]
            graph = subgraph_at(self._graph, node_path(namespace), direct=True)
            level = await load_level(self._saver, graph, namespace, inner["checkpoint"])
            for old, new in renamed.items():
                namespace = namespace.replace(old, new)
            parents[namespace] = level.fork(namespace, parents)
        self._transcript.show_state(self._rules.shown(root.values))

    async def rewrite_call(self, namespace: str, call_id: str, arguments: Json) -> bool:
        """Give a pending call other arguments, in the history and in the task that will make it."""
        graph = subgraph_at(self._graph, node_path(namespace))
        level = await load_level(self._saver, graph, namespace)
        history = level.values.get("messages")
        found = isinstance(history, list) and _open_calls(history).get(call_id)
        if not isinstance(history, list) or not found:
            return False
        edited = convert.with_arguments(found, call_id, arguments)
        changes = {"messages": [edited if message is found else message for message in history]}
        if waiting := sends.waiting_in(level.values):
            changes[sends.CHANNEL] = [
                sends.with_arguments(send, call_id, arguments) for send in waiting
            ]
        level.assign(changes)
        return True

    async def repair(
        self,
        reason: str,
        entering: Collection[Message] = (),
        left_open: Collection[str] = (),
        drops_attachments: bool = False,
        blocked: Collection[str] = (),
    ) -> None:
        """End the turn where it stands, leaving a history that any model accepts.

        Open calls get `reason` as their result, unless a message that is `entering` has theirs
        or they are `left_open` for the page. `drops_attachments` takes the turn's own out of the
        history, since a model that refused them would refuse every later turn too. So would a
        guardrail that has `blocked` some text.
        """
        record = self._log.record
        await self._transcript.cut_short()
        await self._transcript.take_out(blocked)
        root = await self.root()
        changes = {} if record.position.cut_at else root.take_finished_writes()
        entering_ids = {message["id"] for message in entering}
        carried = self._transcript.carried(but=entering_ids)
        results = self._transcript.answer_open_calls(reason, but=left_open)
        history = changes.get("messages", root.values.get("messages", []))
        if "messages" in root.channels and isinstance(history, list):
            history = _merged(history, carried, record.position.cut_at)
            turn = this_turn(self._log.view.messages)
            if drops_attachments:
                ids = {message["id"] for message in turn}
                history = [
                    convert.without_attachments(m) if getattr(m, "id", None) in ids else m
                    for m in history
                ]
            history = _without_blocked(history, turn, blocked)
            for message, call in unanswered(turn):
                history = _with_open_call(history, message, convert.graph_call_id(call["id"]))
            answering = [*left_open, *(message.get("toolCallId", "") for message in entering)]
            answered = set(map(convert.graph_call_id, answering))
            unshown = self._transcript.unshown.lacking(history, RESULT_LOST)
            history = _before_open_calls(history, unshown)
            changes["messages"] = _answered(history, results, answered, reason)
        root.restart(changes)
        self._transcript.show_state(self._rules.shown(root.values))
        record.drafts.forget_all(but=entering_ids)
        record.position.mark_repaired()
        record.questions.end_step()
        self._transcript.unshown.forget()


def _written_keys(levels: Sequence[Level]) -> set[str]:
    return {key for level in levels for key in level.written_keys()}


def _leaves_alone(held: Any, shown: Any, edited: Any) -> bool:
    """Tell whether an edit keeps all that a graph holds, while more was shown from its subgraph.

    The subgraph then brings the edit with it, and a reducer would add it a second time.
    """
    if patch.same(held, shown):
        return False
    with_held, _ = merge({}, {"": edited}, {"": held})
    return patch.same(with_held.get("", held), edited)


def _only(values: Mapping[str, Any], keys: Collection[str]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if key in keys}


def _has_results(level: Level) -> bool:
    """A finished task's result that is yet to be applied would land on a change."""
    writes = level.saved.pending_writes if level.saved else None
    return any(is_result(key) for _, key, _ in writes or ())


def _merged(history: list[Any], carried: list[Message], cut_at: str | None) -> list[Any]:
    ids = [getattr(message, "id", None) for message in history]
    if cut_at is not None and cut_at in ids:
        ids = ids[: ids.index(cut_at)]
    return history[: len(ids)] + [convert.to_graph(m) for m in carried if m["id"] not in ids]


def _without_blocked(
    history: list[Any], turn: Sequence[Message], blocked: Collection[str]
) -> list[Any]:
    """Earlier turns have passed the guardrail, whatever text they share with this one."""
    ids = {message["id"] for message in turn}
    asked = [i for i, message in enumerate(history) if isinstance(message, HumanMessage)]
    shown = [i for i, message in enumerate(history) if getattr(message, "id", None) in ids]
    start = min(asked[-1:] + shown, default=0)
    return history[:start] + [convert.without_text(m, blocked) for m in history[start:]]


def _with_open_call(history: list[Any], shown: Message, call_id: str) -> list[Any]:
    """Undo what a graph did to a call that it cannot make: take it out, or refuse it."""
    made = convert.to_graph(shown)
    assert isinstance(made, AIMessage)
    return [
        message.model_copy(update={"tool_calls": made.tool_calls})
        if isinstance(message, AIMessage) and message.id == shown["id"]
        else message
        for message in history
        if getattr(message, "tool_call_id", None) != call_id
    ]


def _open_calls(history: list[Any]) -> dict[str | None, AIMessage]:
    calls: dict[str | None, AIMessage] = {}
    for message in history:
        if isinstance(message, AIMessage):
            calls |= {call["id"]: message for call in message.tool_calls}
        elif isinstance(message, ToolMessage):
            calls.pop(message.tool_call_id, None)
    return calls


def _before_open_calls(history: list[Any], added: list[Any]) -> list[Any]:
    """Nothing may come between a call and its result."""
    waiting = set(map(id, _open_calls(history).values()))
    place = next((i for i, message in enumerate(history) if id(message) in waiting), len(history))
    return [*history[:place], *added, *history[place:]]


def _answered(
    history: list[Any], results: Mapping[str, Message], answered: set[str], reason: str
) -> list[Any]:
    """Give the history with a result behind every call that has none."""
    owed: dict[int, list[Any]] = {}
    for call_id, message in _open_calls(history).items():
        if call_id and call_id not in answered:
            unseen = events.tool_result(convert.new_id(), call_id, reason, None, ok=False)
            owed.setdefault(id(message), []).append(convert.to_graph(results.get(call_id, unseen)))
    return [item for message in history for item in (message, *owed.get(id(message), ()))]
