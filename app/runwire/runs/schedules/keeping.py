"""Reading, pausing and deleting schedules.

A pause or a deletion takes the schedule's row, as a tick does. So once it has committed, no tick
adds a run.
"""

from datetime import datetime

from pydantic import AwareDatetime, TypeAdapter

from runwire.errors import no_such
from runwire.runs import shapes
from runwire.runs.reading.paging import Page
from runwire.runs.schedules.permits import reaches
from runwire.runs.schedules.stored_job import input_in
from runwire.runs.schedules.timing import cron_of
from runwire.runs.services.node import Node
from runwire.runs.services.permits import Permit, as_id, authorize
from runwire.store import schedules, ticks
from runwire.store.database import Queries, Transaction
from runwire.store.schedules import Name as Name
from runwire.store.schedules import Schedule
from runwire_protocol import responses
from runwire_protocol.frames import Id

_PLACE: TypeAdapter[tuple[datetime, str]] = TypeAdapter(tuple[AwareDatetime, Id])
_TICK: TypeAdapter[datetime] = TypeAdapter(AwareDatetime)


async def _permit(node: Node, action: str, name: Name, **value: object) -> Permit:
    return await authorize(node, "crons", action, {"cron_id": as_id(name.id), **value})


async def own(node: Node, schedule_id: str) -> Schedule:
    name = Name(node.user_id, schedule_id)
    return await find(node.db, name, await _permit(node, "read", name))


async def find(db: Queries, name: Name, permit: Permit, *, lock: bool = False) -> Schedule:
    found = await schedules.find(db, name, lock=lock)
    if found is None or not reaches(permit, found):
        raise no_such("schedule")
    return found


async def with_input(node: Node, row: Schedule) -> responses.ScheduleContents:
    return {**shapes.schedule(row), "input": input_in(await schedules.job_of(node.db, row.key))}


async def read(node: Node, schedule_id: str) -> responses.ScheduleContents:
    return await with_input(node, await own(node, schedule_id))


async def schedule_list(
    node: Node, owner: str | None, agent: str | None, thread_id: str | None, page: Page
) -> responses.SchedulePage:
    """With no `owner`, give everyone's."""
    place = page.place(_PLACE)
    search = {"assistant_id": agent, "thread_id": thread_id and as_id(thread_id), "offset": 0}
    permit = await authorize(node, "crons", "search", {**search, "limit": page.limit})
    rows: list[Schedule] = []
    while len(rows) < page.rows_to_read:
        read = await schedules.page(node.db, owner, agent, thread_id, place, page.rows_to_read)
        rows += [row for row in read if reaches(permit, row)]
        if len(read) < page.rows_to_read:
            break
        place = read[-1].created_at, read[-1].id
    shown, next_cursor = page.cut(rows, lambda row: (row.created_at, row.id))
    return {"schedules": [shapes.schedule(row) for row in shown], "nextCursor": next_cursor}


async def run_list(node: Node, schedule_id: str, page: Page) -> responses.ScheduledRunPage:
    found = await own(node, schedule_id)
    rows = await ticks.runs_of(node.db, found.key, page.place(_TICK), page.rows_to_read)
    shown, next_cursor = page.cut(rows, lambda row: row.tick)
    return {"runs": [shapes.scheduled_run(row) for row in shown], "nextCursor": next_cursor}


async def set_paused(node: Node, name: Name, paused: bool) -> responses.Schedule:
    permit = await _permit(node, "update", name, payload={"enabled": not paused}, schedule=None)

    async def work(db: Transaction) -> Schedule:
        found = await find(db, name, permit, lock=True)
        if found.paused == paused:
            return found
        tick, cron = found.next_tick, cron_of(found.cron, found.timezone)
        if tick and cron and not paused:
            tick = cron.resumed(tick, await schedules.now(db))
        return await schedules.set_paused(db, found.key, paused, tick)

    changed = await node.db.transact(work)
    node.wakeups.wake("schedules")
    return shapes.schedule(changed)


async def delete(node: Node, name: Name) -> None:
    """The threads and runs that it has made stay."""
    found = await find(node.db, name, await _permit(node, "delete", name))
    await schedules.delete(node.db, found.key)
