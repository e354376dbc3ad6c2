"""One serving process: loads the agents and runs them under uvicorn until it is told to stop."""

import asyncio
import faulthandler
import gc
import logging
import os
import signal
import socket
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import uvicorn
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

from runwire import logs
from runwire.cli.serve.heads import BoundedHeads
from runwire.cli.serve.stalls import dropping_stalled
from runwire.engine.loading.modules import Importer, describe_failure
from runwire.engine.loading.options import load_options
from runwire.engine.loading.project import Project, load_agents, read_project
from runwire.errors import SetupError
from runwire.identity import Policy
from runwire.settings import Settings, read_settings

if TYPE_CHECKING:
    from runwire.engine.agent import Agent
    from runwire.server import Runwire

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Ready:
    agents: list[str]
    prefix: str
    """The path under which its routes are."""
    shows_tips: bool
    has_console: bool


Announce: TypeAlias = Callable[[Ready], None]
Adapt: TypeAlias = Callable[[Project, Settings], tuple[Callable[..., "Runwire"], Settings]]
"""Called before any of the project's code is loaded. It gives the app's maker, and its settings."""

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
_EXIT_SECONDS = 3
# Longer than common proxies keep an idle connection, so that they never reuse a closing one.
_KEEP_ALIVE_SECONDS = 75


@dataclass(frozen=True)
class NodeOptions:
    targets: list[str]
    config: Path | None
    role: str | None
    access_log: bool
    log_level: str
    host: str
    needs_auth: bool
    policy: str | None
    client_context: list[str]
    full_state: bool = False
    import_messages: bool = False
    client_routing: bool = False
    a2ui: bool = False


class _Server(uvicorn.Server):
    """Starts the app itself, as a failure in ASGI lifespan would come out as a traceback."""

    def __init__(self, app: "Runwire", access_log: bool, on_ready: Callable[[], None]) -> None:
        config = uvicorn.Config(
            app,
            http=dropping_stalled(BoundedHeads, app.settings.stall_seconds),
            ws=dropping_stalled(WebSocketsSansIOProtocol, app.settings.stall_seconds),
            # A message that is only somewhat too large is rejected, and its socket stays open.
            ws_max_size=2 * app.settings.max_socket_message_bytes,
            ws_per_message_deflate=False,  # Its buffers would be most of an idle socket's memory.
            lifespan="off",
            log_config=None,
            access_log=access_log,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=_EXIT_SECONDS,
        )
        super().__init__(config)
        self._app = app
        self._on_ready = on_ready

    def run(self, sockets: list[socket.socket] | None = None) -> None:
        """asyncio stops its loop for an exit in any callback, and only a signal may end a node."""
        with asyncio.Runner(loop_factory=self.config.get_loop_factory()) as runner:
            loop = runner.get_loop()
            serving = loop.create_task(self.serve(sockets), name="runwire-serve")
            while not serving.done():
                try:
                    loop.run_until_complete(serving)
                except (SystemExit, KeyboardInterrupt):
                    if not serving.done():
                        logger.exception("A callback tried to exit. The server goes on.")
            serving.result()

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await self._app.start()
        tune_collector()
        await super().startup(sockets)
        if not self.should_exit:
            self._on_ready()

    async def serve(self, sockets: list[socket.socket] | None = None) -> None:
        # uvicorn raises a signal again once it has dealt with it. A clean stop should exit with 0.
        for number in STOP_SIGNALS:
            signal.signal(number, self.handle_exit)
        try:
            await super().serve(sockets)
        finally:
            await self._app.stop()
            if self.started:
                _exit_soon()


def tune_collector() -> None:
    """A full collection would walk all that was imported, and hold up every stream meanwhile."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(10_000)


def run_node(
    options: NodeOptions, listener: socket.socket, announce: Announce, adapt: Adapt | None = None
) -> None:
    configure_logging(options.log_level)
    faulthandler.enable()  # After a segfault, the log names the line.
    project = read_project(options.targets, options.config)
    settings = _settings_for(options, project)
    logs.use_format(settings.log_format)  # The project's `env` may have set it.

    # After the project's `env` is applied, and before its folders can hide any of our imports.
    from runwire.server import Runwire

    make_app, settings = adapt(project, settings) if adapt else (Runwire, settings)
    agents = load_agents(project) if project.targets else _load_demos()
    agents = {name: _allowing(agent, options.client_context) for name, agent in agents.items()}
    if options.full_state:
        agents = {name: replace(agent, full_state=True) for name, agent in agents.items()}
    if options.import_messages:
        agents = {name: replace(agent, import_messages=True) for name, agent in agents.items()}
    if options.client_routing:
        agents = {name: replace(agent, client_routing=True) for name, agent in agents.items()}
    if options.a2ui:
        agents = {name: replace(agent, a2ui=True) for name, agent in agents.items()}
    if options.needs_auth and not settings.secret_key:
        _check_takes_no_context(agents)
    policy = _load_policy(options.policy, project) if options.policy else None
    has_routes = settings.role != "worker"
    asked = load_options(project)
    app = make_app(agents, settings, policy=policy, project=asked)
    shows_tips = has_routes and not project.targets
    ready = Ready(list(agents), asked.http.mount_prefix, shows_tips, has_routes)
    _Server(app, options.access_log, partial(announce, ready)).run([listener])


def _settings_for(options: NodeOptions, project: Project) -> Settings:
    settings = read_settings()
    if options.needs_auth and not (settings.checks_tokens or project.auth or settings.no_auth):
        raise SetupError(
            f"On {options.host}, anyone who can reach this machine could run your agents and read "
            "every thread. Set RUNWIRE_JWT_SECRET or RUNWIRE_JWKS_URL, give langgraph.json an "
            "`auth`, use --host 127.0.0.1, or add --no-auth if something else guards the port."
        )
    hosts = [*settings.allowed_hosts, options.host]
    no_auth = settings.no_auth or not options.needs_auth
    return settings.model_copy(
        update={"role": options.role or settings.role, "allowed_hosts": hosts, "no_auth": no_auth}
    )


def _allowing(agent: "Agent", keys: list[str]) -> "Agent":
    """Let clients set those keys of the context, besides any that the agent allows."""
    if not keys or agent.client_context is True:
        return agent
    return replace(agent, client_context="*" in keys or {*(agent.client_context or ()), *keys})


def _check_takes_no_context(agents: dict[str, "Agent"]) -> None:
    for name, agent in agents.items():
        if agent.client_context:
            raise SetupError(
                f"Clients may set the context of {name!r}, which can hold secrets. Beyond "
                "loopback, the key that seals those must not be in the database. Give every node "
                "the same RUNWIRE_SECRET_KEY, such as the output of `openssl rand -hex 32`."
            )


def _load_policy(location: str, project: Project) -> Policy:
    name, _, attribute = location.rpartition(":")
    if not name:
        raise SetupError("Write --policy as file.py:function or module:function.")
    source = Path(name).absolute() if name.endswith(".py") else name
    try:
        policy: Policy = getattr(Importer([Path.cwd(), *project.roots]).load(source), attribute)
    except Exception as error:
        raise SetupError(f"Cannot load --policy: {describe_failure(error, source)}") from error
    return policy


def _load_demos() -> dict[str, "Agent"]:
    from runwire_agents import demo_agents

    try:
        return demo_agents()
    except SystemExit as error:
        # They refuse a bad RUNWIRE_MODEL as any script would. With --workers, say it once.
        raise SetupError(str(error)) from None


def configure_logging(level: str) -> None:
    logs.use_format(read_settings().log_format)
    logging.getLogger("runwire").setLevel(level)
    logging.getLogger("uvicorn.access").setLevel(logging.INFO)
    logging.getLogger("uvicorn.error").addFilter(_is_not_a_cut)


def _is_not_a_cut(record: logging.LogRecord) -> bool:
    """Runwire cuts a stream on purpose, so that a client does not take its end for success."""
    return "returned without completing response" not in str(record.msg)


def _exit_soon() -> None:
    """Python waits for its threads, and a `def` tool of a run that was handed on may never end."""
    timer = threading.Timer(_EXIT_SECONDS, os._exit, [0])
    timer.name = "runwire-exit"
    timer.daemon = True
    timer.start()
