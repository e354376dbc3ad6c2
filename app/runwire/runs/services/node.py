"""What the parts of one server process share.

Invariant: a node with a `user` acts for that user alone. Whatever it does with a thread starts at
`lock.change_thread` or `access.check_watch`, which treat another's thread as missing.
"""

import contextlib
import logging
from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Protocol, TypeAlias

import httpx

from runwire.engine.agent import Agent
from runwire.engine.context.config import Setup
from runwire.engine.context.state import StateRules
from runwire.engine.graphs import Graph
from runwire.engine.isolation.tenant import as_tenant
from runwire.engine.memory.store import memory_for
from runwire.engine.messages.convert import new_id
from runwire.errors import Refusal
from runwire.identity import Policy, User
from runwire.project import Http
from runwire.runs.services.handlers import Handlers
from runwire.runs.services.hub import Hub
from runwire.runs.services.insiders import Insider, acting_as
from runwire.runs.services.meter import Meter
from runwire.runs.services.pace import Pace
from runwire.settings import Settings
from runwire.store.database import Database, Transaction
from runwire.store.vault import Vault
from runwire.store.views import Stored
from runwire.store.wakeups import Wakeups
from runwire_protocol.values import Json

logger = logging.getLogger(__name__)

Settle: TypeAlias = Callable[[bool], None]
"""It is told whether a transaction is known to have committed. One that is not may still have."""


class LocalWorker(Protocol):
    @property
    def has_runs(self) -> bool: ...

    def reserve(self, db: Transaction, stored: Stored, run_id: str) -> Settle | None:
        """If there is room, have the transaction lease the run that it has added to an idle thread.

        Settling starts the run from `stored`, or else wakes the workers.
        """


@dataclass
class Node:
    settings: Settings
    agents: Mapping[str, Agent]
    db: Database
    wakeups: Wakeups
    hub: Hub
    meter: Meter
    vault: Vault
    policy: Policy | None = None
    handlers: Handlers | None = None
    """Those of the project's `auth`."""
    http: Http = field(default_factory=Http)
    user: User | None = None
    """The caller. With none, the node acts for the server itself, or there is no auth."""
    headers: Mapping[str, str] = field(default_factory=dict)
    """Those of the caller's headers that `http.configurable_headers` passes on to graphs."""
    watched: set[str] | None = None
    """The threads that the handlers have let one connection read, to be asked about again."""
    pace: Pace = field(default_factory=Pace)
    worker: LocalWorker | None = None
    keep_traceback: Callable[[BaseException], str] | None = None
    """Only `runwire dev` has it. It gives a reference, with which the error's message is to end."""
    answer_insider: Callable[[httpx.Request], Awaitable[httpx.Response]] | None = None
    """It answers `get_client()` with no URL."""
    is_inside: bool = False
    """The request is such a one: the project's own code makes it, for the `user`."""
    factories: tuple[str, ...] = ()
    """The agents whose factories wait for its answer."""
    calling_threads: dict[object, str | None] = field(default_factory=dict)
    """For each such request that is under way, the thread of the run that makes it."""
    _rules: dict[str, StateRules] = field(default_factory=dict)

    @property
    def user_id(self) -> str | None:
        return self.user.id if self.user else None

    def runs_graph_of(self, agent_name: str) -> bool:
        return self.settings.role != "api" and agent_name in self.agents

    def known_rules(self, agent_name: str) -> StateRules | None:
        """Give an agent's rules, unless its factory has yet to give a graph."""
        agent = self.agents.get(agent_name)
        if agent_name not in self._rules and agent and not agent.factory:
            self._rules[agent_name] = StateRules(agent, agent.graph)
        return self._rules.get(agent_name)

    def rules_of(self, agent_name: str, graph: Graph) -> StateRules:
        """Give the rules of a graph that the agent has given. Requests go by its newest."""
        agent = self.agents[agent_name]
        if agent.factory or agent_name not in self._rules:
            self._rules[agent_name] = StateRules(agent, graph)
        return self._rules[agent_name]

    def check_takes_messages(self, agent_name: str) -> None:
        if rules := self.known_rules(agent_name):
            rules.conversation.check_takes_messages()

    async def load_rules(
        self, agent_name: str, values: Json | None = None, anew: bool = False
    ) -> StateRules:
        """Give an agent's rules for a request, whose context has those `values`."""
        if not anew and (known := self._rules.get(agent_name)):
            return known
        with self.building(agent_name):
            known = None if anew else self.known_rules(agent_name)
            return known or await self.read_rules(agent_name, values)

    @contextlib.contextmanager
    def building(self, agent_name: str) -> Iterator[None]:
        """Refuse the request if the agent's factory fails inside. It may call the server too."""
        insider = Insider(self, self.user, factories=(*self.factories, agent_name))
        insider.is_over = agent_name in self.factories  # Its own calls would have it run for ever.
        try:
            with acting_as(insider):
                yield
        except Exception as error:
            logger.exception("The factory of agent %r failed.", agent_name)
            message = "The agent could not be built." + self.reference_to(error)
            raise Refusal(500, "agent_error", message) from None

    def reference_to(self, error: BaseException) -> str:
        """Give what ends the message of a graph's error. A refusal says all but its cause."""
        cause = error.__cause__ if isinstance(error, Refusal) else error
        return self.keep_traceback(cause) if self.keep_traceback and cause else ""

    async def read_rules(self, agent_name: str, values: Json | None = None) -> StateRules:
        """Have a factory give a graph that is not to be run. What it raises is raised here."""
        setup = Setup(
            agent_name=agent_name,
            agent=self.agents[agent_name],
            thread_id=new_id(),
            run_id=new_id(),
            caller=self.user,
            values=values or {},
        )
        store = memory_for(self.db, self.user_id, setup.agent.store_config)
        with as_tenant():
            async with setup.graph_to_read(store) as graph:
                return self.rules_of(agent_name, graph)
