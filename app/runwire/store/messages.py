"""The record of every message that a thread has had, on any branch or still waiting."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import NamedTuple, NotRequired, TypedDict

from runwire.store import records
from runwire.store.database import Queries, Row, Transaction
from runwire.store.threads import HEAD
from runwire_protocol.messages import Message, message_digest, showable
from runwire_protocol.statuses import WaitingMode
from runwire_protocol.values import decode, encode
from runwire_protocol.waiting import WaitingMessage


@dataclass(frozen=True, slots=True)
class Known:
    id: str
    role: str
    position: int | None
    digest: str
    first_cursor: int | None
    posted_id: str | None
    """The id of the message that this one is an edit of, which is the id its client knows."""
    posted_digest: str | None
    run_id: str | None
    waiting: WaitingMode | None
    repeats: int = 0
    """How often its turn has been retried, regenerated or rewound to."""


class RewindPoint(TypedDict):
    """Where the graph stood as a user message was about to enter."""

    checkpoint: str | None
    carry: list[str]
    """The ids of the messages that had been shown, and that this checkpoint lacks."""
    job: NotRequired[str]
    """The id of the job whose input had the message. A rewind gives the rest of that again."""


_KNOWN_COLUMNS = (
    "seq, id, role, position, digest, first_cursor, posted_id, posted_digest, run_id, waiting,"
    " repeats"
)
# A planner that could count the ids would plan the statement anew each time.
_IDS = "(select %(ids)b::text[])::text[]"
_KNOWN = f"""
    select {_KNOWN_COLUMNS} from runwire.messages where thread_id = %(thread)s and id = any({_IDS})
    union
    select {_KNOWN_COLUMNS} from runwire.messages
    where thread_id = %(thread)s and posted_id = any({_IDS})
    order by seq
"""


async def known(db: Queries, thread_id: str, ids: Collection[str]) -> list[Known]:
    """Give the messages that have one of these ids or were posted under one, oldest first."""
    return _known_in(await db.fetch(_KNOWN, {"thread": thread_id, "ids": list(ids)}))


def known_later(db: Transaction, thread_id: str, ids: Collection[str]) -> Callable[[], list[Known]]:
    return db.later(_KNOWN, {"thread": thread_id, "ids": list(ids)}, _known_in)


async def last_like(db: Queries, thread_id: str, id_start: str) -> Known | None:
    """Give the newest message whose id starts so."""
    rows = await db.fetch(
        f"""
        select {_KNOWN_COLUMNS} from runwire.messages
        where thread_id = %(thread)s and starts_with(id, %(start)s) order by seq desc limit 1
        """,
        {"thread": thread_id, "start": id_start},
    )
    return _known_in(rows)[0] if rows else None


def _known_in(rows: list[Row]) -> list[Known]:
    for row in rows:
        del row["seq"]  # A union can only be ordered by a column that it selects.
    return [Known(**row) for row in rows]


async def take(
    db: Queries,
    thread_id: str,
    message: Message,
    run_id: str | None,
    waiting: WaitingMode | None = None,
    posted_id: str | None = None,
    as_posted: Message | None = None,
) -> None:
    """Record that a client's message is taken. It has no position until it is in the log."""
    await db.execute(
        f"""
        insert into runwire.messages (thread_id, id, role, body, digest, posted_id, posted_digest,
            run_id, waiting, waited_after)
        values (%(thread)s, %(id)s, %(role)s, %(body)b, %(digest)s, %(posted)s, %(digest)s,
            %(run)s, %(waiting)s, (select {HEAD} from runwire.threads t
                where id = %(thread)s and %(waiting)s::text is not null))
        """,
        {
            "thread": thread_id,
            "id": message["id"],
            "role": message["role"],
            "body": encode(showable(message)),
            "digest": message_digest(as_posted or message),
            "posted": posted_id,
            "run": run_id,
            "waiting": waiting,
        },
    )


async def assign(
    db: Queries, thread_id: str, message_id: str, run_id: str, waiting: WaitingMode | None = None
) -> None:
    """Record that another run takes a message."""
    await db.execute(
        """
        update runwire.messages set run_id = %(run)s, waiting = coalesce(%(waiting)s, waiting)
        where thread_id = %(thread)s and id = %(id)s
        """,
        {"thread": thread_id, "id": message_id, "run": run_id, "waiting": waiting},
    )


async def repeat(db: Queries, thread_id: str, message_id: str, run_id: str) -> None:
    """Record that a run answers a message again."""
    await db.execute(
        """
        update runwire.messages set run_id = %(run)s, repeats = repeats + 1
        where thread_id = %(thread)s and id = %(id)s
        """,
        {"thread": thread_id, "id": message_id, "run": run_id},
    )


async def drop_waiting(
    db: Queries, thread_id: str, ids: Collection[str] = (), run_ids: Collection[str] = ()
) -> None:
    """Give up messages that never entered. Their ids stay known, so no client brings them back."""
    await db.execute(
        """
        update runwire.messages set waiting = null
        where thread_id = %(thread)s and waiting is not null
            and (id = any(%(ids)s) or run_id = any(%(runs)s))
        """,
        {"thread": thread_id, "ids": list(ids), "runs": list(run_ids)},
    )


async def waiting(db: Queries, thread_id: str) -> list[WaitingMessage]:
    """Give the messages that are marked as waiting. Some may have entered the active run."""
    rows = await db.fetch(
        """
        select id, body, waiting from runwire.messages
        where thread_id = %(thread)s and waiting is not null order by seq
        """,
        {"thread": thread_id},
    )
    return [
        {"id": row["id"], "content": decode(row["body"])["content"], "mode": row["waiting"]}
        for row in rows
    ]


async def rewind_point(db: Queries, thread_id: str, message_id: str) -> RewindPoint | None:
    """Give where the graph stood just before this message entered."""
    rows = await db.fetch(
        """
        select rewind_point from runwire.messages
        where thread_id = %(thread)s and id = %(id)s and rewind_point is not null
        """,
        {"thread": thread_id, "id": message_id},
    )
    if not rows:
        return None
    stored = records.load(rows[0]["rewind_point"])
    point = RewindPoint(checkpoint=stored["checkpoint"], carry=stored["carry"])
    return point | {"job": stored["job"]} if "job" in stored else point


async def first_cursor(db: Queries, thread_id: str, ids: Collection[str]) -> int | None:
    """Give a cursor before which the log has none of these messages, not even as waiting."""
    [row] = await db.fetch(
        "select min(least(first_cursor, waited_after + 1)) from runwire.messages"
        " where thread_id = %(thread)s and id = any(%(ids)b::text[])",
        {"thread": thread_id, "ids": list(ids)},
    )
    cursor: int | None = row["min"]
    return cursor


class Shown(NamedTuple):
    cursor: int
    role: str
    is_current: bool
    """It is in the transcript, and not only on another branch."""


async def shown_after(db: Queries, thread_id: str, cursor: int) -> list[Shown]:
    """Give the stored messages that entered the log after that cursor."""
    rows = await db.fetch(
        "select first_cursor as cursor, role, position is not null as is_current"
        " from runwire.messages where thread_id = %(thread)s and first_cursor > %(cursor)s",
        {"thread": thread_id, "cursor": cursor},
    )
    return [Shown(**row) for row in rows]


async def seen_by(db: Queries, thread_id: str, cursor: int) -> set[str]:
    """Give the ids of the stored transcript's messages that were in the log by that cursor."""
    rows = await db.fetch(
        """
        select id from runwire.messages
        where thread_id = %(thread)s and position is not null and first_cursor <= %(cursor)s
        """,
        {"thread": thread_id, "cursor": cursor},
    )
    return {row["id"] for row in rows}
