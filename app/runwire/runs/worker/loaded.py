"""A leased run, with what its worker has read of its thread."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from runwire.engine.agent import Agent
from runwire.engine.execution.signals import Signals
from runwire.engine.record.run import RunRecord
from runwire.errors import LeaseLost
from runwire.runs.services.lock import Change, change_thread
from runwire.runs.services.node import Node
from runwire.runs.worker.pending import PendingCommands
from runwire.runs.worker.run_log import RunLog
from runwire.store import leases
from runwire.store.database import Database
from runwire.store.interrupts import Interrupt
from runwire.store.leases import Lease, LeasedRun
from runwire_protocol.messages import Message


@dataclass(frozen=True)
class LoadedRun:
    node: Node
    db: Database
    """Unlike the node's, it waits out an outage however long that takes."""
    leased: LeasedRun
    log: RunLog
    signals: Signals
    commands: PendingCommands
    blocking: list[Interrupt]
    """The interrupts at which the graph was paused when the run began, decided or not."""

    @property
    def agent(self) -> Agent:
        return self.node.agents[self.leased.agent]

    @property
    def thread_id(self) -> str:
        return self.leased.lease.thread_id

    @property
    def id(self) -> str:
        return self.leased.lease.run_id

    @property
    def record(self) -> RunRecord:
        return self.log.record

    def entering_messages(self) -> list[Message]:
        """Give the messages that the run brings to the graph."""
        spec = self.leased.spec
        if spec.messages or not self.leased.gives_input or spec.target_message_id is None:
            return list(spec.messages)
        # A rewind with no new text gives the graph the old message again.
        target = self.log.view.find(spec.target_message_id)
        return [target] if target else []


async def change_if_leased(
    node: Node, db: Database, lease: Lease, work: Callable[[Change], Awaitable[None]]
) -> None:
    """Change the thread under its lock, unless the run is no longer this worker's."""

    async def fenced(change: Change) -> None:
        if not await leases.has_lease(change.db, lease):
            raise LeaseLost
        await work(change)

    await change_thread(node, lease.thread_id, fenced, db=db)
