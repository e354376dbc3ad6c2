"""Measuring streams: the first byte, the first meaningful event, gaps and resumes.

This is the part that is the same for every transport.
"""

import contextlib
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from time import monotonic

from runwire.errors import Refusal
from runwire.runs.services import meter
from runwire.runs.services.meter import Tally
from runwire_protocol.events import MEANINGFUL
from runwire_protocol.frames import Frame

# These read encoded events. Quotes and line breaks within JSON strings are escaped, so no text of
# a user's or a model's can pass for the start of an event.
_MEANINGFUL = re.compile(rb'\n(?:data: )?\{"type":"(?:%b)"' % "|".join(MEANINGFUL).encode())
_RUN_EDGE = b'data: {"type":"RUN_'
_REFUSED_RESUMES = {400: "invalid", 410: "pruned"}


@lru_cache(maxsize=1)  # A thread's readers are sent the same bytes, one after another.
def has_meaning(lines: bytes) -> bool:
    # A search for a line break skips ahead, where one for `^` would try every byte.
    return _MEANINGFUL.search(b"\n" + lines) is not None


class Gaps:
    """Times the writes to one reader, from each run's first meaningful event to its end."""

    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._in_run = False
        self._wrote_at = 0.0

    def note(self, sse: bytes) -> None:
        now = monotonic()
        if self._in_run:
            self._tally.observe(meter.EVENT_GAP, now - self._wrote_at)
        # Only what follows the last start or end of a run says whether one is now under way.
        edge = sse.rfind(_RUN_EDGE)
        if edge >= 0 or not self._in_run:
            self._in_run = has_meaning(sse[max(edge, 0) :])
        self._wrote_at = now

    def note_frames(self, frames: Sequence[Frame]) -> None:
        self.note(b"data: " + b"\ndata: ".join([frame.data for frame in frames]))


def count_resume(tally: Tally, status: int) -> None:
    """A caller who is turned away for who they are, or for what they posted, is not counted."""
    if status in (200, 204):
        tally.count(meter.RESUMES, "resumed")
    elif status >= 500:
        tally.count(meter.RESUMES, "failed")
    elif status in _REFUSED_RESUMES:
        tally.count(meter.RESUMES, _REFUSED_RESUMES[status])


@contextlib.contextmanager
def subscribing(tally: Tally, after: int | None) -> Iterator[None]:
    """Measure the opening of one feed among many on a connection."""
    began = monotonic()
    try:
        yield
    except Refusal as refusal:
        if after:
            count_resume(tally, refusal.status)
        raise
    tally.observe(meter.FIRST_BYTE, monotonic() - began)
    if after:
        count_resume(tally, 200)
