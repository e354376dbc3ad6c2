"""What it takes to start a branch at any checkpoint: where that lies, and what had been shown."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from runwire.store import bulk, records
from runwire.store.database import Queries
from runwire_protocol.messages import Message
from runwire_protocol.values import decode, encode

Changing: TypeAlias = Mapping[str, Message | None]
"""By id, what messages are to become, as far as that is known."""
_COPY = "~was:"
"""Joins a message's id to that of the run which has changed it, in the id of its earlier form."""
_COPYS_ID = re.compile(f"(.+){_COPY}[0-9a-f-]{{36}}")


class Line(NamedTuple):
    """A branch, as its last run left it."""

    id: int
    is_current: bool
    record: bytes | None


async def first_branch_with(db: Queries, thread_id: str, checkpoint_id: str) -> Line | None:
    """Give the oldest branch that has come through a checkpoint of the root graph."""
    later = await descendants(db, thread_id, checkpoint_id)
    rows = await db.fetch(
        """
        select branch_id as id, true as is_current, progress as record
        from runwire.threads where id = %(thread)s
        union all
        select b.id, false, b.progress
        from runwire.branches b join runwire.threads t on t.id = b.thread_id
        where t.id = %(thread)s and b.id <> t.branch_id
        order by id
        """,
        {"thread": thread_id},
    )
    lines = (Line(**row) for row in rows)
    ids = {checkpoint_id, *later}
    return next((one for one in lines if records.load(one.record).get("checkpoint") in ids), None)


async def descendants(db: Queries, thread_id: str, checkpoint_id: str) -> set[str]:
    rows = await db.fetch(
        "select id, parent_id from runwire.checkpoints"
        " where thread_id = %(thread)s and namespace = ''",
        {"thread": thread_id},
    )
    children: dict[str, list[str]] = {}
    for row in rows:
        children.setdefault(row["parent_id"], []).append(row["id"])
    found = [checkpoint_id]
    for parent_id in found:
        found += children.pop(parent_id, ())
    return set(found[1:])


async def set_aside(db: Queries, thread_id: str, changing: Changing, run_id: str) -> None:
    """Give the branches that are put away copies of these messages, which a run is to change.

    All branches share one row for each id, and the graph goes on to use the id.
    """
    rows = await db.fetch(
        """
        select id, body from runwire.messages
        where thread_id = %(thread)s and id = any(%(ids)b::text[]) and id in (
            select unnest(message_ids) from runwire.branches where thread_id = %(thread)s)
        """,
        {"thread": thread_id, "ids": list(changing)},
    )
    for row in rows:
        if decode(row["body"]) == changing[row["id"]]:
            continue
        copy_id = await keep_copy(db, thread_id, decode(row["body"]), run_id)
        await db.execute(
            """
            update runwire.branches set message_ids = array_replace(message_ids, %(id)s, %(copy)s)
            where thread_id = %(thread)s and %(id)s = any(message_ids)
            """,
            {"thread": thread_id, "id": row["id"], "copy": copy_id},
        )


async def keep_copy(db: Queries, thread_id: str, message: Message, run_id: str) -> str:
    """Keep a stored message as it is before a run changes it. Give the copy's id."""
    copy_id = f"{message['id']}{_COPY}{run_id}"
    await db.execute(
        """
        insert into runwire.messages
            (thread_id, id, role, body, digest, first_cursor, run_id, rewind_point)
        select thread_id, %(copy)s, role, %(body)b, digest, first_cursor, run_id, rewind_point
        from runwire.messages where thread_id = %(thread)s and id = %(id)s
        on conflict do nothing
        """,
        {
            "thread": thread_id,
            "id": message["id"],
            "copy": copy_id,
            "body": encode(message | {"id": copy_id}),
        },
    )
    return copy_id


async def copies(db: Queries, thread_id: str, ids: Collection[str]) -> dict[str, Message]:
    rows = await bulk.fetch(
        db,
        "select id, body from runwire.messages"
        " where thread_id = %(thread)s and id = any(%(ids)b::text[])",
        {"thread": thread_id, "ids": list(ids)},
    )
    return {row["id"]: decode(row["body"]) for row in rows}


def under_first_ids(messages: Sequence[Message]) -> list[Message]:
    """Give each copy that `keep_copy` has made the id by which the graph knows it."""
    return [
        message | {"id": found[1]} if (found := _COPYS_ID.fullmatch(message["id"])) else message
        for message in messages
    ]
