"""Opening what an import or an adoption needs: the databases, and the agents' graphs."""

import contextlib
from collections.abc import AsyncIterator, Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

import psycopg

from runwire.engine.agent import Agent
from runwire.engine.context.config import Setup, is_reserved
from runwire.engine.internals.stores import STORE_MIGRATIONS
from runwire.engine.memory.store import scratch_for
from runwire.engine.messages.convert import new_id
from runwire.engine.safeguards import check_checkpointers, check_environment
from runwire.errors import SetupError
from runwire.identity import User
from runwire.runs.importing.adopting import Adoption
from runwire.runs.importing.choosing import AgentChoice
from runwire.runs.importing.drafting import Target
from runwire.runs.importing.giving import Giver
from runwire.runs.importing.memories import MemoryImport
from runwire.runs.importing.owners import Owners
from runwire.runs.importing.report import Part, Report
from runwire.runs.importing.threads import ThreadImport, first_owner
from runwire.runs.services.handlers import Handlers
from runwire.settings import Settings
from runwire.store.database import Database
from runwire.store.opening import open_database, open_database_as_is
from runwire.store.source.connection import Source, open_source
from runwire.store.url import conninfo_for
from runwire.store.vault import open_vault

StartReport: TypeAlias = Callable[[Part], Report]

_PATIENCE_SECONDS = 60
"""How long an outage of Runwire's database is waited out."""
_FACTORY_ADVICE = (
    ". Its factory gets no context, and of a user only an owner's id. "
    "If it needs more, give one of its graphs as the target."
)


@dataclass(frozen=True)
class Scope:
    parts: Collection[str]
    thread_ids: list[str] | None
    owners: Owners
    handlers: Handlers | None
    is_dry: bool


@dataclass(frozen=True)
class Plan:
    url: str = field(repr=False)
    schema: str | None
    scope: Scope
    choice: AgentChoice
    metadata_keys: Collection[str]
    context_keys: Collection[str]


async def run_import(
    plan: Plan, agents: Mapping[str, Agent], settings: Settings, start: StartReport
) -> None:
    scope = plan.scope
    check_environment()
    check_checkpointers({name: agent.graph for name, agent in agents.items()})
    if plan.choice.fixed not in (None, *agents):
        raise SetupError(f"--agent names none of the targets, which are {', '.join(agents)}.")
    if reserved := next(filter(is_reserved, plan.context_keys), None):
        raise SetupError(f"--context names {reserved!r}, which is the server's own.")
    async with _explaining_errors(), contextlib.AsyncExitStack() as stack:
        source = await stack.enter_async_context(open_source(_conninfo(plan.url), plan.schema))
        takes_threads = "threads" in scope.parts and source.has_threads
        takes_memories = "memories" in scope.parts and source.has_memories
        if not (takes_threads or takes_memories):
            raise SetupError(
                f"--from has no tables of LangGraph's with {' or '.join(scope.parts)}. "
                "Check the database's name, and any --schema."
            )
        targets = {}
        for name, agent in agents.items() if takes_threads else ():
            targets[name] = await _target(stack, name, agent, source, scope)
        opening = open_database_as_is if scope.is_dry else open_database
        db = await opening(stack, settings, STORE_MIGRATIONS)
        db = db and _patient(db)
        if takes_threads:
            await ThreadImport(
                source=source,
                db=db,
                settings=settings,
                targets=targets,
                choice=plan.choice,
                owners=scope.owners,
                handlers=scope.handlers,
                metadata_keys=plan.metadata_keys,
                context_keys=plan.context_keys,
                is_dry=scope.is_dry,
                report=start("threads"),
            ).run(scope.thread_ids)
        if takes_memories:
            configs, report = [agent.store_config for agent in agents.values()], start("memories")
            await MemoryImport(source, db, configs, scope.owners, scope.is_dry, report).run()


async def run_adoption(
    scope: Scope, agent: str | None, settings: Settings, start: StartReport
) -> None:
    async with _explaining_errors(), contextlib.AsyncExitStack() as stack:
        db = await open_database_as_is(stack, settings, STORE_MIGRATIONS)
        if db is None:
            raise SetupError("Runwire has no data here. Check RUNWIRE_DATABASE_URL, or the folder.")
        db = _patient(db)
        giver = Giver(db, await open_vault(db, settings), scope.handlers)
        adoption = Adoption(db, giver, scope.owners, agent, scope.is_dry)
        if "threads" in scope.parts:
            if not scope.thread_ids:
                await adoption.adopt_assistants(lambda: start("assistants"))
                await adoption.adopt_schedules(lambda: start("schedules"))
            await adoption.adopt_threads(start("threads"), scope.thread_ids)
        if "memories" in scope.parts:
            await adoption.adopt_memories(start("memories"))


def _patient(db: Database) -> Database:
    return db.with_patience(_PATIENCE_SECONDS).outlasting_timeouts()


def _conninfo(url: str) -> str:
    try:
        return conninfo_for(url)
    except SetupError as error:
        raise SetupError(str(error).replace("RUNWIRE_DATABASE_URL", "--from")) from None


@contextlib.asynccontextmanager
async def _explaining_errors() -> AsyncIterator[None]:
    try:
        yield
    except psycopg.Error as error:
        reason = error.diag.message_primary or error
        raise SetupError(f"It has stopped, and can be run again: {reason}") from None


async def _target(
    stack: contextlib.AsyncExitStack, name: str, agent: Agent, source: Source, scope: Scope
) -> Target:
    """A factory makes one graph, which stands for all that it makes."""

    async def build(caller: User | None) -> Target:
        setup = Setup(
            agent_name=name, agent=agent, caller=caller, thread_id=new_id(), run_id=new_id()
        )
        store = scratch_for(None, is_signed_in=False)
        try:
            graph = await stack.enter_async_context(setup.graph_to_read(store))
            return Target.of(name, agent, graph)
        except Exception as error:
            reason = f"Cannot build {name!r}: {type(error).__name__}: {error}"
            raise SetupError(reason + (_FACTORY_ADVICE if is_tailored else "")) from error

    is_tailored = agent.factory and agent.factory.takes_arguments
    try:
        return await build(None)
    except SetupError:
        owner = await first_owner(source, scope.owners, scope.thread_ids) if is_tailored else None
        if owner is None:
            raise
    return await build(User(owner))
