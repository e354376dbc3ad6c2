"""The format of checkpoints and writes, which stored data relies on. Every `body` is MessagePack.

- A checkpoint's is `[checkpoint, metadata, version]`. The first two are as LangGraph defines them,
  with a `Value` in place of each of the `channel_values`. Format 1 has no version.
- A write's is `[task path, task id, position, channel, Value]`. One to `FINISHED_CALL` is no
  task's: it holds a `FinishedCall`, under the root checkpoint whose step made the call.
- A `Value` is `[kind, head, keys, tail]`. See `runwire.store.pieces` for the last three.

Each checkpoint names all of its values, so any one is read without its ancestors.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import ormsgpack
from langgraph.checkpoint.base import Checkpoint

from runwire.engine.checkpoints.values import Value
from runwire.engine.internals.checkpoints import EMPTY_RESULT, is_update
from runwire.store import records
from runwire.store.checkpoints import Saved
from runwire_protocol.values import to_json

FINISHED_CALL = "__runwire_call__"
STREAMED_VALUES = "__runwire_values__"
"""The channel of a write that holds the values of a subgraph with no checkpoints."""
STORED_BY_RUN = "runwire_run"
"""In a checkpoint's metadata, the id of the run whose graph stored it."""
ABSORBED = "runwire_absorbed"
"""In a checkpoint's metadata, the task and channel of each write that an edit has taken in."""
IS_PARTIAL = "runwire_partial"
"""In a checkpoint's metadata: an import has brought only what a later checkpoint needs of it."""


class Write(NamedTuple):
    """They sort in the order in which LangGraph applies them."""

    task_path: str
    task_id: str
    position: int
    channel: str
    value: Value


class Unpacked(NamedTuple):
    checkpoint: Any
    metadata: Any
    values: dict[str, Value]
    writes: list[Write]


def pack_checkpoint(
    checkpoint: Checkpoint, metadata: Mapping[str, Any], values: Mapping[str, Value]
) -> bytes:
    body = {**checkpoint, "channel_values": {key: [*value] for key, value in values.items()}}
    return ormsgpack.packb([body, to_json(metadata), records.VERSION])


def pack_write(write: Write) -> bytes:
    return ormsgpack.packb([*write[:-1], [*write.value]])


def unpack(saved: Saved) -> Unpacked:
    checkpoint, metadata, *version = ormsgpack.unpackb(saved.body)
    records.check_version(version[0] if version else 1)
    values = {channel: Value(*value) for channel, value in checkpoint["channel_values"].items()}
    absorbed = {tuple(pair) for pair in metadata.get(ABSORBED, ())}
    writes = sorted(map(unpack_write, saved.writes or ()))
    for index, write in enumerate(writes):
        if (write.task_id, write.channel) in absorbed:
            # It is not left out, since a task with no write at all would run again.
            writes[index] = write._replace(channel=EMPTY_RESULT)
    return Unpacked(checkpoint, metadata, values, writes)


def unpack_write(body: bytes) -> Write:
    task_path, task_id, position, channel, value, *_ = ormsgpack.unpackb(body)
    return Write(task_path, task_id, position, channel, Value(*value))


def is_repair(metadata: Mapping[str, Any]) -> bool:
    """Tell whether Runwire has added a checkpoint to end a turn, or to start a branch."""
    return is_update(metadata) and STORED_BY_RUN not in metadata
