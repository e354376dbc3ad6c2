"""Branches. The current one lives in the thread's own rows; the others are put away here."""

from dataclasses import dataclass
from datetime import datetime

from runwire.store import bulk, records
from runwire.store.database import Queries
from runwire.store.threads import Thread
from runwire_protocol.messages import Message
from runwire_protocol.values import Json, decode

_COLUMNS = "id, parent_id, message_id, created_at"


@dataclass(frozen=True, slots=True)
class Branch:
    id: int
    parent_id: int | None
    message_id: str | None
    """The user message at which it leaves its parent."""
    created_at: datetime


async def put_away(db: Queries, thread: Thread) -> None:
    """Copy the current branch, as its last run left it, into its row."""
    await db.fetch(
        """
        insert into runwire.branches (thread_id, id, created_at, message_ids, view, state, progress)
        select id, branch_id, created_at, array(
            select id from runwire.messages
            where thread_id = %(thread)s and position is not null order by position
        ), view, state, progress
        from runwire.threads where id = %(thread)s
        on conflict (thread_id, id) do update
        set message_ids = excluded.message_ids, view = excluded.view, state = excluded.state,
            progress = excluded.progress
        """,
        {"thread": thread.id},
    )


async def started_by(db: Queries, thread_id: str, run_id: str) -> bool:
    return bool(
        await db.fetch(
            "select id from runwire.branches where thread_id = %(thread)s and run_id = %(run)s",
            {"thread": thread_id, "run": run_id},
        )
    )


async def start(db: Queries, thread: Thread, message_id: str | None, run_id: str) -> None:
    """Start a branch off the current one, which must be put away, and make it current."""
    rows = await db.fetch(
        """
        insert into runwire.branches (thread_id, id, parent_id, message_id, run_id)
        select %(thread)s, max(id) + 1, %(parent)s, %(message)s, %(run)s
        from runwire.branches where thread_id = %(thread)s returning id
        """,
        {"thread": thread.id, "parent": thread.branch, "message": message_id, "run": run_id},
    )
    await make_current(db, thread.id, rows[0]["id"])


async def make_current(db: Queries, thread_id: str, branch_id: int) -> None:
    await db.fetch(
        "update runwire.threads set branch_id = %(id)s where id = %(thread)s",
        {"thread": thread_id, "id": branch_id},
    )


async def page(db: Queries, thread_id: str, after: int, limit: int) -> list[Branch]:
    """Give branches, oldest first. A thread that was never rewound has no row for its only one."""
    rows = await db.fetch(
        f"""
        select {_COLUMNS} from runwire.branches where thread_id = %(thread)s and id > %(after)s
        union all
        select 1, null, null, created_at from runwire.threads
        where id = %(thread)s and %(after)s < 1
            and not exists (select from runwire.branches where thread_id = %(thread)s)
        order by id limit %(limit)s
        """,
        {"thread": thread_id, "after": after, "limit": limit},
    )
    return [Branch(**row) for row in rows]


async def find(db: Queries, thread_id: str, branch_id: int) -> Branch | None:
    found = await page(db, thread_id, branch_id - 1, 1)
    return found[0] if found and found[0].id == branch_id else None


async def messages_put_away(db: Queries, thread_id: str) -> list[Message]:
    """Give the messages that any branch but the current one has."""
    rows = await bulk.fetch(
        db,
        """
        select body from runwire.messages where thread_id = %(thread)s and id in (
            select unnest(message_ids)
            from runwire.branches b join runwire.threads t on t.id = b.thread_id
            where t.id = %(thread)s and b.id <> t.branch_id
        )
        """,
        {"thread": thread_id},
    )
    return [decode(row["body"]) for row in rows]


async def contents(
    db: Queries, thread_id: str, branch_id: int
) -> tuple[list[Message], Json, bytes | None]:
    """Give the messages and state of a branch that is put away, and its last run's record."""
    [row] = await db.fetch(
        """
        select view, state, progress, (
            select string_agg(m.body, ',' order by x.n)
            from unnest(message_ids) with ordinality as x(id, n)
            join runwire.messages m on m.thread_id = b.thread_id and m.id = x.id
        ) as messages
        from runwire.branches b where thread_id = %(thread)s and id = %(id)s
        """,
        {"thread": thread_id, "id": branch_id},
    )
    state = records.load(row["state"] or row["view"]).get("state", {})
    return decode(b"[%b]" % (row["messages"] or b"")), state, row["progress"]
