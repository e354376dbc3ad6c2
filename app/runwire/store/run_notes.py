"""Runs with what their clients have said about them, for a dialect that gives that back."""

from collections.abc import Collection
from dataclasses import dataclass

from runwire.store import records
from runwire.store.database import Queries
from runwire.store.runs import DETAIL, RunDetail
from runwire_protocol.statuses import RunStatus
from runwire_protocol.values import Json

# With no note, a run that only edits the thread or closes a turn is the server's own affair.
_IS_LISTED = """
    not is_unlisted and (note is not null or kind not in ('notice', 'edit', 'close', 'switch'))
"""


@dataclass(frozen=True, slots=True)
class NotedRun(RunDetail):
    agent: str
    stored_note: bytes | None

    @property
    def note(self) -> Json:
        return records.load(self.stored_note)


_COLUMNS = f"{DETAIL}, agent, note as stored_note"


async def find(db: Queries, thread_id: str, run_id: str) -> NotedRun | None:
    rows = await db.fetch(
        f"select {_COLUMNS} from runwire.runs"
        " where thread_id = %(thread)s and id = %(id)s and not is_unlisted",
        {"thread": thread_id, "id": run_id},
    )
    return NotedRun(**rows[0]) if rows else None


async def page(
    db: Queries, thread_id: str, statuses: Collection[RunStatus], limit: int, offset: int
) -> list[NotedRun]:
    """Give the newest first."""
    rows = await db.fetch(
        f"""
        select {_COLUMNS} from runwire.runs
        where thread_id = %(thread)s and status = any(%(statuses)s) and {_IS_LISTED}
        order by seq desc limit %(limit)s offset %(offset)s
        """,
        {"thread": thread_id, "statuses": list(statuses), "limit": limit, "offset": offset},
    )
    return [NotedRun(**row) for row in rows]


async def unfinished(
    db: Queries, owner: str | None, statuses: Collection[RunStatus]
) -> list[tuple[str, str]]:
    """Give the thread and id of each of an owner's runs, or of anyone's. The newest come first."""
    rows = await db.fetch(
        f"""
        select thread_id, id from runwire.runs
        where (due_at is not null or status = 'queued') and status = any(%(statuses)s)
            and {_IS_LISTED} and (%(owner)s::text is null or owner = %(owner)s)
        order by seq desc
        """,
        {"owner": owner, "statuses": list(statuses)},
    )
    return [(row["thread_id"], row["id"]) for row in rows]


async def unlist(db: Queries, thread_id: str, run_ids: Collection[str]) -> None:
    await db.execute(
        "update runwire.runs set is_unlisted = true, note = null"
        " where thread_id = %(thread)s and id = any(%(ids)s)",
        {"thread": thread_id, "ids": list(run_ids)},
    )
