"""`runwire export` and `runwire replay`: a thread's log as JSON Lines, and at its real pace."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer
from ag_ui.core import Event, RunStartedEvent
from jsonpatch import JsonPatchException
from jsonpointer import JsonPointerException
from pydantic import AwareDatetime, BaseModel, ValidationError

from runwire.cli.terminal.options import Token, Url, run_command
from runwire.cli.terminal.screen import Screen
from runwire.cli.terminal.transcript import Transcript
from runwire.client import DEFAULT_URL, Client
from runwire.errors import RunwireError
from runwire_protocol.commands import explain
from runwire_protocol.values import encode

BETWEEN_RUNS_SECONDS = 1.0
"""A thread may have waited for days for its user or an approver."""

Lines = AsyncGenerator[bytes, None]


class Entry(BaseModel):
    cursor: int
    at: AwareDatetime
    event: Event


def export(
    thread: Annotated[str, typer.Argument(help="The thread's id.")],
    url: Url = DEFAULT_URL,
    token: Token = None,
) -> None:
    """Write a thread's events as JSON Lines: cursor, commit time and event."""
    run_command(_export(_download(url, token, thread)))


def replay(
    source: Annotated[str, typer.Argument(help="An exported file, or else a thread's id.")],
    speed: Annotated[float, typer.Option(help="How many times faster. `inf` never waits.")] = 1,
    url: Url = DEFAULT_URL,
    token: Token = None,
) -> None:
    """Play a thread back at the pace at which it happened."""
    if not speed > 0:
        raise typer.BadParameter("The speed must be above 0.", param_hint="--speed")
    is_file = "/" in source or Path(source).is_file()  # No thread's id has a slash.
    run_command(_replay(_read(Path(source)) if is_file else _download(url, token, source), speed))


async def _download(url: str, token: str | None, thread_id: str) -> Lines:
    async with Client(url, token=token, retry_seconds=2, websocket=False) as client:
        cursor = None
        while True:
            page = await client.list_log(thread_id, limit=1000, cursor=cursor)
            for entry in page.items:
                yield encode(entry)
            if (cursor := page.next_cursor) is None:
                return


async def _read(path: Path) -> Lines:
    try:
        with path.open("rb") as file:
            for line in file:
                yield line
    except OSError as error:
        raise RunwireError(f"{path} cannot be read: {error.strerror}.") from None


async def _export(lines: Lines) -> None:
    async with aclosing(lines):
        async for line in lines:
            typer.echo(line)


class Pace:
    """Says when each entry is due, in seconds from the first."""

    def __init__(self, speed: float) -> None:
        self._speed = speed
        self._latest: datetime | None = None
        self._due = 0.0

    def due(self, entry: Entry) -> float:
        gap = max((entry.at - (self._latest or entry.at)).total_seconds(), 0)
        if isinstance(entry.event, RunStartedEvent):
            gap = min(gap, BETWEEN_RUNS_SECONDS)
        self._latest = entry.at
        self._due += gap / self._speed
        return self._due


async def _replay(lines: Lines, speed: float) -> None:
    screen, pace, number, start = Screen(), Pace(speed), 0, None
    transcript = Transcript(screen, "agent")
    try:
        async for line in lines:
            number += 1
            if line.strip():
                entry, start = Entry.model_validate_json(line), start or time.monotonic()
                await asyncio.sleep(start + pace.due(entry) - time.monotonic())
                transcript.show(entry.event)
    except ValidationError as error:
        raise RunwireError(f"Line {number} is no exported event: {explain(error)}") from None
    except (KeyError, JsonPatchException, JsonPointerException):
        raise RunwireError(f"Line {number} does not follow from the lines before it.") from None
    finally:
        screen.end_line()
        await lines.aclose()
