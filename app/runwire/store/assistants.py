"""Saved assistants. Each has all its versions, and a row that says which of them is in use."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, NamedTuple, TypeAlias

from runwire.store import metadata
from runwire.store.database import Queries
from runwire.store.metadata import Condition
from runwire_protocol.values import Json, encode

SortKey: TypeAlias = Literal["id", "agent", "folded_name", "created_at", "updated_at"]

_WITH_RECORD = """
    select nullif(t.owner, '') as owner, t.id, v.version, v.record, t.stamps as stored_stamps,
        t.created_at, t.updated_at
    from runwire.assistants t join runwire.assistant_versions v using (owner, id, version)
"""


@dataclass(frozen=True, slots=True)
class Saved:
    owner: str | None
    id: str
    version: int
    record: bytes
    stored_stamps: bytes | None
    created_at: datetime
    updated_at: datetime

    @property
    def stamps(self) -> Json:
        """What a project's handlers have set in its metadata. `None` keeps a key out."""
        return metadata.load(self.stored_stamps)


class Searchable(NamedTuple):
    agent: str
    name: str
    metadata: Json

    def as_params(self) -> dict[str, str]:
        filterable = metadata.as_jsonb(self.metadata)
        return {"agent": self.agent, "name": _folded(self.name), "filterable": filterable}


def _folded(name: str) -> str:
    return name.lower().replace("\0", "\ufffd")


async def lock_owner(db: Queries, owner: str | None) -> None:
    """Keep others from adding an assistant of that owner's until this commits."""
    lock = "select pg_advisory_xact_lock(hashtext('runwire assistants'), hashtext(%(owner)s))"
    await db.execute(lock, {"owner": owner or ""})


async def count_own(db: Queries, owner: str | None) -> int:
    sql = "select count(*) from runwire.assistants where owner = %(owner)s"
    [row] = await db.fetch(sql, {"owner": owner or ""})
    return int(row["count"])


async def find(db: Queries, assistant_id: str, *, lock: bool = False) -> Saved | None:
    if lock:  # By itself, since a join would not see a version that was added during the wait.
        sql = "select from runwire.assistants where id = %(id)s for update"
        await db.execute(sql, {"id": assistant_id})
    return next(iter(await find_all(db, [assistant_id])), None)


async def find_all(db: Queries, ids: Sequence[str]) -> list[Saved]:
    rows = await db.fetch(f"{_WITH_RECORD} where t.id = any(%(ids)s)", {"ids": list(ids)})
    return [Saved(**row) for row in rows]


async def add(db: Queries, owner: str | None, assistant_id: str) -> bool:
    """Take an id, if it is free. Before the commit, it must be given a version to `use`."""
    rows = await db.fetch(
        """
        insert into runwire.assistants values (%(owner)s, %(id)s, 0, '', '', '{}', '', now(), now())
        on conflict do nothing returning id
        """,
        {"owner": owner or "", "id": assistant_id},
    )
    return bool(rows)


async def add_version(db: Queries, owner: str | None, assistant_id: str, record: bytes) -> int:
    [row] = await db.fetch(
        """
        insert into runwire.assistant_versions
        select %(owner)s, %(id)s, coalesce(max(version), 0) + 1, %(record)b, now()
        from runwire.assistant_versions where owner = %(owner)s and id = %(id)s
        returning version
        """,
        {"owner": owner or "", "id": assistant_id, "record": record},
    )
    return int(row["version"])


async def use(
    db: Queries, assistant_id: str, version: int, found_by: Searchable, stamps: Json
) -> Saved:
    await db.execute(
        """
        update runwire.assistants
        set version = %(version)s, agent = %(agent)s, folded_name = %(name)s,
            filterable = %(filterable)s::jsonb, stamps = %(stamps)b, updated_at = now()
        where id = %(id)s
        """,
        {
            **found_by.as_params(),
            "id": assistant_id,
            "version": version,
            "stamps": encode(stamps),
        },
    )
    [used] = await find_all(db, [assistant_id])
    return used


async def versions(db: Queries, of: Saved, up_to: int, limit: int) -> list[Saved]:
    """Give the newest first, each as it was made."""
    rows = await db.fetch(
        """
        select version, record, created_at, created_at as updated_at
        from runwire.assistant_versions
        where owner = %(owner)s and id = %(id)s and version <= %(up_to)s
        order by version desc limit %(limit)s
        """,
        {"owner": of.owner or "", "id": of.id, "up_to": up_to, "limit": limit},
    )
    return [Saved(owner=of.owner, id=of.id, stored_stamps=None, **row) for row in rows]


async def ownerless_ids(db: Queries, agent: str | None) -> list[str]:
    sql = "select id from runwire.assistants where owner = '' and agent = coalesce(%(of)s, agent)"
    return [row["id"] for row in await db.fetch(sql, {"of": agent})]


async def give(db: Queries, assistant_id: str, owner: str) -> None:
    sql = "update runwire.assistants set owner = %(owner)s where id = %(id)s"
    await db.execute(sql, {"id": assistant_id, "owner": owner})


async def delete(db: Queries, assistant_id: str) -> None:
    await db.execute("delete from runwire.assistants where id = %(id)s", {"id": assistant_id})


class Unsaved(NamedTuple):
    """An assistant that has no row, and is listed among those that have."""

    id: str
    found_by: Searchable
    created_at: datetime


@dataclass(frozen=True, kw_only=True)
class Search:
    owner: str | None
    reach: Sequence[Condition] | None
    """A handler's filter, which takes the place of `owner`."""
    unsaved: Sequence[Unsaved]
    barred_agents: Sequence[str]
    agent: str | None
    name: str | None
    """A part of it, in any case."""
    metadata: Json

    def as_sql(self) -> tuple[str, dict[str, Any]]:
        """Give a `from` clause with its `where`."""
        meets, params = metadata.where(self.reach or ())
        reaches = "owner = %(owner)s" if self.reach is None else f"owner <> '' and {meets}"
        unsaved = [
            {"id": one.id, "at": one.created_at, **one.found_by.as_params()} for one in self.unsaved
        ]
        clause = f"""
            from (
                select id, agent, folded_name, filterable, created_at, updated_at
                from runwire.assistants t where {reaches}
                union all
                select id, agent, name, filterable::jsonb, at, at
                from jsonb_to_recordset(%(unsaved)s::jsonb)
                    as (id text, agent text, name text, filterable text, at timestamptz)
            ) found
            where agent <> all(%(barred)s::text[]) and agent = coalesce(%(agent)s, agent)
                and strpos(folded_name, %(name)s) > 0 and filterable @> %(metadata)s::jsonb
        """
        return clause, {
            **params,
            "owner": self.owner or "",
            "unsaved": encode(unsaved).decode(),
            "barred": list(self.barred_agents),
            "agent": self.agent,
            "name": _folded(self.name or ""),
            "metadata": metadata.as_jsonb(self.metadata),
        }


async def count(db: Queries, search: Search) -> int:
    clause, params = search.as_sql()
    [row] = await db.fetch(f"select count(*) {clause}", params)
    return int(row["count"])


async def page_of_ids(
    db: Queries, search: Search, sort_by: SortKey, descending: bool, limit: int, offset: int
) -> list[str]:
    clause, params = search.as_sql()
    key = sort_by if sort_by.endswith("_at") else f'{sort_by} collate "C"'
    rows = await db.fetch(
        f"""
        select id {clause} order by {key} {"desc" if descending else "asc"}, created_at, id
        limit %(limit)s offset %(offset)s
        """,
        {**params, "limit": limit, "offset": offset},
    )
    return [row["id"] for row in rows]
