"""What a client may write to a graph's state directly, and where it may send the graph.

Invariant: it gives no way round an approval that its sender could not decide alone. Nor, unless the
agent allows it, does it let a signed-in client forge a message or pass over a node.
"""

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

from runwire.engine.context.input_types import invalid_input
from runwire.engine.context.writes import FIRST_NODE, LAST_NODE, WriteRules
from runwire.engine.editing.points import Point
from runwire.engine.internals.streams import overwritten
from runwire.engine.messages import exact, given
from runwire.engine.messages.convert import graph_call_id, new_id
from runwire.engine.messages.exact import ExactMessage
from runwire.errors import Refusal
from runwire.runs.control import echoes, quotas
from runwire.runs.services.lock import Change
from runwire.runs.services.node import Node
from runwire.store import messages
from runwire.store.interrupts import Interrupt
from runwire_protocol.directions import SendTo
from runwire_protocol.messages import Message, calls_of, message_digest
from runwire_protocol.patch import same
from runwire_protocol.values import Json

_SPECIAL_NODES = (LAST_NODE, "__copy__", "__input__")


def may_route(node: Node, agent_name: str) -> bool:
    """With no sign-in a client is the developer's own, unless one person's word is not enough."""
    agent = node.agents[agent_name]
    return agent.client_routing or (node.user is None and agent.approvers == 1)


def _needs_routing(what: str) -> Refusal:
    message = f"{what} could pass over a guardrail or an approval."
    return Refusal(403, "forbidden", f"{message} It needs `Agent(client_routing=True)`.")


def lands_midway() -> Refusal:
    return _needs_routing("A message that enters in the middle of a turn")


def changes_route() -> Refusal:
    return _needs_routing("An update that changes which nodes run next")


def held_in(point: Point, ids: Collection[str]) -> dict[str, Message]:
    """Give those of a graph's messages that have these ids, in the transcript's form."""
    held = {}
    for message in point.history:
        with suppress(ValueError):
            if message.id in ids and (read := exact.read(message, "")) and read.shown:
                held[read.id] = read.shown
    return held


class Writer:
    """One client's writes to one checkpoint of a locked thread."""

    def __init__(
        self,
        change: Change,
        rules: WriteRules,
        point: Point,
        shown_state: Json,
        blocking: Sequence[Interrupt],
    ) -> None:
        """`blocking` has the interrupts that the writes would bear on."""
        node, self._agent = change.node, change.node.agents[change.thread.agent]
        self._change, self._rules, self._point, self._state = change, rules, point, shown_state
        self._may_forge = node.user is None or self._agent.import_messages
        self.may_route = may_route(node, change.thread.agent)
        self._is_guarded = any(node.policy or one.approvers > 1 for one in blocking)

    async def checked(self, writes: Sequence[tuple[str, Any]]) -> list[tuple[str, Any]]:
        """Give the writes that do anything, or refuse them all."""
        kept = []
        for key, value in writes:
            if self._rules.is_dropped(key):
                continue
            if key == self._rules.conversation_key:
                kept += [(key, one) for one in await self._checked_messages(value)]
            elif key in self._agent.read_only:
                if not same(value, self._state.get(key)):
                    raise invalid_input(f"Clients cannot set {key!r}.")
            elif key in self._rules.open_keys or self.may_route:
                kept.append((key, value))
            else:
                raise _needs_routing(f"Writing the graph's private key {key[:80]!r}")
        self._rules.for_graph(kept)
        return kept

    async def checked_values(self, values: Any) -> Any:
        """The same for what `update_state` takes, which need not have keys."""
        if values is None:
            return None
        if self._rules.has_keys:
            if not isinstance(values, dict):
                raise invalid_input("An update of this graph's state is an object.")
            return dict(await self.checked([*values.items()]))
        agent = self._agent
        if agent.hidden or agent.read_only or not (self._may_forge and self.may_route):
            message = "This graph's state is one value, of which a client may not set all."
            raise Refusal(403, "forbidden", message)
        self._check_not_guarded("Replacing the state")
        return values

    def check_as_node(self, name: str) -> None:
        if name not in _SPECIAL_NODES and not self._rules.has_node(name):
            raise Refusal(400, "invalid_update", f"Node {name[:80]} does not exist")
        self._check_not_guarded("`as_node`")
        if name not in (FIRST_NODE, LAST_NODE) and not self.may_route:
            raise _needs_routing("`as_node`")

    def check_goto(self, target: str | SendTo) -> None:
        self._check_not_guarded("`goto`")
        if not self.may_route:
            raise _needs_routing("`goto`")
        name = target if isinstance(target, str) else target["node"]
        if name == FIRST_NODE or not self._rules.has_node(name):
            raise invalid_input(f"`goto` names {name[:80]!r}, but the graph has no such node.")
        if isinstance(target, str) or not isinstance(target["input"], dict):
            return
        if barred := target["input"].keys() & {*self._agent.hidden, *self._agent.read_only}:
            raise invalid_input(f"Clients cannot set {min(barred)!r}.")
        said = given.items_in(target["input"].get(self._rules.conversation_key))
        if not self._may_forge and any(map(given.has_other_role, said)):
            raise echoes.forged("in a `Send`")

    def _check_not_guarded(self, what: str) -> None:
        if self._is_guarded:
            message = (
                f"{what} is not allowed while an approval waits that has a policy or several "
                "approvers. Decide it, with edited arguments if need be, or cancel it."
            )
            raise Refusal(403, "forbidden", message)

    async def _checked_messages(self, value: Any) -> list[Any]:
        """Give the write alone in a list, or none if it only repeats what the thread has."""
        inner = overwritten(value)
        items = given.items_in(inner[0] if inner else value)
        read = [_read(item, place) for place, item in enumerate(items)]
        said = [one for one in read if one]
        found = echoes.sort_messages(said, await self._had(said), self._may_forge)
        changed = [one.shown for one in said if one.shown and one.id not in found.old_ids]
        quotas.check_attachments(self._change.settings, changed)
        replaces_all = bool(inner) or self._rules.replaces_conversation
        if not replaces_all and len(found.old_ids) == len(items):
            return [value] if self._may_forge and not self._is_guarded else []
        self._check_not_guarded("Changing the conversation")
        if not self.may_route and any(map(calls_of, changed)):
            raise _needs_routing("A tool call that a client writes")
        if self._may_forge:
            return [value]
        if replaces_all or len(said) < len(items):
            message = (
                "A signed-in client can only add or edit a user's messages, and cannot replace the "
                "conversation, without `Agent(import_messages=True)`."
            )
            raise Refusal(403, "forbidden", message)
        return [
            [item for item, one in zip(items, said, strict=True) if one.id not in found.old_ids]
        ]

    async def _had(self, said: Sequence[ExactMessage]) -> echoes.Had:
        shown = {one.id: one.shown for one in said if one.shown}
        history = held_in(self._point, shown)
        if self._may_forge:
            return echoes.Had(history=history)
        known = await messages.known(self._change.db, self._change.thread.id, shown)
        on_record = {one.id: one for one in known if one.id in shown}
        return echoes.Had(
            on_record=on_record,
            unchanged={k for k, one in on_record.items() if one.digest == message_digest(shown[k])},
            history=history,
            calls=set(map(graph_call_id, self._point.answered_calls)),
        )


def _read(item: Any, place: int) -> ExactMessage | None:
    try:
        return exact.read(item, new_id())
    except ValueError as error:
        raise invalid_input(f"Message {place} cannot be read: {error}.") from None
