"""What `runwire chat` and `runwire approvals` share: options, and how they fail."""

import asyncio
import getpass
from collections.abc import Coroutine
from contextlib import suppress
from typing import Annotated, Any

import typer

from runwire.cli.terminal.screen import one_line
from runwire.client import Unreachable
from runwire.errors import RunwireError

Url = Annotated[str, typer.Option(envvar="RUNWIRE_URL", help="The server's address.")]
Token = Annotated[
    str | None,
    typer.Option(envvar="RUNWIRE_TOKEN", help="A bearer token, if the server asks for one."),
]
Actor = Annotated[
    str | None, typer.Option(help="Your name in the audit trail.", show_default="your login name")
]


def name_actor(actor: str | None) -> str | None:
    with suppress(KeyError, OSError):  # A container's user may have no name.
        return actor or getpass.getuser()
    return None


def run_command(work: Coroutine[Any, Any, None]) -> None:
    """Run it, and turn a failure into one line and exit code 1."""
    try:
        asyncio.run(work)
    except RunwireError as error:
        advice = " Start `runwire serve`, or give --url." if isinstance(error, Unreachable) else ""
        typer.echo(one_line(f"{error}{advice}"), err=True)
        raise typer.Exit(1) from None
