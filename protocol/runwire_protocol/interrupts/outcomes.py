"""What came of an interrupt, once the graph had left it. The audit trail shows it."""

from typing import Literal, TypeAlias

Outcome: TypeAlias = Literal[
    "delivered",  # `interrupt()` returned the answer, or the graph went on from its breakpoint.
    "call_skipped",  # It was denied, so its tool was not run.
    "turn_ended",  # The turn ended without the graph getting an answer.
    "question_changed",  # When the graph went on, it asked something else.
    "refused",  # The graph could not take the answer, or the call could not take the edit.
    "not_asked",  # When the graph went on, it no longer asked.
    "edited",  # One of several approvers changed it, so a new interrupt took its place.
    "unknown",  # A worker was lost, and may or may not have delivered the answer.
]
