"""The stored fold. It is saved when a run ends; a reader folds the active run's events onto it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from runwire.store import bulk, log, names, records, threads
from runwire.store.database import Queries, Row
from runwire.store.messages import RewindPoint
from runwire_protocol.messages import Message, calls_of, message_digest, start_of_turn
from runwire_protocol.naming import opening_of, searchable_in
from runwire_protocol.values import decode, encode
from runwire_protocol.view import View, fold, interrupts_in

_STORED_FIELDS = ("waiting", "run_id", "ending", "has_reasoned", "has_reordered")
_READ_FIELDS = (*_STORED_FIELDS, "state", "interrupts")
"""Format 1 also had these two, though the ending has the interrupts."""
_ROWS_AT_ONCE = 4096

# What is stored comes only if it `fits`, and only the log's first rows come with it: those
# before any that has pieces.
_LOAD = f"""
    select {threads.SUMMARY}, t.branch_id as branch, t.view_cursor, t.progress, t.pruned_cursor,
        s.start, z.fits, case when z.fits then t.view end as view,
        case when z.fits then t.state end as state,
        {threads.IS_CLEAR} as is_clear,
        (select id from runwire.runs where thread_id = t.id and due_at is not null)
            as active_run_id,
        (select string_agg(body, ',' order by position) from runwire.messages
            where z.fits and thread_id = t.id and position >= s.start) as messages,
        (select json_agg(id)::text from runwire.messages
            where %(ids)s and thread_id = t.id and position < s.start) as earlier_ids,
        (select string_agg(body, ',') from runwire.messages
            where z.fits and %(ids)s and thread_id = t.id and position < s.start
                and role = 'assistant' and body like '%%"toolCalls":%%') as earlier_callers,
        (select string_agg(lines, E'\\n' order by last_cursor) from (
            select lines, last_cursor, sum(length(lines)) over earlier as size,
                count(roots) over earlier as packed
            from runwire.events where thread_id = t.id and last_cursor > t.view_cursor
            window earlier as (order by last_cursor) order by last_cursor limit {_ROWS_AT_ONCE}
        ) e where packed = 0 and size <= {bulk.LARGE_BYTES}) as lines,
        (select max(last_cursor) from runwire.events where thread_id = t.id) as head
    from runwire.threads t,
        lateral (select case when %(whole)s then 0 else t.tail_start end as start) s,
        lateral (
            select %(any_size)s or coalesce(length(t.view), 0) + coalesce(length(t.state), 0)
                + coalesce(sum(length(body)), 0) <= {bulk.LARGE_BYTES} as fits
            from runwire.messages
            where thread_id = t.id and position >= case when %(ids)s then 0 else s.start end
        ) z
    where id = %(id)s
"""


@dataclass(frozen=True, slots=True)
class ViewedThread(threads.Summary):
    branch: int
    pruned_cursor: int
    active_run_id: str | None
    is_clear: bool
    """No command, message, interrupt or queued run waits on it."""


@dataclass(frozen=True, slots=True)
class Stored:
    """One consistent look at a thread."""

    view: View
    thread: ViewedThread
    record: bytes | None
    """The record that the last run left for the next. Its column is `progress`."""
    new_events: int = 0
    """How many events were logged since the view was saved."""
    new_bytes: int = 0


def of_new(thread: threads.Thread) -> Stored:
    """Give what `load` would for a thread that was just created, with no query."""
    viewed = ViewedThread(
        id=thread.id,
        agent=thread.agent,
        owner=thread.owner,
        name=None,
        archived=False,
        created_at=thread.created_at,
        updated_at=thread.created_at,
        status="idle",
        stored_metadata=thread.stored_metadata,
        is_stamped=thread.is_stamped,
        branch=thread.branch,
        pruned_cursor=0,
        active_run_id=None,
        is_clear=True,
    )
    return Stored(View(), viewed, None)


async def load(
    db: Queries, thread_id: str, whole: bool = False, with_earlier_ids: bool = False
) -> Stored | None:
    """Load the view as of the newest event: every message, or only the last turn's."""
    if (row := await _read(db, thread_id, whole, with_earlier_ids)) is None:
        return None
    lines, head = row["lines"] or b"", row["head"] or 0
    stored = await _saved_in(db, row, whole)
    view, saved_at, size = stored.view, stored.view.cursor, len(lines)
    fold(map(decode, lines.splitlines()), view)
    async for chunk in log.between(db, thread_id, view.cursor + 1, head):
        fold(map(decode, chunk.lines.splitlines()), view)
        size += len(chunk.lines)
    return replace(stored, new_events=view.cursor - saved_at, new_bytes=size)


async def load_saved(db: Queries, thread_id: str) -> Stored | None:
    """Load the whole view as it was saved, without the active run's events."""
    row = await _read(db, thread_id, whole=True, with_earlier_ids=False)
    return await _saved_in(db, row, whole=True) if row else None


async def _read(db: Queries, thread_id: str, whole: bool, with_earlier_ids: bool) -> Row | None:
    params = {"id": thread_id, "whole": whole, "ids": with_earlier_ids, "any_size": False}
    rows = await db.fetch(_LOAD, params)
    if rows and not rows[0]["fits"]:
        # Only the last turn comes in one field, since nothing bounds how many turns there are.
        rows = await bulk.fetch(db, _LOAD, params | {"whole": False, "any_size": True})
    return rows[0] if rows else None


async def _saved_in(db: Queries, row: Row, whole: bool) -> Stored:
    del row["fits"], row["lines"], row["head"]
    messages = _decode_list(row.pop("messages"))
    fields = records.load(row.pop("view"))
    if state := row.pop("state"):
        fields |= records.load(state)
    if fields.get("ending"):
        fields["interrupts"] = interrupts_in(fields["ending"])
    start = row.pop("start")
    earlier_callers = _decode_list(row.pop("earlier_callers"))
    view = View(
        cursor=row.pop("view_cursor"),
        earlier=start,
        earlier_ids=decode(row.pop("earlier_ids") or "[]"),
        earlier_call_ids=[call["id"] for reply in earlier_callers for call in calls_of(reply)],
        loaded_ids=[message["id"] for message in messages],
        messages=messages,
        unchanged=start + len(messages),
        unknown={key: value for key, value in fields.items() if key not in _READ_FIELDS},
        **{key: fields[key] for key in _READ_FIELDS if key in fields},
    )
    if whole:
        await complete(db, row["id"], view)
    record = row.pop("progress")
    return Stored(view, ViewedThread(**row), record)


async def between(db: Queries, thread_id: str, start: int, stop: int) -> list[Message]:
    """Give the stored transcript's messages at positions `start` up to `stop`."""
    stretch = """
        runwire.messages where thread_id = %(id)s and position >= %(start)s and position < %(stop)s
    """
    params = {"id": thread_id, "start": start, "stop": stop}
    [row] = await db.fetch(
        f"""
        select fits, (select string_agg(body, ',' order by position) from {stretch} and fits)
        from (select coalesce(sum(length(body)), 0) <= {bulk.LARGE_BYTES} as fits from {stretch}) z
        """,
        params,
    )
    if row["fits"]:
        return _decode_list(row["string_agg"])
    rows = await bulk.fetch(db, f"select body from {stretch} order by position", params)
    return [decode(row.pop("body")) for row in rows]


async def complete(db: Queries, thread_id: str, view: View) -> None:
    """Give a view its earlier messages. Only the thread's writer may: the rows stay as they are."""
    if view.earlier:
        earlier = await between(db, thread_id, 0, view.earlier)
        if view.earlier:
            view.messages, view.earlier = earlier + view.messages, 0


def _decode_list(bodies: bytes | None) -> list[Message]:
    messages: list[Message] = decode(b"[%b]" % (bodies or b""))
    return messages


async def save(
    db: Queries,
    thread_id: str,
    view: View,
    record: bytes | None,
    rewind_points: Mapping[str, RewindPoint],
) -> None:
    """Store what changed in the view. Messages that left the transcript stay on record."""
    changed = view.messages[view.unchanged - view.earlier :]
    ids = [message["id"] for message in changed]
    bodies = [encode(message) for message in changed]
    texts = [searchable_in(message) for message in changed]
    fields = records.dump(view.unknown | {name: getattr(view, name) for name in _STORED_FIELDS})
    state = records.dump({"state": view.state})
    size = sum(map(len, [*bodies, *filter(None, texts), fields, state, record or b""]))
    bulk.check_size(size)
    if size > bulk.LARGE_BYTES:
        await bulk.lift_timeout(db)
        await bulk.make_way(db, size)
    await db.execute(
        """
        with kept as (
            insert into runwire.messages as m
                (thread_id, id, position, role, body, digest, first_cursor, rewind_point,
                searchable)
            select %(id)s, id, %(unchanged)s + n - 1, role, body, digest, first_cursor, point,
                searchable
            from unnest(%(ids)b::text[], %(roles)b::text[], %(bodies)b::bytea[],
                %(digests)b::text[], %(cursors)s::bigint[], %(points)s::bytea[],
                %(texts)b::text[])
                with ordinality as x(id, role, body, digest, first_cursor, point, searchable, n)
            on conflict (thread_id, id) do update
            set position = excluded.position, body = excluded.body, digest = excluded.digest,
                first_cursor = coalesce(m.first_cursor, excluded.first_cursor), waiting = null,
                rewind_point = coalesce(m.rewind_point, excluded.rewind_point),
                searchable = excluded.searchable
        ), withdrawn as (
            update runwire.messages set position = null
            where thread_id = %(id)s and position >= %(unchanged)s
                and id not in (select unnest(%(ids)b::text[]))
        ), passing as (
            insert into runwire.messages (thread_id, id, role, body, digest)
            select %(id)s, unnest(%(passing)b::text[]), 'assistant', '{}', '' on conflict do nothing
        ), past as (
            insert into runwire.past_values
            select %(id)s, * from json_to_recordset(%(past)s::json)
                as x(key text, digest text, until_cursor bigint)
            on conflict (thread_id, key, digest) do update set until_cursor = excluded.until_cursor
        )
        update runwire.threads
        set view = %(view)b, view_cursor = %(cursor)s, tail_start = %(tail)s,
            -- A long value that is set to itself is not written again.
            state = case when state = %(state)b then state else %(state)b end,
            progress = %(progress)s, updated_at = clock_timestamp()
        where id = %(id)s
        """,
        {
            "id": thread_id,
            "unchanged": view.unchanged,
            "ids": ids,
            "passing": list(view.first_seen.keys() - {m["id"] for m in view.messages}),
            "roles": [message["role"] for message in changed],
            "bodies": bodies,
            "texts": texts,
            "digests": [message_digest(message) for message in changed],
            "cursors": [view.first_seen.get(message_id) for message_id in ids],
            "points": [
                records.dump({**rewind_points[i]}) if i in rewind_points else None for i in ids
            ],
            "past": encode(
                [
                    {"key": key, "digest": digest, "until_cursor": cursor}
                    for (key, digest), cursor in view.past_values.items()
                ]
            ).decode(),
            "view": fields,
            "state": state,
            "cursor": view.cursor,
            "tail": view.earlier + start_of_turn(view.messages),
            "progress": record,
        },
    )
    # A view that lacks the first turns has not changed them, and they may have given the name.
    name_after = names.offer if view.earlier else names.follow
    await name_after(db, thread_id, opening_of(view.messages))


async def past_values(
    db: Queries, thread_id: str, keys: Collection[str], since: int
) -> set[tuple[str, str]]:
    """Give each of these state keys with the digest of each value that it lost after a cursor."""
    rows = await db.fetch(
        """
        select key, digest from runwire.past_values
        where thread_id = %(id)s and until_cursor > %(since)s and key = any(%(keys)b::text[])
        """,
        {"id": thread_id, "since": since, "keys": list(keys)},
    )
    return {(row["key"], row["digest"]) for row in rows}
