"""Many readers: of one run, of nothing, and ones that never read."""

import asyncio
import json
import socket
import statistics
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from typing import NamedTuple

import psutil
from websockets.asyncio.client import connect

from bench import wire
from bench.contenders import Runwire, cpu_seconds, new_id, order, run_input, running
from bench.cost import GAP_SECONDS
from bench.figures import p95, report_aim, spread
from bench.nodes import TARGETS
from bench.stage import IDLE_REPORT_SECONDS, Stage, query

WATCHERS, IDLE, STUCK, FLOOD_EVENTS, FLOOD_SECONDS = 1000, 5000, 200, 100_000, 12
# The quarter at which each starts. The stuck readers' buffers fill in the first.
SPANS = {"over the whole run": 0, "past its first quarter": 1}
WINDOW_SECONDS = 4
LATEST_REPORT_SECONDS = 11  # An idle Postgres process keeps its counts to itself for up to 10 s.
TRANSACTIONS = "select xact_commit from pg_stat_database where datname = current_database()"
LOOKUPS = "select sum(idx_scan + seq_scan) from pg_stat_user_tables"


async def _rates(database: str, *counters: str) -> list[float]:
    """Give how fast Postgres's counters rise. Its processes report them about once a second."""
    await asyncio.sleep(1.5)
    before = [await asyncio.to_thread(query, database, sql) for sql in counters]
    await asyncio.sleep(WINDOW_SECONDS)
    after = [await asyncio.to_thread(query, database, sql) for sql in counters]
    return [float(b - a) / WINDOW_SECONDS for a, b in zip(before, after, strict=True)]


@asynccontextmanager
async def _feeds(port: int, paths: list[str]) -> AsyncIterator[list[wire.Exchange]]:
    feeds = []
    try:
        for path in paths:
            feeds.append(feed := await wire.send(port, path))
            await feed.begun.wait()
        yield feeds
    finally:
        for feed in feeds:
            feed.transport.close()


async def watchers(stage: Stage) -> None:
    """Watchers on an API node, of one run at 50 tokens a second on a worker."""
    api, worker = stage.make(Runwire, "--role", "api"), stage.make(Runwire, "--role", "worker")
    worker.database, rates, tokens = api.database, [], 300
    with running([api, worker]):
        for count in (1, WATCHERS):
            await api.talk(order(), thread_id := new_id())
            async with _feeds(api.port, [f"/threads/{thread_id}/events"] * count) as feeds:
                await asyncio.sleep(LATEST_REPORT_SECONDS)  # Or their joining would be counted.
                since = time.time()
                run = api.talk(order(tokens, GAP_SECONDS), thread_id)
                _, (rate,) = await asyncio.gather(run, _rates(api.database, TRANSACTIONS))
                await asyncio.sleep(0.5)
            delays = [delay for feed in feeds for delay in feed.reply.delays_ms(since)]
            assert len(delays) == count * tokens, "A watcher missed tokens."
            print(f"  {count:>5,} watching: {rate:.0f} transactions/s, p95 {p95(delays):.1f} ms")
            rates.append(rate)
    report_aim("no more reads for more watchers", rates[1] < 1.5 * rates[0])
    report_aim("a p95 delay under 100 ms", p95(delays) < 100)


@asynccontextmanager
async def _sockets(port: int, thread_ids: list[str]) -> AsyncIterator[None]:
    """Each offers compression, as a browser does, and subscribes to one thread."""
    async with AsyncExitStack() as stack:
        for thread_id in thread_ids:
            opened = await connect(f"ws://127.0.0.1:{port}/control", proxy=None, ping_interval=None)
            stack.callback(opened.transport.abort)
            await opened.send(json.dumps({"id": "1", "type": "subscribe", "threadId": thread_id}))
            while json.loads(await opened.recv()).get("status") != "applied":
                pass
        yield


async def idle(stage: Stage) -> None:
    """Streams, and then sockets, that each follow a quiet thread of their own."""
    ids = [f"idle-{index}" for index in range(IDLE)]
    holders = {
        "streams": lambda port: _feeds(port, [f"/threads/{one}/events" for one in ids]),
        "sockets": lambda port: _sockets(port, ids),
    }
    for kind, hold in holders.items():
        with running([stage.make(Runwire)]) as (server,):
            await server.talk(order())
            create = "insert into runwire.threads (id, agent, updated_at)"
            rows = "select unnest(%s::text[]), 'talker', now() - interval '1 hour' returning 1"
            query(server.database, f"{create} {rows}", ids)
            before = server.process.memory_info().rss
            async with hold(server.port):
                began, spent = time.time(), cpu_seconds(server.process)
                await asyncio.sleep(IDLE_REPORT_SECONDS)
                transactions, lookups = await _rates(server.database, TRANSACTIONS, LOOKUPS)
                share = (cpu_seconds(server.process) - spent) / (time.time() - began)
                each = (server.process.memory_info().rss - before) / IDLE / 1000
        print(
            f"  {IDLE:,} {kind}: {each:.0f} kB each, and in all {share:.1%} of a core,"
            f" {transactions:.0f} transactions/s and {lookups:.0f} lookups/s"
        )
        report_aim("under 100 kB each", each < 100)
        report_aim("no database work for each", lookups < IDLE / 10)


@contextmanager
def _never_reading(port: int, path: str, count: int) -> Iterator[None]:
    readers = [socket.socket() for _ in range(count)]
    try:
        for reader in readers:
            reader.connect(("127.0.0.1", port))
            reader.sendall(wire.encode_request(path))
        yield
    finally:
        for reader in readers:
            reader.close()


async def _memory_during(process: psutil.Process, work: asyncio.Future) -> list[float]:
    """Give the resident megabytes at each quarter of the work."""
    samples = [process.memory_info().rss / 1e6]
    while not (await asyncio.wait([work], timeout=0.1))[0]:
        samples.append(process.memory_info().rss / 1e6)
    return [samples[(len(samples) - 1) * quarter // 4] for quarter in range(5)]


class _Cost(NamedTuple):
    p95_ms: float
    gained_mb: float


async def _flood(stage: Stage, stuck_readers: int) -> dict[str, _Cost]:
    """Give the healthy reader's delay and the server's growth, for each of the spans."""
    with running([stage.make(Runwire, *TARGETS)]) as (server,):
        thread_id, path = new_id(), "/agents/flood?catch_up=false"
        await wire.fetch(server.port, path, run_input(thread_id, order(100)))
        body = run_input(thread_id, order(FLOOD_EVENTS, FLOOD_SECONDS / FLOOD_EVENTS))
        with _never_reading(server.port, f"/threads/{thread_id}/events", stuck_readers):
            await asyncio.sleep(0.5)
            run = asyncio.ensure_future(wire.fetch(server.port, path, body))
            memory = await _memory_during(server.process, run)
    delays = run.result().delays_ms()
    assert len(delays) == FLOOD_EVENTS
    print(
        f"  {stuck_readers:>3} stuck: delay median {statistics.median(delays):.1f} ms,"
        f" p95 {p95(delays):.1f} ms, at most {max(delays):.0f} ms;"
        f" MB at each quarter: {', '.join(f'{mb:.0f}' for mb in memory)}"
    )
    return {
        span: _Cost(p95(delays[FLOOD_EVENTS * quarter // 4 :]), memory[-1] - memory[quarter])
        for span, quarter in SPANS.items()
    }


async def stuck(stage: Stage) -> None:
    """A healthy reader of a run of 100,000 events, beside readers that never read."""
    rounds = [
        (await _flood(stage, 0), await _flood(stage, STUCK)) for _ in range(stage.options.rounds)
    ]
    for span in SPANS:
        ratios = [beside[span].p95_ms / alone[span].p95_ms for alone, beside in rounds]
        extra_mb = [beside[span].gained_mb - alone[span].gained_mb for alone, beside in rounds]
        print(f"  {span}: {spread(ratios)} times the p95 alone, {spread(extra_mb)} MB more growth")
        report_aim(f"memory stays flat {span}", statistics.median(extra_mb) < 5)
        report_aim(f"the same delay {span}", statistics.median(ratios) < 1.5)
