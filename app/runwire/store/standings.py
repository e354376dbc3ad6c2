"""Threads with how their graphs stand, and searching for them as LangGraph's clients do."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Literal, TypeAlias

from runwire.store import metadata, records
from runwire.store.database import Queries
from runwire.store.threads import STATUS, SUMMARY, Summary
from runwire_protocol.acks import ErrorInfo
from runwire_protocol.values import Json

Condition: TypeAlias = Literal["running", "interrupted", "failed", "idle"]
Order: TypeAlias = Literal["id", "condition", "created_at", "updated_at", "state_updated_at"]

_LAST_RUN = "from runwire.runs where thread_id = t.id and ended_at is not null order by seq desc"
_CONDITION = f"""
    coalesce(nullif({STATUS}, 'idle'), (
        select case when status in ('failed', 'interrupted') then status::text end
        {_LAST_RUN} limit 1
    ), 'idle')
"""
_STATE_UPDATED_AT = f"coalesce((select ended_at {_LAST_RUN} limit 1), t.created_at)"
_COLUMNS = f"""
    {SUMMARY}, {_CONDITION} as condition, {_STATE_UPDATED_AT} as state_updated_at, t.ttl,
    (select result {_LAST_RUN} limit 1) as last_result,
    coalesce(
        (select progress from runwire.runs where thread_id = t.id and due_at is not null),
        t.progress
    ) as record,
    exists (select from runwire.taken_back where thread_id = t.id) as has_taken_back
"""
_FOUND_BY_INDEX = {
    "running": "t.id in (select thread_id from runwire.runs where due_at is not null)",
    "interrupted": "t.id in (select thread_id from runwire.interrupts where holds)",
}
"""These say no more than the condition does, but the planner can start from them."""
_ORDERS: dict[Order, str] = {
    "id": "t.id",
    # Clients know them as busy, error, idle and interrupted.
    "condition": f"array_position(array['running', 'failed', 'idle'], {_CONDITION})",
    "created_at": "t.created_at",
    "updated_at": "t.updated_at",
    "state_updated_at": _STATE_UPDATED_AT,
}


@dataclass(frozen=True, slots=True)
class Standing(Summary):
    condition: Condition
    """Its `status`, or if it is idle that of a last run which has failed or left nodes to run."""
    state_updated_at: datetime
    ttl: timedelta | None
    last_result: bytes | None
    record: bytes | None
    """That of its active run, or else the one that its last run left."""
    has_taken_back: bool

    @property
    def error(self) -> ErrorInfo | None:
        return records.load(self.last_result).get("error") if self.condition == "failed" else None


@dataclass(frozen=True, kw_only=True)
class Wanted:
    """What a thread must meet. Whatever is unset lets all pass."""

    ids: Sequence[str] | None = None
    condition: Condition | None = None
    metadata: Json = field(default_factory=dict)
    implied: Sequence[tuple[str, Any, str | None]] = ()
    """More keys of the metadata with their values, and the agent whose threads have each untold."""


@dataclass(frozen=True)
class Reach:
    """Whose threads are searched: an owner's, or those that a handler's filter gives that user."""

    owner: str | None
    conditions: Sequence[metadata.Condition] | None


async def find(db: Queries, thread_id: str) -> Standing | None:
    sql = f"select {_COLUMNS} from runwire.threads t where id = %(id)s"
    rows = await db.fetch(sql, {"id": thread_id})
    return Standing(**rows[0]) if rows else None


async def page(
    db: Queries, reach: Reach, wanted: Wanted, order: Order, rises: bool, limit: int, offset: int
) -> list[Standing]:
    where, params = _where(reach, wanted)
    direction = "asc" if rises else "desc"
    in_order = f"order by {_ORDERS[order]} {direction}, t.id {direction}"
    # The columns are worked out only for the page.
    rows = await db.fetch(
        f"""
        select {_COLUMNS} from runwire.threads t where t.id = any(array(
            select t.id from runwire.threads t where {where} {in_order}
            limit %(limit)s offset %(offset)s
        )) {in_order}
        """,
        params | {"limit": limit, "offset": offset},
    )
    return [Standing(**row) for row in rows]


async def count(db: Queries, reach: Reach, wanted: Wanted) -> int:
    where, params = _where(reach, wanted)
    [row] = await db.fetch(f"select count(*) from runwire.threads t where {where}", params)
    return int(row["count"])


def _where(reach: Reach, wanted: Wanted) -> tuple[str, Json]:
    has_metadata, compared = metadata.where_has(wanted.metadata)
    tests = [has_metadata]
    params: Json = {**compared, "owner": reach.owner}
    if reach.conditions is not None:
        is_reached, reached = metadata.where_reached(reach.conditions, first=len(wanted.implied))
        tests.append(is_reached)
        params |= reached
    elif reach.owner is not None:
        tests.append("t.owner = %(owner)s")
    if wanted.ids is not None:
        tests.append("t.id = any(%(ids)b::text[])")
        params["ids"] = list(wanted.ids)
    if wanted.condition:
        tests.append(f"{_CONDITION} = %(condition)s")
        tests.append(_FOUND_BY_INDEX.get(wanted.condition, "true"))
        params["condition"] = wanted.condition
    for index, (key, value, agent) in enumerate(wanted.implied):
        is_told, told = metadata.where([metadata.Condition(key, value)], first=index)
        is_untold = f"t.filterable -> %(key{index})s::text is null"
        tests.append(f"({is_told} or t.agent = %(agent{index})s and {is_untold})")
        params |= told | {f"agent{index}": agent}
    return " and ".join(tests), params
