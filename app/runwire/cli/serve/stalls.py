"""Dropping connections whose peer has stopped reading.

The app can only give up on a response. uvicorn then waits for its write buffer to empty, and would
keep the connection and that memory for as long as the peer likes.
"""

import asyncio

WRITE_BUFFER_BYTES = 4096
"""Small, since a stuck reader costs work until it is full. In the log, events wait for free."""


def dropping_stalled(protocol: type[asyncio.Protocol], seconds: float) -> type[asyncio.Protocol]:
    """Give a protocol that aborts once a full write buffer has not shrunk for so long."""

    class Impatient(protocol):  # type: ignore[valid-type,misc]
        _stall: asyncio.TimerHandle | None = None

        def connection_made(self, transport: asyncio.Transport) -> None:
            transport.set_write_buffer_limits(high=WRITE_BUFFER_BYTES)
            super().connection_made(transport)

        def pause_writing(self) -> None:
            super().pause_writing()
            self._watch_buffer()

        def resume_writing(self) -> None:
            if self._stall:
                self._stall.cancel()
            super().resume_writing()

        def connection_lost(self, error: Exception | None) -> None:
            if self._stall:
                self._stall.cancel()
            super().connection_lost(error)

        def _watch_buffer(self, before: int | None = None) -> None:
            size = self.transport.get_write_buffer_size()
            if not size:  # After an upgrade, it is the socket's protocol that hears of this.
                return
            if before is not None and size >= before:
                self.transport.abort()
            else:
                self._stall = self.loop.call_later(seconds, self._watch_buffer, size)

    return Impatient
