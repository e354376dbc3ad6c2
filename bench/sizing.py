"""What one busy process asks of its machine and of Postgres: the inputs of the sizing model."""

import asyncio

import psutil

from bench.contenders import Contender, Runwire, cpu_seconds, order, running
from bench.cost import GAP_SECONDS, staggered
from bench.figures import report
from bench.stage import Stage, query

RUNS, TOKENS = 50, 500
COUNTERS = {
    "kB of write-ahead log": "select (pg_current_wal_lsn() - '0/0') / 1000",
    "kB of tables and indexes": "select pg_database_size(current_database()) / 1000",
    "event rows": "select count(*) from runwire.events",
    "transactions that write": "select pg_snapshot_xmax(pg_current_snapshot())::text",
}
CONNECTIONS = "select count(*) - 1 from pg_stat_activity where datname = current_database()"


async def measure(stage: Stage) -> None:
    """Runs of 500 tokens at 50 a second, 50 at a time, with each run's fixed cost counted in."""
    with running([stage.make(Runwire)]) as (server,):
        await server.talk_often(order(5), runs=60, at_once=20)
        rounds = [await _sample(server, stage.postmaster) for _ in range(stage.options.rounds)]
        for label in rounds[0]:
            report(label, [sample[label] for sample in rounds], "per 1,000 tokens")
        held, memory = query(server.database, CONNECTIONS), server.process.memory_info().rss
    print(f"  The process has {memory / 1e6:.0f} MB and {held} database connections.")


async def _sample(server: Contender, postmaster: psutil.Process) -> dict[str, float]:
    def counted() -> dict[str, float]:
        return {label: float(query(server.database, sql)) for label, sql in COUNTERS.items()}

    def spent() -> dict[str, float]:
        return {
            "ms of CPU in Runwire": cpu_seconds(server.process) * 1000,
            "ms of CPU in Postgres": cpu_seconds(postmaster) * 1000,
        }

    # Counting costs CPU too, so it stays outside the time that is measured.
    before = counted() | spent()
    await staggered(server, order(TOKENS, GAP_SECONDS), RUNS, seconds=0.51)
    await asyncio.sleep(0.05)
    after = spent() | counted()
    return {label: (after[label] - before[label]) / (RUNS * TOKENS) * 1000 for label in after}
