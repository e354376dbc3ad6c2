"""A static breakpoint, or the end of the step budget. No code waits for an answer there."""

from typing import Any

from runwire_protocol.interrupts.decisions import Resolution
from runwire_protocol.interrupts.forms.base import OfferedForm, offered_schema
from runwire_protocol.values import Json


class BreakpointForm(OfferedForm):
    """An approval lets the graph go on. It cannot be told no, so a denial ends the turn."""

    def approval(self, decision: Resolution, arguments: Json | None) -> None:
        return None

    def denials(self, decision: Resolution) -> list[Any]:
        return []


def breakpoint_schema(args_schema: Json | None = None) -> Json:
    """Make the schema that is offered. With `args_schema`, the pending call can be edited."""
    allowed = ["approve", "reject"] if args_schema is None else ["approve", "edit", "reject"]
    # In LangGraph, one goes on from a breakpoint with `None`, so clients may send that too.
    return offered_schema(allowed, args_schema or {}) | {"type": ["object", "boolean", "null"]}
