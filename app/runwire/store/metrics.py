"""Counters that every process adds to, and the gauges that the other tables give."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple, TypeAlias
from uuid import UUID

from runwire.store.database import Queries
from runwire_protocol.values import encode

Series: TypeAlias = tuple[str, tuple[str, ...]]
"""A name, and the values of its labels."""


class Minute(NamedTuple):
    start: datetime
    amounts: dict[Series, float]


class Gauges(NamedTuple):
    queued_runs: int
    running_runs: int
    open_approvals: int
    pending_webhooks: int


async def add(db: Queries, writer: UUID, batch: int, amounts: Mapping[Series, float]) -> None:
    """Add to this minute and to the totals, unless the writer has added that batch already."""
    rows = [
        # A provider may give its model any name, and `text` refuses a NUL.
        {"name": name, "labels": [label.replace("\0", "") for label in labels], "value": value}
        for (name, labels), value in amounts.items()
    ]
    await db.fetch(
        """
        with fresh as (
            insert into runwire.metric_writers as w values (%(writer)s, %(batch)s)
            on conflict (id) do update set batch = excluded.batch, written_at = now()
            where w.batch < excluded.batch returning id
        )
        insert into runwire.metrics as m
        select minute, name, labels, sum(value)
        from fresh, unnest(array[date_trunc('minute', now()), 'infinity']) as minute,
            json_to_recordset(%(rows)s::json) as given(name text, labels text[], value float8)
        -- One order for all writers, so that none deadlocks.
        group by 1, 2, 3 order by 1, 2, 3
        on conflict (minute, name, labels) do update set value = m.value + excluded.value
        """,
        {"writer": writer, "batch": batch, "rows": encode(rows).decode()},
    )


async def forget(db: Queries, minutes: int) -> None:
    """Remove what is older than that. The totals stay."""
    await db.fetch(
        """
        with writers as (
            delete from runwire.metric_writers
            where written_at < now() - make_interval(mins => %(minutes)s)
        )
        delete from runwire.metrics where minute < now() - make_interval(mins => %(minutes)s)
        """,
        {"minutes": minutes},
    )


async def totals(db: Queries) -> dict[Series, float]:
    sql = "select name, labels, value from runwire.metrics where minute = 'infinity'"
    rows = await db.fetch(sql, {})
    return {(row["name"], tuple(row["labels"])): row["value"] for row in rows}


async def recent(db: Queries, minutes: int) -> list[Minute]:
    """Give each of the last minutes, oldest first."""
    rows = await db.fetch(
        """
        select start, (
            select json_agg(json_build_array(name, labels, value))
            from runwire.metrics where minute = start
        ) as amounts
        from generate_series(0, %(minutes)s::integer - 1) as age,
            lateral (select date_trunc('minute', now()) - make_interval(mins => age)) as s(start)
        order by start
        """,
        {"minutes": minutes},
    )
    found = []
    for row in rows:
        amounts = {(name, tuple(labels)): value for name, labels, value in row["amounts"] or ()}
        found.append(Minute(row["start"], amounts))
    return found


async def gauges(db: Queries) -> Gauges:
    rows = await db.fetch(
        """
        select
            (select count(*) from runwire.runs where status = 'queued') as queued_runs,
            (select count(*) from runwire.runs where due_at is not null and status = 'running')
                as running_runs,
            (select count(*) from runwire.interrupts where status = 'open') as open_approvals,
            (select count(*) from runwire.outbox) as pending_webhooks
        """,
        {},
    )
    return Gauges(**rows[0])
