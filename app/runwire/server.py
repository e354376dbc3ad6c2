"""`Runwire`: the ASGI app, and the life of the node behind it."""

import asyncio
import contextlib
import logging
import signal
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from types import FrameType
from typing import Any

from langgraph_sdk import Auth
from starlette.types import ASGIApp, Receive, Scope, Send

from runwire.api.app import create_app
from runwire.api.auth.authenticate import OWN_APP, Authenticator
from runwire.api.auth.gate import GUARDS, HOST_APP
from runwire.api.auth.login import Login
from runwire.api.auth.mounts import Guards
from runwire.api.auth.origins import HAS_LOGIN
from runwire.api.auth.sessions import Verifier
from runwire.api.auth.socket_guard import TRIAL, answer_trial, verifier_for_socket, verifier_through
from runwire.api.auth.tokens import Tokens
from runwire.api.common import Service
from runwire.api.site.prefix import Prefixed
from runwire.api.site.site import Site
from runwire.dialects import DIALECTS
from runwire.dialects.langgraph import inside
from runwire.dialects.langgraph.crons import read_call
from runwire.engine.agent import Agent
from runwire.engine.internals import hooks, sdk_clients
from runwire.engine.internals.stores import STORE_MIGRATIONS
from runwire.engine.memory.store import prepare_memory
from runwire.engine.safeguards import check_checkpointers, check_environment
from runwire.errors import SetupError
from runwire.identity import Policy
from runwire.project import ProjectOptions
from runwire.runs.schedules.ticker import Ticker
from runwire.runs.services.handlers import Handlers
from runwire.runs.services.hub import Hub
from runwire.runs.services.meter import Meter
from runwire.runs.services.node import Node
from runwire.runs.services.trials import try_factories
from runwire.runs.upkeep import webhooks
from runwire.runs.upkeep.delays import Delays
from runwire.runs.upkeep.expiry import Expiry
from runwire.runs.upkeep.memories import Sweeper
from runwire.runs.upkeep.retention import Retention
from runwire.runs.worker.worker import Worker
from runwire.settings import Settings, read_settings
from runwire.store.opening import open_database
from runwire.store.vault import open_vault
from runwire.store.wakeups import Carrier, PostgresCarrier, RedisCarrier, Wakeups
from runwire_protocol.frames import is_id

logger = logging.getLogger(__name__)


class Runwire:
    """Serves graphs as durable AG-UI agents. Run it alone, or mount it in another ASGI app.

    It starts with the ASGI lifespan. A mounted app gets none, so it starts on its first request,
    or earlier if the host is made with `FastAPI(lifespan=runwire.lifespan)`.

    `auth` is a FastAPI dependency that gives the caller, as a `User` or an id. It takes the place
    of the token settings. With neither, a mount is guarded by its host's `dependencies`.
    `policy` says who else may watch a thread, and who may approve. `project` has what a
    `langgraph.json` asks for. Its `auth`, a `langgraph_sdk.Auth`, can also be given as `auth`.
    """

    def __init__(
        self,
        graphs: Mapping[str, Any],
        settings: Settings | None = None,
        *,
        auth: Callable[..., Any] | Auth | None = None,
        policy: Policy | None = None,
        project: ProjectOptions | None = None,
    ) -> None:
        self.agents: dict[str, Agent] = {}
        for name, graph in graphs.items():
            if not is_id(name):
                raise SetupError(f"{name!r} cannot be part of a URL. Give the agent another name.")
            self.agents[name] = graph if isinstance(graph, Agent) else Agent(graph)
        check_environment()
        sdk_clients.send_to(inside.answer)
        check_checkpointers({name: agent.graph for name, agent in self.agents.items()})
        self.settings = settings or read_settings()
        self._project = project = project or ProjectOptions()
        auth = auth or project.auth
        login = Handlers(auth) if isinstance(auth, Auth) else auth
        self._handlers = login if isinstance(login, Handlers) else None
        self._verify, self._policy = _verifier(login, self.settings), policy
        if policy and not self._verify:
            raise SetupError(
                "A policy needs users. Set RUNWIRE_JWT_SECRET or RUNWIRE_JWKS_URL, or pass `auth`."
            )
        self._guards = Guards()
        self._http, self._site = project.http, None
        self._entrance: ASGIApp = self._answer
        if project.app:
            self._site = Site(project.app, self._answer, self._verify, self._http, self.settings)
            self._http = self._http.model_copy(update={"cors": self._site.cors})
            if self.settings.role != "worker":
                self._entrance = self._site
        if project.http.mount_prefix:
            self._entrance = Prefixed(self._entrance, project.http.mount_prefix)
        self._app: ASGIApp | None = None
        self._running: contextlib.AsyncExitStack | None = None
        self._changing = asyncio.Lock()
        self._hurry = asyncio.Event()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._follow_lifespan(receive, send)
            return
        if self._app is None:
            await self.start()
        scope[OWN_APP] = self._app
        if scope["type"] == "websocket":
            scope[GUARDS] = self._verifier_of_socket(scope)
        await self._entrance(scope, receive, send)

    def _verifier_of_socket(self, scope: Scope) -> Verifier | None:
        """The user's code may go by a request's method or path, so a socket is tried as a POST."""
        if "router" in scope and not self._verify:
            return verifier_for_socket(scope)
        if self._site or self._handlers:
            return verifier_through(self, scope.get("root_path", ""))
        return None

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        assert self._app is not None
        scope[HOST_APP] = scope.get("app")
        guards = None if self._verify else self._guards.verifier_for(scope)
        scope[HAS_LOGIN] = bool(guards) or isinstance(self._verify, Login | Authenticator)
        if TRIAL in scope:  # A socket's sign-in, sent as a POST. `socket_guard` says why.
            await answer_trial(self._verify or guards, scope, receive, send)
            return
        if scope["type"] != "websocket":
            scope[GUARDS] = guards
        await self._app(scope, receive, send)

    async def _follow_lifespan(self, receive: Receive, send: Send) -> None:
        await receive()
        try:
            await self.start()
        except Exception as error:
            if not isinstance(error, SetupError):
                logger.exception("Runwire could not start.")
            await send({"type": "lifespan.startup.failed", "message": str(error)})
            return
        await send({"type": "lifespan.startup.complete"})
        await receive()
        await self.stop()
        await send({"type": "lifespan.shutdown.complete"})

    @contextlib.asynccontextmanager
    async def lifespan(self, host: object = None) -> AsyncIterator[None]:
        """Run for as long as the context lasts."""
        await self.start()
        try:
            yield
        finally:
            await self.stop()

    async def start(self) -> None:
        """Connect, migrate and begin work, unless that is done. Raises `SetupError`."""
        async with self._changing:
            if self._running is None:
                async with contextlib.AsyncExitStack() as stack:
                    if self._site:  # Graphs may need what it sets up, so it outlasts them.
                        await stack.enter_async_context(self._site.running())
                    app = create_app(await self._open(stack), self._verify, DIALECTS, self._http)
                    self._app, app.beside = app, self._project.app
                    self._running = stack.pop_all()

    async def stop(self) -> None:
        """Cut the streams, hand the runs over and disconnect."""
        async with self._changing:
            if self._running is not None:
                running, self._running = self._running, None
                await running.aclose()

    async def _open(self, stack: contextlib.AsyncExitStack) -> Service:
        settings = self.settings
        hooks.install()
        if settings.webhook_urls:
            webhooks.signer_for(settings)
        redis = RedisCarrier(settings.redis_url) if settings.redis_url else None
        db = await open_database(stack, settings, STORE_MIGRATIONS)
        await prepare_memory(db, self.agents.values())
        carrier: Carrier = redis or PostgresCarrier(db)
        stack.push_async_callback(carrier.close)
        wakeups = Wakeups(carrier)
        stack.push_async_callback(wakeups.flush)
        hub = Hub(db, wakeups, settings.poll_seconds)
        meter = Meter(db)
        stack.push_async_callback(meter.flush)
        vault = await open_vault(db, settings)
        node = Node(settings, self.agents, db, wakeups, hub, meter, vault, self._policy)
        node.handlers, node.http = self._handlers, self._http
        await try_factories(node)
        loops = [wakeups.send, wakeups.receive, hub.run, meter.run]
        worker = Worker(node)
        stack.callback(worker.close)
        loops += [worker.watchdog.run_journal, worker.leasing.run]
        if settings.role != "api":
            loops += [worker.poll, Sweeper(node).run, Ticker(node, read_call).run]
            loops.append(Delays(node).run)
            loops += [webhooks.Sender(node, url).run for url in settings.webhook_urls]
            if settings.retention_days is not None:
                loops.append(Retention(db, settings.retention_days).run)
            loops.append(Expiry(node, self._project.ttl).run)
        tasks = [
            asyncio.create_task(_restart_on_failure(work), name=work.__qualname__) for work in loops
        ]
        stack.push_async_callback(_cancel, tasks)
        stack.enter_context(self._stopping_on_signals())
        self._hurry.clear()
        stack.push_async_callback(worker.drain, self._hurry)
        service = Service(node, asyncio.Future(), worker.watchdog)
        node.answer_insider = inside.Inside(service, has_users=bool(self._verify)).answer
        stack.callback(service.draining.set_result, None)
        return service

    @contextlib.contextmanager
    def _stopping_on_signals(self) -> Iterator[None]:
        """Stop before the ASGI server hears of a signal: it would wait for our streams for ever."""
        loop = asyncio.get_running_loop()
        stopping: list[asyncio.Task[None]] = []
        handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
        theirs = {number: handler for number, handler in handlers.items() if callable(handler)}
        if threading.current_thread() is not threading.main_thread():
            theirs = {}

        def begin(number: signal.Signals) -> None:
            if stopping:  # A second signal does not wait for runs to come to rest.
                self._hurry.set()
                return
            stopping.append(loop.create_task(self.stop(), name="runwire-stop"))
            stopping[0].add_done_callback(lambda _: theirs[number](number, None))

        def ours(number: int, frame: FrameType | None) -> None:
            loop.call_soon_threadsafe(begin, signal.Signals(number))

        for number in theirs:
            signal.signal(number, ours)
        try:
            yield
        finally:
            for number, handler in theirs.items():
                if signal.getsignal(number) is ours:
                    signal.signal(number, handler)


def _verifier(auth: Callable[..., Any] | Handlers | None, settings: Settings) -> Verifier | None:
    if isinstance(auth, Handlers):
        return Authenticator(auth.authenticate, settings)
    if auth:
        return Login(auth)
    return Tokens(settings) if settings.checks_tokens else None


async def _restart_on_failure(work: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await work()
        except Exception:
            logger.exception("%s failed, and starts again.", work.__qualname__)
            await asyncio.sleep(0.5)


async def _cancel(tasks: list[asyncio.Task[None]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks, timeout=2)
