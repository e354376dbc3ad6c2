"""What is known of deleted threads: hashes of their ids, so that no old tab brings one back."""

from collections.abc import Collection

from runwire.store.database import Queries


def hashed(sql: str) -> str:
    return f"sha256(convert_to({sql}, 'UTF8'))"


async def remember(db: Queries, thread_id: str) -> None:
    """Note the runs and the users' messages of a thread that is about to be deleted."""
    await db.fetch(
        f"""
        insert into runwire.deleted_ids
        select {hashed("%(thread)s")}, {hashed("id")} from (
            select id from runwire.runs where thread_id = %(thread)s
            union select id from runwire.joins where thread_id = %(thread)s
            union select unnest(array[id, posted_id]) from runwire.messages
                where thread_id = %(thread)s and role = 'user'
        ) ids where id is not null on conflict do nothing
        """,
        {"thread": thread_id},
    )


async def had_any(db: Queries, thread_id: str, ids: Collection[str]) -> bool:
    """Tell whether a deleted thread with that id had a run or a message with one of these."""
    return bool(
        await db.fetch(
            f"""
            select 1 as found from runwire.deleted_ids, unnest(%(ids)b::text[]) as posted
            where thread = {hashed("%(thread)s")} and id = {hashed("posted")} limit 1
            """,
            {"thread": thread_id, "ids": list(ids)},
        )
    )
