"""Threads. Whoever admits, decides or finishes anything first locks the thread's row."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from runwire.store import deleted, metadata, names, schedules
from runwire.store.database import Queries, Transaction
from runwire_protocol.statuses import ThreadStatus
from runwire_protocol.values import Json

NO_AGENT = ""
"""The agent of a thread that has yet to have its first run."""
STATUS = """
    case when exists (select from runwire.runs where thread_id = t.id and due_at is not null)
        then 'running'
    when exists (select from runwire.interrupts where thread_id = t.id and holds)
        then 'interrupted'
    else 'idle' end
"""
HEAD = """
    (select coalesce(max(last_cursor), t.view_cursor) from runwire.events where thread_id = t.id)
"""
IS_CLEAR = """
    not exists (select from runwire.commands where thread_id = t.id and status = 'accepted')
    and not exists (select from runwire.messages where thread_id = t.id and waiting is not null)
    and not exists (select from runwire.interrupts where thread_id = t.id and holds)
    and not exists (select from runwire.runs where thread_id = t.id and status = 'queued')
"""
"""Nothing waits on the thread, as is usual. Knowing that spares a query for each kind of thing."""
SUMMARY = f"""
    t.id, t.agent, t.owner, t.name, t.archived, t.created_at, t.updated_at, {STATUS} as status,
    t.metadata as stored_metadata, t.stamped is not null as is_stamped
"""
_COLUMNS = """
    id, agent, branch_id as branch, owner, created_at, metadata as stored_metadata, name,
    stamped is not null as is_stamped
"""
_LOCK = f"select {_COLUMNS} from runwire.threads where id = %(id)s for no key update"


@dataclass(frozen=True, slots=True)
class Thread:
    id: str
    agent: str
    branch: int
    owner: str | None
    created_at: datetime
    stored_metadata: bytes | None = None
    name: str | None = None
    is_stamped: bool = False
    """A project's handlers were asked as it was created. An imported thread's were not."""
    is_new: bool = False
    """This very transaction has created it."""
    was_deleted: bool = False
    """An earlier thread with this id was. Only `lock_or_create` tells."""
    was_clear: bool = False
    """Nothing waited on it as it was locked. Only `lock` tells."""

    @property
    def metadata(self) -> Json:
        return metadata.load(self.stored_metadata)


@dataclass(frozen=True, slots=True)
class Summary:
    """A thread as lists show it. Its fields are the columns of `SUMMARY`."""

    id: str
    agent: str
    owner: str | None
    name: str | None
    archived: bool
    created_at: datetime
    updated_at: datetime
    status: ThreadStatus
    stored_metadata: bytes | None
    is_stamped: bool

    @property
    def metadata(self) -> Json:
        return metadata.load(self.stored_metadata)


@dataclass(frozen=True, slots=True)
class Detail(Summary):
    """A thread with the bounds of its log."""

    branch: int
    pruned_cursor: int
    """Retention has deleted the events up to this one."""
    head: int
    """The cursor of the newest event."""


class Activity(NamedTuple):
    at: datetime
    deletions: int
    """How many threads were ever deleted."""
    ids: list[str]


async def lock_or_create(db: Queries, thread_id: str, agent: str, owner: str | None) -> Thread:
    rows = await db.fetch(
        f"""
        with locked as ({_LOCK}), created as (
            insert into runwire.threads (id, agent, owner)
            select %(id)s, %(agent)s, %(owner)s where not exists (select from locked)
            on conflict do nothing returning {_COLUMNS}
        )
        select *, exists (
            select from runwire.deleted_ids where thread = {deleted.hashed("%(id)s")}
        ) as was_deleted
        from (select *, false as is_new from locked union all select *, true from created) found
        """,
        {"id": thread_id, "agent": agent, "owner": owner},
    )
    # With no row, another transaction created it after this statement began.
    return Thread(**rows[0]) if rows else await lock_or_create(db, thread_id, agent, owner)


async def lock(db: Transaction, thread_id: str) -> Thread | None:
    locking = db.queue(_LOCK, {"id": thread_id})
    # Only a later statement sees what the lock's last holder wrote.
    sql = f"select {IS_CLEAR} as was_clear from runwire.threads t where id = %(id)s"
    looked = await db.fetch(sql, {"id": thread_id})
    return Thread(**locking.rows[0], **looked[0]) if locking.rows else None


async def set_agent(db: Queries, thread_id: str, agent: str) -> None:
    sql = "update runwire.threads set agent = %(agent)s where id = %(id)s"
    await db.execute(sql, {"id": thread_id, "agent": agent})


async def touch(db: Queries, thread_id: str) -> None:
    sql = "update runwire.threads set updated_at = clock_timestamp() where id = %(id)s"
    await db.execute(sql, {"id": thread_id})


async def find(db: Queries, thread_id: str) -> Detail | None:
    rows = await db.fetch(
        f"select {SUMMARY}, t.branch_id as branch, t.pruned_cursor, {HEAD} as head"
        " from runwire.threads t where id = %(id)s",
        {"id": thread_id},
    )
    return Detail(**rows[0]) if rows else None


async def find_all(db: Queries, thread_ids: Sequence[str]) -> list[Summary]:
    sql = f"select {SUMMARY} from runwire.threads t where id = any(%(ids)s)"
    return [Summary(**row) for row in await db.fetch(sql, {"ids": list(thread_ids)})]


async def page(
    db: Queries,
    owner: str | None,
    agent: str | None,
    archived: bool | None,
    before: tuple[datetime, str] | None,
    limit: int,
    conditions: Sequence[metadata.Condition] = (),
    words: Sequence[str] = (),
    reach: Sequence[metadata.Condition] | None = None,
) -> list[Summary]:
    """Give threads, the most recently active first. A filter that is `None` lets all pass.

    With `reach`, they are those that `owner` reaches by that filter of a handler's.
    """
    filters = {"owner": owner if reach is None else None, "agent": agent, "archived": archived}
    where = [f"{name} = %({name})s" for name, value in filters.items() if value is not None]
    meets_conditions, compared = metadata.where(conditions)
    has_words, sought = names.where(words)
    where += [meets_conditions, has_words]
    if reach is not None:
        is_reached, reached = metadata.where_reached(reach, first=len(conditions))
        where.append(is_reached)
        sought = {**sought, **reached}
    if before:
        where.append("(updated_at, id) < (%(at)s, %(id)s)")
    at, thread_id = before or (None, None)
    rows = await db.fetch(
        f"""
        select {SUMMARY} from runwire.threads t where {" and ".join(where)}
        order by updated_at desc, id desc limit %(limit)s
        """,
        {
            **filters,
            **compared,
            **sought,
            "owner": owner,
            "at": at,
            "id": thread_id,
            "limit": limit,
        },
    )
    return [Summary(**row) for row in rows]


async def activity(db: Queries, since: datetime | None, limit: int) -> Activity:
    """Give the threads that have an active run or have changed since then, up to `limit` ids."""
    rows = await db.fetch(
        """
        select now() as at, count as deletions, array(
            (select thread_id from runwire.runs where due_at is not null order by due_at)
            union all
            -- A change commits some time after it is stamped.
            (select id from runwire.threads
                where updated_at > %(since)s::timestamptz - interval '10 s' order by updated_at)
            limit %(limit)s
        ) as ids
        from runwire.deletions
        """,
        {"since": since, "limit": limit},
    )
    return Activity(**rows[0])


async def update(db: Queries, thread_id: str, changes: Json) -> None:
    """Set `name` and `archived`, where `changes` has them."""
    if "name" in changes:
        await names.rename(db, thread_id, changes["name"])
    if changes.get("archived") is not None:
        sql = "update runwire.threads set archived = %(archived)s where id = %(id)s"
        await db.execute(sql, {"id": thread_id, "archived": changes["archived"]})


async def delete(db: Queries, thread_id: str) -> None:
    """Delete all but a thread's interrupts. Its runs go first, which fences out their workers."""
    params = {"id": thread_id}
    await deleted.remember(db, thread_id)
    await schedules.end_with_thread(db, thread_id)
    await db.fetch("delete from runwire.threads where id = %(id)s", params)
    for table in ("events", "line_pieces", "checkpoints", "writes", "files", "pieces"):
        await db.fetch(f"delete from runwire.{table} where thread_id = %(id)s", params)
    await db.fetch("update runwire.deletions set count = count + 1", {})
