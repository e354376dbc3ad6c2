"""The requests that a thread has had, by which a repeat is recognised.

One that started a run is that run's row. One that only joined a run has a row in `joins`.
"""

from collections.abc import Callable
from typing import NamedTuple

from runwire.store import records
from runwire.store.database import Queries, Row, Transaction
from runwire_protocol.values import Json


class EarlierRequest(NamedTuple):
    fingerprint: Json
    run_id: str | None
    """The run that it started or joined."""


class Acted(NamedTuple):
    request_id: str
    cursor: int
    """The first at which the log may show what the request did."""


async def add_join(
    db: Queries,
    thread_id: str,
    join_id: str,
    fingerprint: Json,
    run_id: str | None,
    edit_cursor: int | None,
) -> None:
    """If the POST changes the state, `edit_cursor` is the first at which that may show."""
    await db.execute(
        "insert into runwire.joins"
        " values (%(thread)s, %(id)s, %(fingerprint)b, %(run)s, %(cursor)s)",
        {
            "thread": thread_id,
            "id": join_id,
            "fingerprint": records.dump(fingerprint),
            "run": run_id,
            "cursor": edit_cursor,
        },
    )


async def last_request(db: Queries, thread_id: str, after: int) -> Acted | None:
    """Give the newest POST or switch that acted after that cursor."""
    rows = await db.fetch(
        """
        select id, first_cursor as cursor from runwire.runs
        where thread_id = %(thread)s and first_cursor > %(after)s
            and (fingerprint is not null or kind = 'switch')
        union all
        select id, edit_cursor from runwire.joins
        where thread_id = %(thread)s and edit_cursor > %(after)s
        order by cursor desc limit 1
        """,
        {"thread": thread_id, "after": after},
    )
    return Acted(rows[0]["id"], rows[0]["cursor"]) if rows else None


_RESOLVE = """
    select fingerprint, id as run_id from runwire.runs where thread_id = %(thread)s and id = %(id)s
    union all
    select fingerprint, run_id from runwire.joins where thread_id = %(thread)s and id = %(id)s
"""


async def resolve(db: Queries, thread_id: str, posted_id: str) -> EarlierRequest | None:
    """Give the POST that had that `runId`. It may have joined a run with another id."""
    return _request_in(await db.fetch(_RESOLVE, {"thread": thread_id, "id": posted_id}))


def resolve_later(
    db: Transaction, thread_id: str, posted_id: str
) -> Callable[[], EarlierRequest | None]:
    return db.later(_RESOLVE, {"thread": thread_id, "id": posted_id}, _request_in)


def _request_in(rows: list[Row]) -> EarlierRequest | None:
    if not rows:
        return None
    return EarlierRequest(records.load(rows[0]["fingerprint"]), rows[0]["run_id"])
