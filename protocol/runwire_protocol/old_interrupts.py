"""Interrupts in ag-ui-langgraph's form, from before AG-UI 1.0 gave a run an outcome.

`Agent(legacy_interrupts=True)` asks for it. Each question goes out as a `CUSTOM` event, and a plain
`RUN_FINISHED` follows. Nothing in that form says that the thread is paused, so the interrupts go
along as a mark, where both folds find them.
"""

from runwire_protocol import events
from runwire_protocol.event_types import Event, RunFinished
from runwire_protocol.fitting import fit_interrupts
from runwire_protocol.interrupts.body import InterruptBody, question_in
from runwire_protocol.marks import marks, marks_of
from runwire_protocol.values import MAX_VALUE_BYTES, encode
from runwire_protocol.view import View


def ending(finished: RunFinished, interrupts: list[InterruptBody]) -> list[Event]:
    """Give the events that stand for `finished` in this form."""
    if not interrupts:
        return [finished]
    # A question goes out as JSON within JSON, which can double its size.
    interrupts = fit_interrupts(interrupts, MAX_VALUE_BYTES // 2)
    questions = [events.custom("on_interrupt", _as_text(question_in(one))) for one in interrupts]
    marked = marks_of(finished) | {"interrupts": interrupts}
    plain = finished | {"metadata": marks(**marked)}
    plain.pop("outcome", None)
    return [*questions, plain]


def _as_text(question: object) -> str:
    return question if isinstance(question, str) else encode(question).decode()


def were_sent(view: View) -> bool:
    """Tell whether the thread's open interrupts were sent in this form."""
    return view.ending is not None and "interrupts" in marks_of(view.ending)
