"""The JSON objects that Runwire stores for itself, such as a run's input and a thread's view.

Invariant: each has the `version` of the format that it was written in, and one with none has
format 1. A reader keeps the fields that it does not know, so a new field needs no new version.
The version goes up only when an older reader would misread the record, and so must refuse it.
"""

from runwire.errors import Refusal
from runwire_protocol.values import Json, decode, encode

VERSION = 2


class Unreadable(Refusal):
    def __init__(self, cause: str) -> None:
        super().__init__(500, "unreadable_record", f"What is stored for this thread {cause}.")


def dump(record: Json) -> bytes:
    return encode(record | {"version": VERSION})


def load(data: bytes | None) -> Json:
    """Give a record's fields. One that was never written has none."""
    try:
        record: Json = {**(decode(data or b"null") or {})}
    except (ValueError, TypeError):
        raise Unreadable("is damaged") from None
    check_version(record.pop("version", 1))
    return record


def check_version(version: object) -> None:
    if not isinstance(version, int) or version > VERSION:
        raise Unreadable("was written by a newer Runwire")
