"""Interrupts as clients knew them before AG-UI 1.0: a CUSTOM event, then a plain RUN_FINISHED."""

from runwire_protocol import events
from runwire_protocol.fitting import fit_interrupts
from runwire_protocol.interrupts.body import InterruptBody, question_in
from runwire_protocol.messages import marks, marks_of
from runwire_protocol.values import MAX_VALUE_BYTES, Event, encode
from runwire_protocol.view import View


def ending(finished: Event, interrupts: list[InterruptBody]) -> list[Event]:
    """Give a run's last events in the old form. Only marks show that the thread is paused."""
    if not interrupts:
        return [finished]
    # A value goes out as JSON within JSON, which can double its size.
    interrupts = fit_interrupts(interrupts, MAX_VALUE_BYTES // 2)
    values = [question_in(interrupt) for interrupt in interrupts]
    texts = [value if isinstance(value, str) else encode(value).decode() for value in values]
    plain = {key: value for key, value in finished.items() if key != "outcome"}
    asked = [events.custom("on_interrupt", text) for text in texts]
    return [*asked, plain | {"metadata": marks(**marks_of(finished), interrupts=interrupts)}]


def is_used(view: View) -> bool:
    """Tell whether the thread's open interrupts were sent in the old form."""
    return "interrupts" in marks_of(view.ending or {})
