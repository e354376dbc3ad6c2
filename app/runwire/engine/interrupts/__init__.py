"""From a graph's `interrupt()` to an AG-UI interrupt, and from a decision back to its answer.

When a graph pauses, `collector` has heard its questions, and `builder` makes interrupts of them,
with `open_calls` to find the tool call that each is about. When it resumes, `responder` serves each
call of `interrupt()`: `decided` has sorted the decisions by who asked, and `delivery` judges
whether one still holds and records what came of it. Both ways use `exact` to compare questions.

It may use translation and the rooms below. What a decision means is in `runwire_protocol`.
"""
