"""How an interrupt reads in a terminal. Nothing is shortened: a decision is about all of it."""

from collections.abc import Iterable, Iterator
from typing import Any

from ag_ui.core import Interrupt
from jsonpointer import resolve_pointer

from runwire.cli.terminal.screen import Screen, as_json, one_line
from runwire_protocol.interrupts.questions import summary
from runwire_protocol.patch import diff
from runwire_protocol.values import Json

TOOL_CALL = "runwire:tool_call"
BREAKPOINT = "runwire:breakpoint"
BUDGET = "runwire:budget"
_SCHEMAS = ("responseSchema", "response_schema")


def marks_in(interrupt: Interrupt) -> Json:
    marks: Json = (interrupt.metadata or {}).get("runwire", {})
    return marks


def kind_of(interrupt: Interrupt) -> str | None:
    """Give the reason of a question that Runwire has put. A graph's own may give any reason."""
    is_ours = "onDeny" not in marks_in(interrupt) and interrupt.reason.startswith("runwire:")
    return interrupt.reason if is_ours else None


def show_question(
    screen: Screen, label: str, interrupt: Interrupt, colour: str | None = None
) -> None:
    """Show what is asked, and for a question that is put again, what has changed."""
    screen.block(label, _describe(interrupt) or [one_line(interrupt.reason)], colour)
    if "previous" not in marks_in(interrupt):
        return
    if changes := changes_in(interrupt):
        screen.block("  changed since it was last asked:", ["", *changes], colour)
    else:
        screen.line("  asked again, since the last answer could not be used", colour)


def value_lines(value: Any) -> list[str]:
    """Give what a graph gave to `interrupt()`: the question, then a line for each other field."""
    if not isinstance(value, dict):
        return [] if value is None else [_text(value)]
    fields = {key: item for key, item in value.items() if key not in _SCHEMAS}
    lead = next((key for key in ("message", "question") if key in fields), None)
    lines = [] if lead is None else [_text(fields.pop(lead))]
    # A value's own further lines are indented, so that none can pass for another field.
    details = (f"{key}: {_text(item)}".replace("\n", "\n  ") for key, item in fields.items())
    return [*lines, *details]


def changes_in(interrupt: Interrupt) -> list[str]:
    """Give a line for each thing that differs from when the question was last put."""
    marks = marks_in(interrupt)
    if not (previous := marks.get("previous")):
        return []
    of_call = []
    if previous.get("args") is not None and "args" in marks:
        of_call = list(_changes(previous["args"], diff(previous["args"], marks["args"])))
    if of_call and kind_of(interrupt) in (TOOL_CALL, BREAKPOINT):
        return of_call  # The value only says the same again, under longer paths.
    of_question = _changes(previous["question"], previous["changes"])
    return list(dict.fromkeys([*of_call, *of_question]))


def _changes(before: Any, patch: Iterable[Json]) -> Iterator[str]:
    for change in patch:
        path, old, new = change["path"], "nothing", "nothing"
        if change["op"] != "add":
            old = as_json(resolve_pointer(before, path))
        if change["op"] != "remove":
            new = as_json(change["value"])
        place = f"{one_line(path.removeprefix('/'))}: " if path else ""
        yield f"{place}was {old}, now {new}"


def _describe(interrupt: Interrupt) -> list[str]:
    kind, marks, message = kind_of(interrupt), marks_in(interrupt), interrupt.message or ""
    raw = (interrupt.metadata or {}).get("langgraph", {}).get("raw")
    call = [_describe_call(marks)] if "tool" in marks else []
    if kind == BUDGET:
        return [message]
    if kind == TOOL_CALL and call:
        # The approval middleware's own description ends with the call.
        repeated = f"\n\nTool: {marks['tool']}\nArgs: {marks.get('args')}"
        return [*call, message.removesuffix(repeated)]
    if kind == BREAKPOINT and isinstance(raw, dict):
        pending = (each["function"] for each in raw.get("toolCalls", ()))
        calls = call or [one_line(f"{each['name']} {each['arguments']}") for each in pending]
        return [message, *calls]
    # A message that only sums the value up would repeat it, and may be cut short.
    own_words = [message] if message and message != summary(raw) else []
    return [*own_words, *value_lines(raw), *(f"from {line}" for line in call)]


def _describe_call(marks: Json) -> str:
    if "args" not in marks:
        return f"{one_line(marks['tool'])} (its arguments are too large: see `runwire approvals`)"
    return f"{one_line(marks['tool'])} {as_json(marks['args'])}"


def _text(value: Any) -> str:
    return value if isinstance(value, str) else as_json(value)
