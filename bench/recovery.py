"""How long a watcher waits after each kind of fault, with the default settings."""

import argparse
import os
import random
import signal
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import pairwise

from bench.figures import count, report, report_aim
from bench.nodes import TARGETS, Token, next_token, read_for, serving, start_ticking
from bench.stage import Stage
from runwire import Settings
from runwire.store.private.home import Home
from tests.chaos.site import Replicated
from tests.faults.replication import Pair
from tests.faults.services import end_connections, read_only
from tests.support.chat import Chat
from tests.support.server import Server
from tests.support.sse import Stream
from tests.support.waiting import wait_until

LEASE_SECONDS = Settings.model_fields["lease_seconds"].default
DRAIN_SECONDS = Settings.model_fields["drain_seconds"].default
STEP_TOKENS, TOKEN_GAP_SECONDS = 50, 0.02
NODE_FAULTS = {"kill -9": Server.kill, "SIGSTOP": Server.freeze, "SIGTERM": Server.stop}
RESTARTS = {"Postgres restart": "fast", "Postgres crash": "immediate"}
FAILOVERS = {"Failover after a crash": False, "Failover after a hang": True}
READ_ONLY_SECONDS = 8
FLOWING = "until events flow again"

Sample = dict[str, float]


def add_options(group: argparse._ArgumentGroup) -> None:
    group.add_argument("--repeats", type=count, default=10, help="how often to cause each fault")


def measure(stage: Stage) -> None:
    postgres, folder, repeats = stage.postgres, stage.folder, stage.options.repeats
    print(f"  A lease of {LEASE_SECONDS:g} s, steps of {STEP_TOKENS * TOKEN_GAP_SECONDS:g} s")
    takeovers = []
    with serving(postgres.conninfo, folder, 2, drain_seconds=DRAIN_SECONDS) as (api, *workers):
        # No run is taken over until Postgres has been up for a lease. Its own faults come last.
        time.sleep(LEASE_SECONDS)
        for kind in NODE_FAULTS:
            samples = [_suffer(api, partial(_lose_worker, kind, workers)) for _ in range(repeats)]
            _report(kind, samples)
            takeovers += [sample[FLOWING] for sample in samples]
        outages = {kind: partial(postgres.restart, mode) for kind, mode in RESTARTS.items()}
        outages[f"Read-only for {READ_ONLY_SECONDS} s"] = partial(_refuse_writes, postgres.conninfo)
        for kind, outage in outages.items():
            _report(kind, [_suffer(api, partial(_lose_database, outage)) for _ in range(repeats)])
    _measure_failovers(stage)
    _measure_private_postgres(stage)
    report_aim("every takeover within the lease and 1 s", max(takeovers) <= LEASE_SECONDS + 1)


def _measure_failovers(stage: Stage) -> None:
    with (
        Replicated(stage.folder, fsync="on") as postgres,
        serving(postgres.conninfo, stage.folder, 2) as (api, *_),
    ):
        for kind, hangs in FAILOVERS.items():
            outage, samples = partial(_fail_over, postgres.pair, hangs), []
            for _ in range(stage.options.repeats):
                samples.append(_suffer(api, partial(_lose_database, outage)))
                postgres.pair.rejoin()
            _report(kind, samples)


def _measure_private_postgres(stage: Stage) -> None:
    data = stage.folder / "private"
    with Server(TARGETS, "", stage.folder, data_dir=data) as node:
        kill = partial(_lose_database, partial(_kill_postgres, Home(data / "postgres")))
        samples = [_suffer(node, kill) for _ in range(stage.options.repeats)]
    report(f"Private Postgres killed: {FLOWING}", [sample[FLOWING] for sample in samples], "s")


def _kill_postgres(home: Home) -> None:
    """Its backends go on answering for a moment, so it is away until another has started."""

    def postmaster() -> str:
        with suppress(FileNotFoundError):
            return home.pid_file.read_text().partition("\n")[0]
        return ""

    killed = postmaster()
    os.kill(int(killed), signal.SIGKILL)
    wait_until(lambda: postmaster() not in ("", killed), "Postgres to be started again")


def _fail_over(pair: Pair, hangs: bool) -> None:
    """The standby is promoted at once. A cluster manager would first take time to be sure."""
    (pair.primary.freeze if hangs else pair.primary.stop)()
    pair.promote()


def _refuse_writes(conninfo: str) -> None:
    with read_only(conninfo):
        end_connections(conninfo)
        time.sleep(READ_ONLY_SECONDS)


def _report(kind: str, samples: list[Sample]) -> None:
    for label in samples[0]:
        report(f"{kind}: {label}", [sample[label] for sample in samples], "s")


def _suffer(api: Server, fault: Callable[[Stream, Token], Sample]) -> Sample:
    with Chat(api, "ticker") as chat:
        stream = start_ticking(chat, STEP_TOKENS, TOKEN_GAP_SECONDS)
        next_token(stream)
        # How much of the lease is left depends on when it was last renewed.
        sample = fault(stream, read_for(stream, random.uniform(0, LEASE_SECONDS / 2)))
        chat.apply("stop")
    return sample


def _lose_worker(kind: str, workers: list[Server], stream: Stream, last: Token) -> Sample:
    """Events flow again when the watcher has a token from the other worker."""
    holder = next(node for node in workers if node.process.pid == last.pid)
    tokens, began = [last], time.time()
    with ThreadPoolExecutor() as pool:
        fault = pool.submit(NODE_FAULTS[kind], holder)
        while tokens[-1].pid == last.pid:
            tokens.append(next_token(stream))
        fault.result()
    holder.kill()
    holder.start()
    return _waits(tokens, began)


def _lose_database(outage: Callable[[], None], stream: Stream, last: Token) -> Sample:
    """Events flow again when the watcher has a token that was made after Postgres came back."""

    def suffer() -> float:
        outage()
        return time.time()

    tokens, began = [last], time.time()
    with ThreadPoolExecutor() as pool:
        back = pool.submit(suffer)
        while not back.done() or tokens[-1].made_at < back.result():
            tokens.append(next_token(stream))
    return _waits(tokens, began) | {
        "until Postgres is back": back.result() - began,
        "from then until events flow": tokens[-1].shown_at - back.result(),
    }


def _waits(tokens: list[Token], began: float) -> Sample:
    return {
        FLOWING: tokens[-1].shown_at - began,
        "longest silence": max(b.shown_at - a.shown_at for a, b in pairwise(tokens)),
    }
