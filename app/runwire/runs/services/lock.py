"""The thread's lock. Whoever admits, decides or finishes anything does it in `change_thread`."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from runwire.errors import Refusal, no_such
from runwire.identity import User
from runwire.runs.services import access
from runwire.runs.services.deeds import Deed, authorize_deed
from runwire.runs.services.meter import Tally
from runwire.runs.services.node import Node, Settle
from runwire.runs.services.permits import Permit
from runwire.settings import Settings
from runwire.store import threads
from runwire.store.database import Database, Transaction
from runwire.store.threads import Thread
from runwire.store.wakeups import Topic
from runwire_protocol.values import Json

T = TypeVar("T")


@dataclass
class Change:
    """A transaction that has a thread's lock."""

    db: Transaction
    thread: Thread
    node: Node
    permits: Sequence[Permit] = ()
    """What the project's handlers have said of this change."""
    imposed: Json = field(default_factory=dict)
    """What they have set in the context of a turn that it starts."""
    stamps: Json = field(default_factory=dict)
    """What they have set in that turn's metadata."""
    has_right: bool = True
    """The caller may change the thread, and is not just let in by the policy to decide."""
    topics: set[Topic] = field(default_factory=set)
    """Who to wake once it has committed."""
    tally: Tally = field(default_factory=Tally)
    """What to count once it has committed."""
    settle: Settle | None = None
    """What to tell when no more tries follow."""

    @property
    def settings(self) -> Settings:
        return self.node.settings

    @property
    def requester(self) -> User | None:
        """The user for whom a new turn runs. One who only approves is never that."""
        return self.node.user if self.has_right else None

    async def bind(self, agent_name: str) -> None:
        """Give a thread that has no agent this one, for good. Refuse one that has another."""
        if self.thread.agent == threads.NO_AGENT:
            await threads.set_agent(self.db, self.thread.id, agent_name)
            self.thread = replace(self.thread, agent=agent_name)
        if self.thread.agent != agent_name:
            raise Refusal(409, "wrong_agent", "That thread belongs to another agent.")


@dataclass
class _NoRight(Exception):
    """It lets go of the lock before the handlers are asked what the caller may be told."""

    thread: Thread


async def change_thread(
    node: Node,
    thread_id: str,
    work: Callable[[Change], Awaitable[T]],
    create_for: str | None = None,
    db: Database | None = None,
    deciding: str | None = None,
    deed: Deed | None = None,
) -> T:
    """Run `work` under the thread's lock. It may run twice, and a `Refusal` undoes it.

    A missing thread is created if `create_for` names an agent for it. The node's user must have the
    right to the `deed`, by default to run the thread, unless all that `work` does is to decide the
    interrupt `deciding`.
    """
    # The project's handlers may be slow, so they are asked before the lock is taken.
    deed = deed or Deed("create_run")
    await authorize_deed(node, thread_id, create_for, deed)
    permits = deed.permits
    tries: list[Change] = []

    async def locked(transaction: Transaction) -> tuple[T, Change]:
        if create_for is None:
            thread = await threads.lock(transaction, thread_id)
        else:
            thread = await threads.lock_or_create(transaction, thread_id, create_for, node.user_id)
        if thread is None:
            raise no_such("thread")
        # A new thread is checked once it has its metadata.
        has_right = thread.is_new or access.is_covered(thread, *permits)
        if not has_right and not await access.may_decide(node, transaction, thread, deciding):
            raise _NoRight(thread)
        change = Change(transaction, thread, node, permits, deed.imposed, deed.stamps, has_right)
        tries.append(change)
        return await work(change), change

    committed = None
    try:
        result, committed = await (db or node.db).transact(locked)
    except _NoRight as refused:
        raise await access.refusal_of_change(node, refused.thread) from None
    finally:
        for change in tries:
            if change.settle:
                change.settle(change is committed)
    node.meter.merge(committed.tally)
    for topic in committed.topics:
        node.wakeups.wake(topic, thread_id)
    return result
