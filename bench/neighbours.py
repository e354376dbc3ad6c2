"""What a bad run costs a chat on the same worker, with the default settings."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import pairwise

import psycopg

from bench.figures import report
from bench.nodes import Token, next_token, read_for, serving, start_ticking
from bench.recovery import LEASE_SECONDS, STEP_TOKENS, TOKEN_GAP_SECONDS, Sample
from bench.stage import Stage
from runwire import Settings
from tests.chaos.supervisor import Supervisor
from tests.faults import flood_graphs, unruly
from tests.support.chat import Chat
from tests.support.server import Server
from tests.support.waiting import wait_until

TARGETS = ["unruly=tests.faults.unruly:unruly", "endless=tests.faults.flood_graphs:flood"]
BLOCK_SECONDS = Settings.model_fields["stuck_seconds"].default + 5
DEEDS = {
    "sys.exit": ("unruly", unruly.order("exit", place="def tool", error="SystemExit")),
    f"Blocks for {BLOCK_SECONDS:g} s": ("unruly", unruly.order("sleep", seconds=BLOCK_SECONDS)),
    "Segfault": ("unruly", unruly.order("segfault")),
    "Events of 1 MB": ("endless", flood_graphs.order("events", size=10**6)),
}
UNDER_A_TIMEOUT = {"100 MB in 0.2 s": ("endless", flood_graphs.order("value", size=10**8))}


def measure(stage: Stage) -> None:
    time.sleep(LEASE_SECONDS)  # No run is taken over until Postgres has been up for a lease.
    _measure(stage, DEEDS)
    with psycopg.connect(stage.postgres.conninfo, autocommit=True) as connection:
        connection.execute("alter role current_user set statement_timeout = '200ms'")
    _measure(stage, UNDER_A_TIMEOUT)


def _measure(stage: Stage, deeds: dict[str, tuple[str, str]]) -> None:
    with (
        serving(stage.postgres.conninfo, stage.folder, 2, TARGETS) as (api, *workers),
        Supervisor(workers) as supervisor,
    ):
        for name, (agent, message) in deeds.items():
            samples, ends = [], set()
            for _ in range(stage.options.repeats):
                for worker in workers:
                    supervisor.wait_serving(worker)
                with Chat(api, agent) as bad:
                    samples.append(_suffer(workers, bad, message))
                    [run] = bad.runs()
                    ends.add(run["error"]["code"] if run["status"] == "failed" else run["status"])
            print(f"  {name}: it ends in {', '.join(sorted(ends))}")
            for label in samples[0]:
                report(f"  {label}", [sample[label] for sample in samples], "")


def _suffer(workers: list[Server], bad: Chat, message: str) -> Sample:
    with Chat(bad.server, "ticker") as chat, ThreadPoolExecutor() as pool:
        stream = start_ticking(chat, STEP_TOKENS, TOKEN_GAP_SECONDS)
        tokens = [read_for(stream, 1)]
        ended = pool.submit(_time_run, workers, tokens[0], bad, message)
        while not ended.done() or tokens[-1].made_at < ended.result()[1]:
            tokens.append(next_token(stream))
        chat.apply("stop")
    began, ended_at = ended.result()
    return {
        "seconds until it has ended": ended_at - began,
        "seconds of the longest silence": max(b.shown_at - a.shown_at for a, b in pairwise(tokens)),
        "workers that the chat lost": sum(a.pid != b.pid for a, b in pairwise(tokens)),
    }


def _time_run(workers: list[Server], token: Token, bad: Chat, message: str) -> tuple[float, float]:
    with _only(workers, token.pid):
        began, run_id = time.time(), bad.submit(message)["id"]
        wait_until(lambda: bad.run(run_id)["status"] != "queued", "the bad run to be leased")
    wait_until(lambda: bad.run(run_id)["status"] != "running", "the bad run to end", seconds=300)
    return began, time.time()


@contextmanager
def _only(workers: list[Server], pid: int) -> Iterator[None]:
    """Keep the other worker from leasing."""
    other = next(worker for worker in workers if worker.process.pid != pid)
    other.freeze()
    try:
        yield
    finally:
        other.thaw()
