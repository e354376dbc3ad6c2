"""A thread's graph states, as one caller may see them.

Invariant: all that it gives has passed `engine.showing.screen`, and is JSON.
"""

import contextlib
import logging
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Self, TypeAlias

from runwire.engine.checkpoints.format import is_repair
from runwire.engine.context.config import Setup
from runwire.engine.context.state import StateRules
from runwire.engine.isolation.tenant import as_tenant
from runwire.engine.memory.store import memory_for
from runwire.engine.messages.convert import new_id
from runwire.engine.record.run import RunRecord
from runwire.engine.showing import shapes
from runwire.engine.showing.screen import Screen
from runwire.engine.showing.shapes import Question, State
from runwire.engine.showing.snapshots import Snapshot, Snapshots
from runwire.errors import Refusal, RunwireError, no_such
from runwire.runs.control.contexts import ClientContext, open_context
from runwire.runs.reading.questions import open_questions
from runwire.runs.reading.transcripts import FollowedTranscript
from runwire.runs.services.access import check_watch
from runwire.runs.services.node import Node
from runwire.store import interrupts, run_notes, standings
from runwire.store.database import Session
from runwire.store.remedies import DatabaseError
from runwire.store.standings import Standing
from runwire.store.threads import NO_AGENT
from runwire_protocol.values import Json, canonical

__all__ = ["MadeRules", "State", "States", "find_standing"]

logger = logging.getLogger(__name__)

MadeRules: TypeAlias = dict[tuple[str, bytes], StateRules]
"""Those of the graphs that factories have made for one request, by agent and context."""


async def find_standing(node: Node, thread_id: str) -> Standing:
    """Give a thread that the caller may watch, as no failover can take it back."""

    async def work(session: Session) -> Standing | None:
        found = await standings.find(session, thread_id)
        if found and session.may_have_standby:
            await session.wait_for_standby()
        return found

    if (thread := await node.db.run(work)) is None:
        raise no_such("thread")
    await check_watch(node, thread)
    return thread


class States:
    """What is newest, and which interrupts are open, is as of when it was opened.

    A stream may keep one for all its steps. With no guardrail and no subgraph, `show` has no query.
    """

    def __init__(self, node: Node, thread: Standing, record: RunRecord, rules: StateRules) -> None:
        self._node, self.thread, self._record, self.rules = node, thread, record, rules
        self.snapshots = Snapshots(node.db, thread.id, record.position, rules.graph)
        """What it gives has not been screened."""
        self._screen = Screen(rules, rules.agent.shows_full_state(node.user))
        self._run_metadata: dict[str, Json] = {}
        self._transcript = FollowedTranscript(node.db, thread.id)

    @classmethod
    async def open(cls, node: Node, thread_id: str) -> Self | None:
        """There is none for a thread that has no agent yet."""
        return await cls.of(node, await find_standing(node, thread_id))

    @classmethod
    async def of(cls, node: Node, thread: Standing, made: MadeRules | None = None) -> Self | None:
        """The caller must be known to have the right to watch the thread."""
        if thread.agent == NO_AGENT:
            return None
        if thread.agent not in node.agents:
            raise no_such("agent")
        record = RunRecord.decode(thread.record)
        rules = await _rules_of(node, thread, record, {} if made is None else made)
        return cls(node, thread, record, rules)

    async def screen(self, is_inner: bool = False) -> Screen:
        """Give it for values that have been read already. `is_inner` if any is not the root's."""
        if not self.thread.has_taken_back and not self._screen.needs_transcript(is_inner):
            return self._screen
        return replace(self._screen, guarded=await self._transcript.guarded())

    async def show(self, value: Any, namespace: str = "") -> Any:
        """Show the values of the graph with that namespace, or a node's update of them."""
        return (await self.screen(bool(namespace))).state(value, namespace)

    async def values(self, namespace: str = "", checkpoint_id: str | None = None) -> Any:
        """Give a checkpoint's values, by default the newest's. With no such one, give `None`."""
        with self.reading():
            values = await self.snapshots.values(namespace, checkpoint_id)
        return None if values is None else await self.show(values, namespace)

    async def get(
        self, namespace: str = "", checkpoint_id: str | None = None, subgraphs: bool = False
    ) -> State | None:
        """Give a state: by default the current branch's newest."""
        with self.reading():
            snapshot = await self.snapshots.get(namespace, checkpoint_id, subgraphs)
        if (metadata := snapshot.metadata) is None:
            return None
        if checkpoint_id and not await self.snapshots.is_whole(namespace, checkpoint_id, metadata):
            return None
        [state] = await self._shaped([snapshot], bool(namespace), subgraphs)
        return state

    async def history(
        self,
        namespace: str = "",
        *,
        limit: int,
        only_id: str | None = None,
        before: str | None = None,
        is_wanted: Callable[[Json], Awaitable[bool]],
    ) -> list[State]:
        """Give the states of all branches, newest first. `is_wanted` gets a state's `metadata`."""
        found: list[Snapshot] = []
        listed = self.snapshots.history(
            namespace, only_id, before, lambda stored: is_wanted(shapes.metadata_in(stored))
        )
        with self.reading():
            async with contextlib.aclosing(listed):
                async for snapshot in listed:
                    found.append(snapshot)
                    if len(found) == limit:
                        break
        return await self._shaped(found, bool(namespace), subgraphs=False)

    async def run_metadata(self, run_id: str | None) -> Json:
        """Give what a client has said about one of the thread's runs, with its assistant's id."""
        if run_id and run_id not in self._run_metadata:
            run = await run_notes.find(self._node.db, self.thread.id, run_id)
            note = run.note if run else {}
            named = {"assistant_id": note["assistant_id"]} if "assistant_id" in note else {}
            self._run_metadata[run_id] = note.get("metadata", {}) | named
        return self._run_metadata.get(run_id or "", {})

    async def questions(self) -> Sequence[Question]:
        """Give those that are open. They have not been screened."""
        if self.thread.status == "idle":
            return ()
        return open_questions(await interrupts.blocking(self._node.db, self.thread.id))

    async def _shaped(
        self, snapshots: Sequence[Snapshot], is_inner: bool, subgraphs: bool
    ) -> list[State]:
        newest_id = self._record.position.checkpoint_id
        snapshots = [
            await self._with_cut_step(one) if shapes.id_of(one) == newest_id else one
            for one in snapshots
        ]
        screen = await self.screen(is_inner or subgraphs)
        shaper = shapes.Shaper(screen, newest_id, await self.questions())
        return [shaper.state(snapshot) for snapshot in snapshots]

    async def _with_cut_step(self, newest: Snapshot) -> Snapshot:
        """A failed or stopped turn is repaired. What a retry runs is in the checkpoint before."""
        cut = self._record.ways_back.cut_short_at
        cut_id = cut and not cut.run_with_input and cut.snapshot.get("checkpoint")
        if not cut_id or not is_repair(newest.metadata or {}):
            return newest
        with self.reading():
            return shapes.with_step_of(newest, await self.snapshots.get("", cut_id))

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        """Reducers and validators are the graph's own code."""
        try:
            with as_tenant():
                yield
        except (RunwireError, DatabaseError):
            raise
        except Exception as error:
            logger.exception("A state of thread %r could not be read.", self.thread.id)
            message = f"The graph cannot read that state ({type(error).__name__})."
            raise Refusal(500, "agent_error", message + self._node.reference_to(error)) from None


async def _rules_of(node: Node, thread: Standing, record: RunRecord, made: MadeRules) -> StateRules:
    """A factory is given the context of the thread's last turn, which may shape its graph."""
    agent = node.agents[thread.agent]
    if not agent.factory or not agent.factory.takes_arguments or thread.agent in node.factories:
        return await node.load_rules(thread.agent)
    context = ClientContext()
    with contextlib.suppress(Refusal):  # Its key may be gone.
        context = open_context(node, record.turn.context, node.user)
    if (key := (thread.agent, canonical(context.values))) in made:
        return made[key]
    setup = Setup(
        agent_name=thread.agent,
        agent=agent,
        thread_id=thread.id,
        run_id=new_id(),
        caller=node.user,
        values=context.values,
        assistant_id=context.assistant_id,
    )
    store = memory_for(node.db, node.user_id, agent.store_config)
    with node.building(thread.agent), as_tenant():
        async with setup.graph_to_read(store, is_of_thread=True) as graph:
            made[key] = StateRules(agent, graph)
    return made[key]
