"""Frames as bytes, and their ids.

An id is the cursor of the event that gives the frame, and the frame's number among all those that
the event could give. So it is the same on any node, for any modes and whatever is withheld.
"""

import re
from typing import TypeAlias

from runwire.runs.services.hub import Frames
from runwire_protocol.values import encode

Place: TypeAlias = tuple[int, int]
START: Place = (0, 0)
LAST = 999_999_999
"""The number of a frame that follows all others of its event."""

_LINE_BREAK = re.compile(r"[\r\n]")


def head_of(name: str, namespace: str = "") -> bytes:
    """Give what comes before a frame's data."""
    event = f"{name}|{_LINE_BREAK.sub(' ', namespace)}" if namespace else name
    return b"event: %b\ndata: " % event.encode(errors="replace")


class Outbox:
    """The frames that are yet to be sent. It drops those that the client has had."""

    def __init__(self, after: Place) -> None:
        self.after = after
        self._frames: list[bytes] = []
        self.size = 0

    def add(self, place: Place, name: str, data: object, namespace: str = "") -> None:
        if place > self.after:
            self.add_encoded(place, head_of(name, namespace), encode(data), b"")

    def add_encoded(self, place: Place, before: bytes, data: bytes, rest: bytes) -> None:
        if place > self.after:
            frame = b"%b%b%b\nid: %d-%d\n\n" % (before, data, rest, *place)
            self._frames.append(frame)
            self.size += len(frame)

    def take(self) -> Frames:
        taken = Frames()
        taken.sse = b"".join(self._frames)
        self._frames, self.size = [], 0
        return taken
