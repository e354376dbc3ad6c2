"""What paused threads cost a worker and the approvals inbox."""

import argparse
import json
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg

from bench.figures import count, report, report_aim
from bench.nodes import serving
from bench.stage import Stage
from tests.support.chat import Chat, get_json
from tests.support.events import outcome, streamed_text
from tests.support.server import Server

FEW = 100
AT_ONCE = 16
PAGE = 50
PAGE_READS = 300
CENSUSES = 5
AIM_RATIO = 2


def add_options(group: argparse._ArgumentGroup) -> None:
    group.add_argument("--paused", type=count, default=10_000, help=f"to compare with {FEW}")


def measure(stage: Stage) -> None:
    postgres, folder, options = stage.postgres, stage.folder, stage.options
    medians, sizes = [], (FEW, max(FEW, options.paused))
    with serving(postgres.conninfo, folder, 1) as (api, worker):
        for size in sizes:
            _pause_until(api, size)
            print(f"  With {_open_interrupts(api):,} paused threads:")
            censuses = [_census(api, worker) for _ in range(CENSUSES)]
            for label in censuses[0]:
                unit = "MiB" if label == "memory" else "in all"
                report(f"  the worker's {label}", [census[label] for census in censuses], unit)
            times = [_read_inbox(api) for _ in range(2 * PAGE_READS)][PAGE_READS:]
            report(f"  the inbox's first page of {PAGE}", times, "ms")
            medians.append(statistics.median(times))
    ratio = medians[1] / medians[0]
    print(f"  The first page takes {ratio:.2f} times as long at {sizes[1]:,} as at {FEW}.")
    report_aim(f"within {AIM_RATIO} times", ratio <= AIM_RATIO)


def _pause_until(api: Server, size: int) -> None:
    """Each thread really runs to its `interrupt()`."""

    def pause_one(_: int) -> None:
        with Chat(api, "asker") as chat:
            assert outcome([frame.event for frame in chat.say("Refund it.")]) == "interrupt"

    with ThreadPoolExecutor(AT_ONCE) as pool:
        list(pool.map(pause_one, range(size - _open_interrupts(api))))


def _count(node: Server, rows: str) -> int:
    with psycopg.connect(node.database) as connection:
        [(number,)] = connection.execute(f"select count(*) from {rows}")
    return int(number)


def _open_interrupts(api: Server) -> int:
    return _count(api, "runwire.interrupts where status = 'open'")


def _census(api: Server, worker: Server) -> dict[str, float]:
    with Chat(api, "census") as chat:
        inside = json.loads(streamed_text([frame.event for frame in chat.say("Count.")]))
    kibibytes = subprocess.check_output(["ps", "-o", "rss=", "-p", str(worker.process.pid)])
    return {
        **inside,
        "database connections": _count(api, "pg_stat_activity where application_name = 'worker'"),
        "memory": int(kibibytes) / 1024,
    }


def _read_inbox(api: Server) -> float:
    began = time.perf_counter()
    page = get_json(api, "/approvals", limit=PAGE)
    took = time.perf_counter() - began
    assert len(page["approvals"]) == PAGE
    return took * 1000
