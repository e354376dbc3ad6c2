"""What the parts of one server process share, and how they change a thread.

Invariant: a node with a `user` acts for that user alone. Whatever it does with a thread starts at
`change` or `check_watch`, which treat a thread that is none of the user's business as missing.
"""

import inspect
import logging
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeVar

from runwire.engine.agent import Agent
from runwire.engine.context.config import config_for
from runwire.engine.context.state import StateRules
from runwire.engine.context.user import configurable_for
from runwire.engine.graphs import Graph
from runwire.errors import Refusal
from runwire.identity import Access, Policy, User
from runwire.runs.services.hub import Hub
from runwire.runs.services.meter import Meter, Tally
from runwire.runs.services.pace import Pace
from runwire.settings import Settings
from runwire.store import interrupts, threads
from runwire.store.database import Database, Transaction
from runwire.store.threads import Thread
from runwire.store.wakeups import Topic, Wakeups
from runwire_protocol.interrupts.body import InterruptBody, marks_in
from runwire_protocol.values import Json

logger = logging.getLogger(__name__)

T = TypeVar("T")


def no_such(kind: str) -> Refusal:
    return Refusal(404, f"{kind}_not_found", f"There is no such {kind}.")


@dataclass
class Change:
    """A transaction that holds a thread's lock."""

    db: Transaction
    thread: Thread
    node: "Node"
    topics: set[Topic] = field(default_factory=set)
    """Who to wake once it has committed."""
    tally: Tally = field(default_factory=Tally)
    """What to count once it has committed."""

    @property
    def settings(self) -> Settings:
        return self.node.settings

    @property
    def requester(self) -> User | None:
        """The user for whom a new turn runs. One who only approves is never that."""
        return self.node.user if self.node.owns(self.thread.owner) else None


@dataclass
class Node:
    settings: Settings
    agents: Mapping[str, Agent]
    db: Database
    wakeups: Wakeups
    hub: Hub
    meter: Meter
    policy: Policy | None = None
    user: User | None = None
    """The caller. With none, the node acts for the server itself, or there is no auth."""
    pace: Pace = field(default_factory=Pace)
    _rules: dict[str, StateRules] = field(default_factory=dict)

    async def change(
        self,
        thread_id: str,
        work: Callable[[Change], Awaitable[T]],
        create_for: str | None = None,
        db: Database | None = None,
        deciding: str | None = None,
    ) -> T:
        """Run `work` under the thread's lock. It may run twice, and a `Refusal` undoes it.

        Only the owner may, unless all that `work` does is to decide the interrupt `deciding`.
        """

        async def locked(transaction: Transaction) -> tuple[T, Change]:
            thread = await (
                threads.lock(transaction, thread_id)
                if create_for is None
                else threads.lock_or_create(transaction, thread_id, create_for, self.user_id)
            )
            if thread is None:
                raise no_such("thread")
            if not self.owns(thread.owner):
                await self._check_guest(transaction, thread, deciding)
            change = Change(transaction, thread, self)
            return await work(change), change

        result, change = await (db or self.db).transact(locked)
        self.meter.merge(change.tally)
        for topic in change.topics:
            self.wakeups.wake(topic, thread_id)
        return result

    @property
    def user_id(self) -> str | None:
        return self.user.id if self.user else None

    def owns(self, owner: str | None) -> bool:
        return self.user is None or self.user.id == owner

    async def check_watch(self, thread: threads.Summary) -> None:
        if not await self.may_watch(thread.id, thread.agent, thread.owner):
            raise no_such("thread")

    async def may_watch(self, thread_id: str, agent: str, owner: str | None) -> bool:
        return self.owns(owner) or bool(await self._ask("watch", thread_id, agent, owner, {}))

    async def may_approve(
        self,
        thread_id: str,
        agent: str,
        owner: str | None,
        body: InterruptBody,
        edited: Json | None = None,
    ) -> bool:
        """`body` is the AG-UI interrupt, and `edited` would replace the arguments of its call."""
        call = dict(marks_in(body))
        if edited is not None:
            call["args"] = edited
        answer = await self._ask("approve", thread_id, agent, owner, call)
        return self.owns(owner) if answer is None else answer

    async def _ask(
        self,
        action: Literal["watch", "approve"],
        thread_id: str,
        agent: str,
        owner: str | None,
        call: Json,
    ) -> bool | None:
        if self.user is None or self.policy is None:
            return None
        access = Access(
            self.user, action, thread_id, agent, owner, call.get("tool"), call.get("args")
        )
        try:
            answer = self.policy(access)
            return await answer if inspect.isawaitable(answer) else answer
        except Exception:
            logger.exception("The policy failed, which counts as a refusal.")
            return False

    async def _check_guest(self, db: Transaction, thread: Thread, deciding: str | None) -> None:
        where = thread.id, thread.agent, thread.owner
        interrupt = await interrupts.find(db, thread.id, deciding) if deciding else None
        if interrupt and await self.may_approve(*where, interrupt.body):
            return
        if await self.may_watch(*where):
            raise Refusal(403, "forbidden", "You may only watch this thread.")
        raise no_such("thread")

    def rules_of(self, agent_name: str, graph: Graph) -> StateRules:
        """Give an agent's state rules. A factory's graphs all have the same state."""
        if agent_name not in self._rules:
            self._rules[agent_name] = StateRules(self.agents[agent_name], graph)
        return self._rules[agent_name]

    async def load_rules(self, agent_name: str, thread_id: str) -> StateRules:
        if agent_name not in self._rules:
            agent = self.agents[agent_name]
            caller = configurable_for(self.user)
            try:
                async with agent.open(config_for(agent, thread_id, **caller)) as graph:
                    self.rules_of(agent_name, graph)
            except Exception:
                logger.exception("The factory of agent %r failed.", agent_name)
                raise Refusal(500, "agent_error", "The agent could not be built.") from None
        return self._rules[agent_name]
