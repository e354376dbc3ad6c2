"""Approvals by the group, so that an inbox reads only those groups that its user may see.

Invariant: each query asks for an order that only one index has, which leads straight to its rows,
and sorting is off. Left to its statistics, Postgres may walk all open approvals for each group: it
does so if it knows of few groups, or if few approvals were open when it last looked.
"""

import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple, TypeAlias

from runwire.identity import Between
from runwire.store.database import Database, Params, Row, Transaction
from runwire_protocol.interrupts.body import marks_in
from runwire_protocol.values import decode

Place: TypeAlias = tuple[datetime | None, int]
"""Where an approval is in its list: when it was decided, if it was, and its number."""

NO_OWNER = ""
_OWNER = "coalesce(owner, '')"
_LONGEST_NAME = 100


@dataclass(frozen=True)
class Listing:
    """The inbox or the audit trail, with its filters. `None` lets any approval pass."""

    decided: bool
    agent: str | None = None
    thread_id: str | None = None
    tool: str | None = None

    @property
    def status_sql(self) -> str:
        return "status <> 'open'" if self.decided else "status = 'open'"


class Kind(NamedTuple):
    """An agent and a tool."""

    key: str
    agent: str
    tool: str | None

    @property
    def is_mixed(self) -> bool:
        """It stands for all of the agent's tools whose names no index can hold."""
        return self.key.startswith("mixed ")


class Group(NamedTuple):
    """The approvals of a kind, an owner or both, or else of a thread. With none, it is all."""

    kind: Kind | None = None
    owner: str | None = None
    thread_id: str | None = None


class Candidate(NamedTuple):
    """As much of an approval as a policy is asked about."""

    place: Place
    thread_id: str
    id: str
    agent: str
    owner: str | None
    tool: str | None
    body: bytes

    @property
    def args(self) -> Any:
        return marks_in(decode(self.body)).get("args")


async def candidates(
    db: Database, listing: Listing, starts: Sequence[tuple[Group, Place]], each: int
) -> dict[Group, list[Candidate]]:
    """Give so many of each group's approvals from before its place, newest first.

    A listing of one thread has only that thread as a group.
    """
    by_index = defaultdict(list)
    for group, place in starts:
        by_index[tuple(_keys_of(group))].append((group, place))
    found: dict[Group, list[Candidate]] = {group: [] for group, _ in starts}
    for columns, alike in by_index.items():
        keys = [list(_keys_of(group).values()) or [""] for group, _ in alike]
        params = {
            "firsts": [key[0] for key in keys],
            "lasts": [key[-1] for key in keys],
            "ats": [at for _, (at, _) in alike],
            "seqs": [seq for _, (_, seq) in alike],
            "each": each,
        }
        for row in await _fetch_in_order(
            db, _candidates_sql(listing, columns), vars(listing) | params
        ):
            found[alike[row["n"] - 1][0]].append(_candidate(row))
    return found


def _keys_of(group: Group) -> dict[str, str]:
    """Give the leading columns of the group's index, with their values."""
    if group.thread_id is not None:
        return {"thread_id": group.thread_id}
    if group.kind is None:
        return {} if group.owner is None else {"owner": group.owner}
    if group.owner is None:
        return {"kind": group.kind.key}
    return {"kind": group.kind.key, _OWNER: group.owner}


def _candidates_sql(listing: Listing, columns: Sequence[str]) -> str:
    where = [listing.status_sql]
    filters = [name for name in ("agent", "tool") if getattr(listing, name)]
    where += [f"{name} = %({name})s" for name in filters]
    where.append("(decided_at, seq) < (g.at, g.seq)" if listing.decided else "seq < g.seq")
    order = ["decided_at", "seq"] if listing.decided else ["seq"]
    if columns:
        *leading, last = columns
        where += [f"{column} = g.first" for column in leading]
        where.append(f"{last} between g.last and g.last")  # `=` would take it out of the order.
        order.insert(0, last)
    return f"""
        select n, i.*
        from unnest(%(firsts)s::text[], %(lasts)s::text[], %(ats)s::timestamptz[], %(seqs)s::int8[])
            with ordinality g (first, last, at, seq, n),
        lateral (
            select {"decided_at" if listing.decided else "null"} as decided_at, seq, thread_id, id,
                agent, owner, tool, kind like 'mixed %%' as is_mixed, body
            from runwire.interrupts where {" and ".join(where)}
            order by {", ".join(f"{column} desc" for column in order)} limit %(each)s
        ) i
    """


def _candidate(row: Row) -> Candidate:
    at, body = row["decided_at"], row["body"]
    # Times in a zone with daylight saving compare by the wall clock.
    place = at and at.astimezone(UTC), row["seq"]
    tool = marks_in(decode(body)).get("tool") if row["is_mixed"] else row["tool"]
    return Candidate(place, row["thread_id"], row["id"], row["agent"], row["owner"], tool, body)


async def kinds(db: Database, listing: Listing, most: int) -> list[Kind] | None:
    """Give the kinds that may be in a listing, or `None` if there are more than `most` in all."""
    first = f"select kind, agent, tool from runwire.interrupts where {listing.status_sql}"
    rows = await _fetch_in_order(
        db,
        f"""
        with recursive found as (
            ({first} order by kind limit 1)
            union all select next.* from found, lateral (
                {first} and kind > found.kind order by kind limit 1
            ) next
        )
        select * from found limit %(most)s + 1
        """,
        {"most": most},
    )
    if len(rows) > most:
        return None
    return [
        kind
        for kind in (Kind(row["kind"], row["agent"], row["tool"]) for row in rows)
        if listing.agent in (None, kind.agent)
        and (listing.tool in (None, kind.tool) or kind.is_mixed)
    ]


async def owners(db: Database, listing: Listing, kind: Kind, most: int) -> list[str] | None:
    """Give who has approvals of a kind, or `None` if they are more than `most`."""
    first = f"""
        select {_OWNER} as key from runwire.interrupts
        where {listing.status_sql} and kind = %(kind)s
    """
    [row] = await _fetch_in_order(
        db,
        f"""
        with recursive found as (
            ({first} order by 1 limit 1)
            union all select next.* from found, lateral (
                {first} and {_OWNER} > found.key order by 1 limit 1
            ) next
        )
        select array(select key from found limit %(most)s + 1) as owners
        """,
        {"kind": kind.key, "most": most},
    )
    return row["owners"] if len(row["owners"]) <= most else None


async def threads_within(
    db: Database, listing: Listing, kind: Kind, between: Between, most: int
) -> list[str] | None:
    """Give at least the threads with an approval of that kind whose argument is in the range.

    It is `None` if there are more than `most` such approvals, or the index lacks that name.
    """
    name = between.name
    if len(name) > _LONGEST_NAME or not name.isprintable() or "\\" in name:
        return None
    [row] = await _fetch_in_order(
        db,
        """
        select array(
            select thread_id from runwire.interrupt_numbers
            where is_open = %(is_open)s and kind = %(kind)s and name = %(name)s
                and value between %(low)s and %(high)s
            order by value limit %(most)s + 1
        ) as threads
        """,
        {
            "is_open": not listing.decided,
            "kind": kind.key,
            "name": name,
            "low": _nearest_float(between.low),
            "high": _nearest_float(between.high),
            "most": most,
        },
    )
    return row["threads"] if len(row["threads"]) <= most else None


def _nearest_float(number: float) -> float:
    """Stored numbers are rounded in the same way, so none that is in a range falls out of it."""
    return float(max(-sys.float_info.max, min(number, sys.float_info.max)))


async def _fetch_in_order(db: Database, sql: str, params: Params) -> list[Row]:
    async def work(transaction: Transaction) -> list[Row]:
        await transaction.fetch("set local enable_sort = off", {})
        return await transaction.fetch(sql, params)

    return await db.transact(work)
