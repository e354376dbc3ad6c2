"""`runwire serve`: its flags, its port and what it prints."""

import errno
import ipaddress
import json
import shlex
import shutil
import socket
import sys
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from runwire.client import DEFAULT_URL
from runwire.errors import SetupError

if TYPE_CHECKING:
    from runwire.cli.serve.node import Ready


class _Role(StrEnum):
    ALL = "all"
    API = "api"
    WORKER = "worker"


class LogLevel(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


def serve(
    targets: Annotated[
        list[str] | None,
        typer.Argument(metavar="TARGET", help="NAME=file.py:attr or NAME=module:attr."),
    ] = None,
    config: Annotated[Path | None, typer.Option(help="A langgraph.json to read.")] = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    role: Annotated[
        _Role | None, typer.Option(help="Serve routes, run graphs, or (by default) both.")
    ] = None,
    workers: Annotated[int, typer.Option(min=1, help="How many processes share the port.")] = 1,
    no_auth: Annotated[
        bool, typer.Option("--no-auth", help="Listen beyond loopback with no token settings.")
    ] = False,
    policy: Annotated[
        str | None,
        typer.Option(help="file.py:attr of a function that grants watching and approving."),
    ] = None,
    client_context: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEYS", help="Keys of the context that clients may set, with commas. * is all."
        ),
    ] = None,
    full_state: Annotated[
        bool,
        typer.Option(
            "--full-state",
            help="Give signed-in clients of LangGraph's SDK system messages and private keys too.",
        ),
    ] = False,
    import_messages: Annotated[
        bool,
        typer.Option("--import-messages", help="Take posted messages of every role."),
    ] = False,
    client_routing: Annotated[
        bool,
        typer.Option(
            "--client-routing",
            help="Let signed-in clients of LangGraph's SDK choose what runs next, as with `goto`.",
        ),
    ] = False,
    a2ui: Annotated[
        bool, typer.Option("--a2ui", help="Have CopilotKit's pages draw A2UI surfaces.")
    ] = False,
    access_log: Annotated[bool, typer.Option("--access-log", help="Log each request.")] = False,
    log_level: Annotated[LogLevel, typer.Option(help="For Runwire's own log.")] = LogLevel.INFO,
) -> None:
    """Serve graphs over HTTP.

    With no target it reads ./langgraph.json, and with none there it serves the demo agents.
    """
    # Here, so that the other commands start without the server's imports.
    from runwire.cli.serve.node import NodeOptions, run_node
    from runwire.cli.serve.workers import run_workers

    with listen(host, port) as listener:
        needs_auth = not no_auth and not ipaddress.ip_address(listener.getsockname()[0]).is_loopback
        options = NodeOptions(
            targets or [],
            config,
            role and role.value,
            access_log,
            log_level.name,
            host,
            needs_auth,
            policy,
            ",".join(client_context or ()).replace(",", " ").split(),
            full_state=full_state,
            import_messages=import_messages,
            client_routing=client_routing,
            a2ui=a2ui,
        )
        url = url_of(host, listener)
        if workers == 1:
            run_node(options, listener, partial(announce, url))
        else:
            run_workers(workers, options, listener, partial(announce, url))


def url_of(host: str, listener: socket.socket) -> str:
    return f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"


def address_of(host: str, port: int) -> tuple[socket.AddressFamily, tuple[Any, ...]]:
    try:
        # IPv4 first: `localhost` has both kinds, and more clients try that one.
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
    except (OSError, UnicodeError):
        raise SetupError(f"--host {host!r} is not a known address. Try 127.0.0.1.") from None
    return family, address


def listen(host: str, port: int) -> socket.socket:
    family, address = address_of(host, port)
    try:
        listener = socket.create_server(address, family=family, backlog=2048)
        # The kernel would take megabytes for each reader that has stopped reading.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, 16 * 1024)
        return listener
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise SetupError(
                f"Port {port} on {host} is in use. Stop what uses it, or pick another with --port."
            ) from None
        raise SetupError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --host or --port."
        ) from None


def announce(url: str, ready: "Ready") -> None:
    url += ready.prefix
    lines = [f"Runwire is ready at {url}", f"Agents: {', '.join(ready.agents)}"]
    if ready.has_console:
        lines.append(f"Console: {url}/console")
    if ready.shows_tips:
        lines += _tips(url, ready.agents[0])
    print("\n".join(lines), flush=True)


def _tips(url: str, agent: str) -> list[str]:
    message = {"id": "m1", "role": "user", "content": "Where is order A1002?"}
    body = json.dumps({"threadId": "t1", "runId": "r1", "messages": [message]})
    return [
        "",
        "These are the demo agents. In another terminal, try:",
        f"  {_command()} chat" + ("" if url == DEFAULT_URL else f" --url {url}"),
        f"  curl -N {url}/agents/{agent} -H 'Content-Type: application/json' -d '{body}'",
        f"Every route is described at {url}/docs",
        f"To serve your own graph: {_command()} serve agent.py:graph",
    ]


def _command() -> str:
    """How to call Runwire from a shell, in which its environment may not be active."""
    script = Path(sys.executable).with_name("runwire")
    if not script.exists():
        return f"{shlex.quote(sys.executable)} -m runwire"
    if shutil.which("runwire") == str(script):
        return "runwire"
    inside = script.parent.parent.is_relative_to(Path.cwd())
    return shlex.quote(str(script.relative_to(Path.cwd()) if inside else script))
