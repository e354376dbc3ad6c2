"""How costs grow with a thread, and with the database."""

import asyncio
import random
import statistics
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

import psycopg

from bench import wire
from bench.contenders import Contender, Runwire, new_id, order, run_input, running
from bench.figures import report_aim
from bench.nodes import TARGETS
from bench.stage import IDLE_REPORT_SECONDS, Stage, query

NOTEBOOK = f"notebook={Path(__file__).with_name('graphs.py')}:notebook"

READS = """
    select json_object_agg(name, array[rows, scans]) from (
        select relname, seq_tup_read, seq_scan from pg_stat_user_tables
        union all select indexrelname, idx_tup_read, idx_scan from pg_stat_user_indexes
    ) x (name, rows, scans)
"""


def _turn(**more: object) -> str:
    """Give a turn of 2 kB."""
    return order(text=random.randbytes(1000).hex(), **more)


async def _take_turns(contender: Contender, thread_id: str, count: int, **more: object) -> int:
    """Give the bytes of the last reply."""
    for _ in range(count):
        reply = await contender.talk(_turn(**more), thread_id)
    return reply.size


async def _median_ms(work: Callable[[], Awaitable[object]], times: int = 15) -> float:
    took = []
    for _ in range(times):
        began = time.perf_counter()
        await work()
        took.append((time.perf_counter() - began) * 1000)
    return statistics.median(took)


def _report_growth(label: str, small: float, large: float, most: float) -> None:
    print(f"  {label}: {small:,.1f} then {large:,.1f}, {large / small:.2f} times")
    report_aim(f"within {most} times", large / small <= most)


async def turns(stage: Stage) -> None:
    """Turn 1,000 of a thread against turn 10."""
    async with stage.rivals(platforms=False) as field:
        await _own_costs(stage, field[0])
        threads = {contender.name: new_id() for contender in field}
        for contender in field:
            await contender.talk(order(invent=1000), threads[contender.name])

        async def sample(contender: Contender) -> float:
            work = _take_turns(contender, threads[contender.name], 3)
            return await stage.cpu(contender, work) / 3 * 1000

        samples = await stage.interleave(field, sample, stage.options.rounds)
        stage.compare("CPU per turn, when the graph keeps 1,000 turns", "ms", samples)


async def _own_costs(stage: Stage, server: Contender) -> None:
    """The graph forgets earlier turns and the transcript does not, so any growth is Runwire's."""
    young, old = [new_id() for _ in range(10)], new_id()
    sizes = [await _take_turns(server, thread_id, 7, forget=True) for thread_id in young]
    sizes.append(await _take_turns(server, old, 1000, forget=True))
    _report_growth("Bytes sent", sizes[0], sizes[-1], 1.5)

    async def six_each(thread_ids: list[str]) -> None:
        for thread_id in thread_ids:
            await _take_turns(server, thread_id, 6, forget=True)

    cpu = [await stage.cpu(server, six_each(ids)) / 60 * 1000 for ids in (young, [old] * 10)]
    _report_growth("Our own CPU per turn, in ms", *cpu, 2)
    opening = [
        await _median_ms(lambda t=t: wire.fetch(server.port, f"/threads/{t}/messages?limit=20"), 50)
        for t in (young[0], old)
    ]
    _report_growth("The newest 20 messages, in ms", *opening, 2)


def _stored_bytes(conninfo: str, thread_id: str) -> int:
    """Sum the thread's rows in every table, as Postgres has compressed them."""
    columns = """
        select table_schema || '.' || table_name,
            string_agg(format('coalesce(pg_column_size(%I), 0)', column_name), ' + ')
        from information_schema.columns where table_schema in ('public', 'runwire')
        group by 1 having bool_or(column_name = 'thread_id')
    """
    with psycopg.connect(conninfo) as connection:
        tables = connection.execute(columns).fetchall()
    sums = [f"select sum({sizes}) from {table} where thread_id = %s" for table, sizes in tables]
    return sum(query(conninfo, sql, thread_id) or 0 for sql in sums)


async def storage(stage: Stage) -> None:
    """All the rows of one thread, at 2 kB a turn."""
    thread_id, sizes = new_id(), {}
    async with stage.rivals(platforms=False) as field:
        for contender in field[:2]:
            sizes[contender.name] = []
            for count in (10, 90):
                await _take_turns(contender, thread_id, count)
                sizes[contender.name].append(_stored_bytes(contender.database, thread_id) / 1000)
    stage.compare("Storage at 100 turns", "kB", {name: kb[1:] for name, kb in sizes.items()})
    _report_growth("Runwire's kB at 10 and 100 turns", *sizes["Runwire"], 12)


async def scale(stage: Stage) -> None:
    """Ten times the threads, events, branches and state."""
    with running([stage.make(Runwire, *TARGETS, NOTEBOOK)]) as (server,):
        cases = {
            "A turn and a list, among 300 threads": (_among_threads, 300),
            "Reading 3,000 events": (_read_events, 3000),
            "A rewind, with 10 branches": (_with_branches, 10),
            "A turn, with 200 kB of state": (_with_state, 100),
        }
        for label, (case, size) in cases.items():
            small, large = await case(server, size), await case(server, 10 * size)
            _report_growth(f"{label}, in ms", small, large, 11)
        scanned = await _rows_per_scan(server)
    print(f"  Rows per scan where over 5, in turns and lists among 3,000 threads: {scanned}")
    report_aim("no hot query scans a table", max(scanned.values(), default=0) < 100)


async def _everyday(server: Contender) -> None:
    await server.talk(order(), thread_id := new_id())
    for path in ("/threads", "/approvals", f"/threads/{thread_id}"):
        await wire.fetch(server.port, path)


async def _among_threads(server: Contender, count: int) -> float:
    there = query(server.database, "select count(*) from runwire.threads")
    await server.talk_often(order(), count - there, at_once=10)
    return await _median_ms(lambda: _everyday(server))


async def _read_events(server: Contender, count: int) -> float:
    await wire.fetch(server.port, "/agents/flood", run_input(thread_id := new_id(), order(count)))
    path = f"/threads/{thread_id}/events?after=0&follow=false"
    return await _median_ms(lambda: wire.fetch(server.port, path), 5)


async def _with_branches(server: Contender, count: int) -> float:
    body = run_input(new_id(), order())

    async def regenerate() -> None:
        reply = await wire.fetch(server.port, "/agents/talker", body | {"runId": new_id()})
        assert len(reply.tokens()) == 1

    await _median_ms(regenerate, count)
    return await _median_ms(regenerate, 5)


async def _with_state(server: Contender, notes: int) -> float:
    thread_id, path = new_id(), "/agents/notebook?catch_up=false"
    state = {"notes": [random.randbytes(1000).hex() for _ in range(notes)]}
    await wire.fetch(server.port, path, run_input(thread_id, order()) | {"state": state})
    return await _median_ms(lambda: wire.fetch(server.port, path, run_input(thread_id, order())), 5)


async def _rows_per_scan(server: Contender) -> dict[str, int]:
    """Of tables and of indexes, once they are analysed, as autovacuum does within a minute."""
    with psycopg.connect(server.database, autocommit=True) as connection:
        connection.execute("vacuum analyze")
    await asyncio.sleep(IDLE_REPORT_SECONDS)

    async def reported() -> dict[str, list[int]]:
        until = time.monotonic() + 2
        while time.monotonic() < until:  # A connection reports when it is used a second later.
            await _everyday(server)
        return query(server.database, READS)

    before, after = await reported(), await reported()
    grown = {
        name: [b - a for a, b in zip(before[name], after[name], strict=True)] for name in after
    }
    return {name: round(rows / scans) for name, (rows, scans) in grown.items() if rows > 5 * scans}
