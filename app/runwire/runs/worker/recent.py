"""A run's newest rows of events, so that text which is taken back at once is blanked with no read.

Invariant: each row here is as it will be stored, once all that the run has added is committed.
"""

from collections import deque

from runwire.store.chunks import Chunk

MOST_BYTES = 16 * 1024
"""It is less than a page, so each chunk that is kept is one row."""


class RecentChunks:
    def __init__(self) -> None:
        self._chunks: deque[Chunk] = deque()
        self._size = 0

    def add(self, chunk: Chunk) -> None:
        """Add the log's next chunk."""
        self._chunks.append(chunk)
        self._size += len(chunk.lines)
        while self._size > MOST_BYTES:
            self._size -= len(self._chunks.popleft().lines)

    def replace(self, last: int, lines: bytes) -> None:
        """Give new lines to the chunk that ends at that cursor, if it is here."""
        if not self._chunks or last < self._chunks[0].last:
            return
        for index, chunk in enumerate(self._chunks):
            if chunk.last == last:
                self._chunks[index] = chunk._replace(lines=lines)
                self._size += len(lines) - len(chunk.lines)
                return

    def since(self, first: int) -> list[Chunk] | None:
        """Give the chunks that have the events from that cursor on, unless some are not here."""
        if not self._chunks or first < self._chunks[0].first:
            return None
        return [chunk for chunk in self._chunks if chunk.last >= first]
