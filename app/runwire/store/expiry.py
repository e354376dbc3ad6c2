"""Finding the threads that have been idle for too long.

One that is running or paused has not, nor one on which a schedule is still to run.
"""

from datetime import timedelta

from runwire.store.database import Queries
from runwire.store.threads import IS_CLEAR, STATUS

_IS_LEFT_ALONE = f"""
    t.agent = any(%(agents)s) and {STATUS} = 'idle' and {IS_CLEAR}
    and not exists (select from runwire.schedules where thread_id = t.id and next_tick is not null)
"""


def _has_expired(age: timedelta | None) -> str:
    """With no `age`, it goes by a thread's own time to live. With one, by that of all others."""
    if age is None:
        return f"t.ttl is not null and t.updated_at < now() - t.ttl and {_IS_LEFT_ALONE}"
    return f"t.ttl is null and t.updated_at < now() - %(age)s and {_IS_LEFT_ALONE}"


async def set_ttl(db: Queries, thread_id: str, ttl: timedelta) -> None:
    sql = "update runwire.threads set ttl = %(ttl)s where id = %(id)s"
    await db.execute(sql, {"id": thread_id, "ttl": ttl})


async def expired(db: Queries, agents: list[str], age: timedelta | None, limit: int) -> list[str]:
    """Give those of these agents, the oldest first."""
    rows = await db.fetch(
        f"select id from runwire.threads t where {_has_expired(age)}"
        " order by updated_at limit %(most)s",
        {"agents": agents, "age": age, "most": limit},
    )
    return [row["id"] for row in rows]


async def has_expired(
    db: Queries, thread_id: str, agents: list[str], age: timedelta | None
) -> bool:
    rows = await db.fetch(
        f"select from runwire.threads t where id = %(id)s and {_has_expired(age)}",
        {"id": thread_id, "agents": agents, "age": age},
    )
    return bool(rows)
