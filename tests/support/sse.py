"""An SSE reader that refuses whatever a stock client would choke on."""

import json
import time
from dataclasses import dataclass

from tests.support.events import matches
from tests.support.waiting import PATIENCE_SECONDS

MAX_FRAME_BYTES = 10 * 1024 * 1024


@dataclass(frozen=True)
class Frame:
    """A comment has no `event`. `raw` includes the blank line at the end."""

    cursor: int | None
    event: dict | None
    raw: bytes


def parse_frame(raw):
    assert len(raw) <= MAX_FRAME_BYTES, f"A frame has {len(raw)} bytes."
    assert b"\r" not in raw, f"A frame holds a CR: {raw[:200]!r}"
    fields = {}
    for line in raw.decode().removesuffix("\n\n").split("\n"):
        if not line.startswith(":"):
            name, _, value = line.partition(":")
            assert name in {"id", "data"} - fields.keys(), f"Unexpected line: {line[:200]!r}"
            fields[name] = value.removeprefix(" ")
    if not fields:
        return Frame(None, None, raw)
    event = json.loads(fields["data"], parse_constant=_refuse_constant)
    assert event and isinstance(event, dict), f"A frame holds no event: {raw!r}"
    return Frame(int(fields["id"]) if "id" in fields else None, event, raw)


def _refuse_constant(name):
    raise AssertionError(f"{name} is not JSON.")


class Stream:
    """A streaming httpx response. A cut connection raises `httpx.TransportError`."""

    def __init__(self, response):
        if response.status_code != 200:
            raise AssertionError(f"HTTP {response.status_code}: {response.read()!r}")
        assert response.headers["content-type"].startswith("text/event-stream")
        self.response = response
        self.frames = []
        self._incoming = self._split()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    @property
    def events(self):
        return [frame.event for frame in self.frames]

    @property
    def cursor(self):
        """What `EventSource` would send as `Last-Event-ID`."""
        return next((f.cursor for f in reversed(self.frames) if f.cursor is not None), None)

    def take(self, count):
        """Read on until `count` events have come in all."""
        if len(self.frames) < count:
            self._find(lambda _: len(self.frames) == count, f"{count} events")
        return self.frames

    def until(self, kind=None, where=None, **fields):
        """Read on to the next event that matches, and return its frame."""
        return self._find(
            lambda frame: frame.event and matches(frame.event, kind, where, **fields),
            f"{kind or 'an event'} {fields}",
        )

    def until_heartbeat(self):
        return self._find(lambda frame: frame.event is None, "a heartbeat")

    def finish(self):
        """Read to a clean end, and return every frame but the comments."""
        for _ in self._read("the end of the stream"):
            pass
        return self.frames

    def close(self):
        self.response.close()

    def _find(self, wanted, what):
        for frame in self._read(what):
            if wanted(frame):
                return frame
        raise AssertionError(f"The stream ended before {what}: {self.events[-5:]}")

    def _read(self, what):
        # Heartbeats keep the socket's own timeout from ever passing.
        deadline = time.monotonic() + PATIENCE_SECONDS
        for frame in self._incoming:
            if frame.event is not None:
                self.frames.append(frame)
            yield frame
            if time.monotonic() > deadline:
                raise TimeoutError(f"Gave up waiting for {what}: {self.events[-5:]}")

    def _split(self):
        pending = b""
        for chunk in self.response.iter_bytes():
            *whole, pending = (pending + chunk).split(b"\n\n")
            for raw in whole:
                yield parse_frame(raw + b"\n\n")
        assert not pending, f"The stream ended inside a frame: {pending[:200]!r}"
