"""Decisions as clients of the LangGraph adapter sent them before AG-UI 1.0, in `forwardedProps`.

`runwire_protocol.old_interrupts` has the form in which such a client is sent the interrupt.
"""

import contextlib

from runwire_protocol.interrupts.body import question_in
from runwire_protocol.values import Json, parse
from runwire_protocol.view import View


def resume_in(forwarded_props: Json) -> list[Json]:
    """Give a decision in the old form as a `resume` entry. That form names no interrupt."""
    command = forwarded_props.get("command")
    if not isinstance(command, dict) or "resume" not in command:
        return []
    entry = {"interruptId": "", "status": "resolved", "payload": _parsed(command["resume"])}
    return [entry | {"asked": _parsed(command.get("interruptEvent"))}]


def interrupt_id_for(entry: Json, view: View) -> str | None:
    """Give the open interrupt that an entry from `resume_in` is for, if any.

    A client may repeat the question, which keeps a second click from deciding the next one.
    """
    for interrupt in view.interrupts:
        question = _parsed(question_in(interrupt))
        if entry["asked"] is None or entry["asked"] == question:
            return interrupt["id"]
    return None


def _parsed(value: object) -> object:
    """The old form sends JSON as a string, or as it is."""
    if isinstance(value, str):
        with contextlib.suppress(ValueError):
            return parse(value)
    return value
