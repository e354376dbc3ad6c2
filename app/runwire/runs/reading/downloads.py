"""A file's bytes, for whoever may watch its thread."""

import base64
from collections.abc import AsyncGenerator
from dataclasses import dataclass

from runwire.errors import no_such
from runwire.runs.reading.streams import find_thread
from runwire.runs.services.node import Node
from runwire.store import files
from runwire.store.database import Queries
from runwire_protocol.addresses import Address


@dataclass(frozen=True)
class Download:
    """An attachment is given decoded, and a result's text as UTF-8."""

    db: Queries
    thread_id: str
    address: Address
    file: files.File

    @property
    def is_text(self) -> bool:
        return self.address.digest is not None

    @property
    def size(self) -> int:
        return self.file.size if self.is_text else (self.file.size - self.file.padding) * 3 // 4

    async def read(self, wanted: range) -> AsyncGenerator[bytes, None]:
        """Yield these bytes, a slice at a time. It stops short if the file goes or is malformed."""
        step = files.SLICE_BYTES if self.is_text else files.SLICE_BYTES * 3 // 4
        for offset in range(wanted.start - wanted.start % step, wanted.stop, step):
            stored = await files.read_slice(self.db, self.thread_id, self.address, offset // step)
            data = stored if self.is_text or stored is None else _decoded(stored)
            if data is None or len(data) != min(step, self.size - offset):
                return
            yield data[max(wanted.start - offset, 0) : wanted.stop - offset]


def _decoded(stored: bytes) -> bytes | None:
    """Both alphabets are taken, with padding or without."""
    try:
        return base64.urlsafe_b64decode(stored + b"==")
    except ValueError:
        return None


async def find(node: Node, thread_id: str, given: str) -> Download:
    await find_thread(node, thread_id)
    address = Address.parse(given)
    if address is None or (file := await files.find(node.db, thread_id, address)) is None:
        raise no_such("file")
    return Download(node.db, thread_id, address, file)
