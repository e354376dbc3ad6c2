"""Reading what the user types: lines, JSON, patches and answers to interrupts."""

import asyncio
import json
import re
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ag_ui.core import Interrupt

from runwire.cli.chat_screen import as_json, one_line
from runwire.errors import RunwireError

EDIT_USAGE = "/edit add|replace|remove PATH [JSON], or /edit with a whole JSON Patch"
_VERDICT = re.compile(r"(y|yes)[.!]?|(n|no)[,.!]?( .*)?|(e|edit) +\{.*", re.IGNORECASE)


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


def gated_call(interrupt: Interrupt) -> dict[str, Any]:
    """The `tool` and `args` that wait for approval, or nothing."""
    marks: dict[str, Any] = (interrupt.metadata or {}).get("runwire", {})
    return marks if "tool" in marks else {}


def is_approval(interrupt: Interrupt) -> bool:
    return "approved" in (interrupt.response_schema or {}).get("properties", {})


def is_verdict(interrupt: Interrupt, line: str) -> bool:
    """A tool's own `interrupt()` may want a verdict or any other answer, so the line decides."""
    in_tool = bool(gated_call(interrupt)) and not interrupt.response_schema
    return is_approval(interrupt) or (in_tool and _VERDICT.fullmatch(line) is not None)


def describe(interrupt: Interrupt) -> str:
    """What is being asked. It is never shortened, since a decision is about all of it."""
    if not gated_call(interrupt):
        return question_in(interrupt)
    call = describe_call(interrupt)
    return call if is_approval(interrupt) else f"{call}: {question_in(interrupt)}"


def describe_call(interrupt: Interrupt) -> str:
    call = gated_call(interrupt)
    if "args" not in call:
        return f"{one_line(call['tool'])} (its arguments are too large: see `runwire approvals`)"
    return f"{one_line(call['tool'])} {as_json(call.get('args'))}"


def question_in(interrupt: Interrupt) -> str:
    raw = (interrupt.metadata or {}).get("langgraph", {}).get("raw")
    message = interrupt.message or (raw if isinstance(raw, str) else "")
    if isinstance(raw, dict):
        raw = {key: value for key, value in raw.items() if key not in ("message", "responseSchema")}
    details = "" if raw in (None, {}, message) else as_json(raw)
    return f"{one_line(message)} {details}".strip() or one_line(interrupt.reason)
