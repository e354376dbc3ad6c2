"""Reading what the user types: lines, JSON and patches."""

import asyncio
import json
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from runwire.errors import RunwireError

EDIT_USAGE = "/edit add|replace|remove PATH [JSON], or /edit with a whole JSON Patch"


def read_lines(deliver: Callable[[str | None], None]) -> None:
    """Call `deliver` in the event loop with each line of standard input, then with `None`."""
    loop = asyncio.get_running_loop()

    def read() -> None:
        # Not `sys.stdin` itself: Python aborts at exit if a thread still holds its lock.
        lines = open(sys.stdin.fileno(), errors="replace", closefd=False)  # noqa: SIM115
        with suppress(RuntimeError):  # The loop has closed.
            with lines, suppress(OSError):
                for line in lines:
                    loop.call_soon_threadsafe(deliver, line.strip())
            loop.call_soon_threadsafe(deliver, None)

    threading.Thread(target=read, name="runwire-chat-input", daemon=True).start()


def parse_json(text: str) -> Any:
    try:
        value = json.loads(text)
        json.dumps(value, allow_nan=False)
    except ValueError as error:
        raise RunwireError(f"That is not JSON: {error}.") from None
    return value


def parse_value(text: str) -> Any:
    """JSON, or else the text itself."""
    try:
        return parse_json(text)
    except RunwireError:
        if text.startswith(("{", "[")):
            raise
        return text


def parse_patch(text: str) -> list[dict[str, Any]]:
    parts: list[Any] = parse_json(text) if text.startswith("[") else text.split(maxsplit=2)
    match parts:
        case ["remove", str(path)]:
            return [{"op": "remove", "path": path}]
        case ["add" | "replace" as op, str(path), str(value)]:
            return [{"op": op, "path": path, "value": parse_value(value)}]
        case [*patch] if patch and all(isinstance(each, dict) for each in patch):
            return patch
    raise RunwireError(f"Write {EDIT_USAGE}.")


def parse_arguments(text: str, shown: Any) -> dict[str, Any]:
    """The arguments that were shown, with those of a JSON object put in their place."""
    changes = parse_json(text) if text.startswith("{") else None
    if not isinstance(changes, dict):
        raise RunwireError('Give the arguments to change as a JSON object: {"amount": 20}')
    return {**(shown if isinstance(shown, dict) else {}), **changes}
