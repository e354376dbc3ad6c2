"""A run that names a checkpoint, or has a `Command` with an update or a `goto`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from runwire.engine.context.input_types import invalid_input
from runwire.engine.context.state import StateRules
from runwire.engine.context.writes import LAST_NODE, WriteRules
from runwire.errors import Refusal
from runwire.runs.control import echoes, writes
from runwire.runs.control.forks import Checkpoints, Purpose
from runwire.runs.control.intents import Continue, Intent, Resume, Retry, StandStill
from runwire.runs.control.locked_thread import LockedThread
from runwire.store.interrupts import Interrupt
from runwire_protocol.directions import GraphCommand, SendTo
from runwire_protocol.interrupts.sources import BreakpointSource
from runwire_protocol.messages import Message


@dataclass(frozen=True)
class Directions:
    checkpoint_id: str | None = None
    update: Sequence[tuple[str, Any]] = ()
    goto: Sequence[str | SendTo] = ()
    namespace: str = ""
    """That of the subgraph whose checkpoint it names, if it is not the root graph's."""

    @property
    def has_command(self) -> bool:
        return bool(self.update or self.goto)

    @property
    def ends_turn(self) -> bool:
        """That is how a UI marks an interrupt as resolved, with no answer."""
        return bool(self.goto) and all(target == LAST_NODE for target in self.goto)


class Director:
    """It checks a request's directions against its locked thread."""

    def __init__(self, directions: Directions, rules: StateRules, thread: LockedThread) -> None:
        self._directions, self._rules, self._thread = directions, rules, thread
        self._change = thread.change
        self._checkpoints = Checkpoints(thread.change, thread.stored, rules)

    async def fork_for(self, purpose: Purpose) -> str | None:
        """Give the checkpoint to fork from, unless the request names none or the newest."""
        named = await self._root_checkpoint()
        if named is None or await self._checkpoints.is_newest(named, purpose):
            return None
        self._check_right()
        may_route = writes.may_route(self._change.node, self._change.thread.agent)
        await self._checkpoints.check_fork(named, purpose, may_route)
        return named

    async def check_answers_newest(self) -> None:
        """The questions of an earlier checkpoint are closed, and another may be open now."""
        named = await self._root_checkpoint()
        if named and not await self._checkpoints.is_newest(named, "input"):
            message = (
                "The thread has gone on from that checkpoint, so `resume` answers nothing there. "
                "Run from it with no input, and answer what the graph then asks."
            )
            raise Refusal(409, "already_decided", message)

    async def with_command(self, intent: Intent, command: GraphCommand | None) -> Intent:
        """`intent` is what the request would mean without its command."""
        if isinstance(intent, Resume | Retry):
            return replace(intent, command=command)
        if not isinstance(intent, StandStill) or not self._change.has_right:
            return intent
        blocking = await self._thread.blocking()
        if any(isinstance(interrupt.source, BreakpointSource) for interrupt in blocking):
            if command:
                raise Refusal(409, "thread_busy", "The thread waits at a breakpoint. Decide it.")
            return intent
        # An update may have changed what a node would ask, or have left nodes to run.
        if blocking:
            has_work = self._checkpoints.has_unchecked_edit
        else:
            has_work = (await self._checkpoints.point()).has_next
        return Continue(command) if command or has_work else intent

    async def command(
        self, fork_from: str | None = None, ends_turn: bool = False
    ) -> GraphCommand | None:
        """Give what the request's command comes to, or refuse it."""
        directions = self._directions
        if not directions.has_command:
            return None
        self._check_right()
        rules, point = WriteRules(self._rules), await self._checkpoints.point(fork_from)
        if not rules.has_keys and (directions.update or not directions.ends_turn):
            raise invalid_input("This graph's state is one value, so it takes only `resume`.")
        leaves_pause = ends_turn or fork_from is not None
        blocking: list[Interrupt] = [] if leaves_pause else await self._thread.blocking()
        if any(interrupt.approvers > 1 for interrupt in blocking):
            message = "An approval with several approvers takes no `update` and no `goto`."
            raise Refusal(403, "forbidden", message)
        writer = writes.Writer(self._change, rules, point, self._thread.view.state, blocking)
        goto = [target for target in directions.goto if target != LAST_NODE]
        for target in goto:
            writer.check_goto(target)
        update = await writer.checked(directions.update)
        is_over = not point.has_next and not self._checkpoints.may_retry
        goes_on = not (is_over or (ends_turn and not self._thread.is_idle))
        if goes_on and rules.conversation_key in dict(update) and not writer.may_route:
            raise writes.lands_midway()
        return GraphCommand(update=update, goto=goto) if update or goto else None

    async def had_at(
        self, checkpoint_id: str, now: echoes.Had, said: Sequence[Message], may_forge: bool
    ) -> echoes.Had:
        """What came after the checkpoint is new to its branch, if this client may say it."""
        point = await self._checkpoints.point(checkpoint_id)
        history = writes.held_in(point, {message["id"] for message in said})
        sayable = {m["id"] for m in said if may_forge or m["role"] == "user"} - history.keys()
        left_to_client = () if point.next_nodes else [key for key in point.open_calls if key]
        return replace(
            now,
            on_record=set(now.on_record) - sayable,
            unchanged=set(now.unchanged) - sayable,
            history=history,
            open_calls=left_to_client,
        )

    async def _root_checkpoint(self) -> str | None:
        """To name where a subgraph stands is to name none, as the root graph goes on there."""
        named, namespace = self._directions.checkpoint_id, self._directions.namespace
        if not namespace:
            return named
        await self._checkpoints.check_stands_at(namespace, named)
        return None

    def _check_right(self) -> None:
        if not self._change.has_right:
            raise Refusal(403, "forbidden", "You may only decide this thread's interrupts.")
