"""How long a watcher waits after each kind of fault, with the default settings."""

import argparse
import random
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

from bench.figures import count, report, report_aim
from bench.nodes import Token, next_token, read_for, serving, start_ticking
from bench.stage import Stage
from runwire import Settings
from tests.chaos.site import Postgres
from tests.support.chat import Chat
from tests.support.server import Server
from tests.support.sse import Stream

LEASE_SECONDS = Settings.model_fields["lease_seconds"].default
DRAIN_SECONDS = Settings.model_fields["drain_seconds"].default
STEP_TOKENS, TOKEN_GAP_SECONDS = 50, 0.02
NODE_FAULTS = {"kill -9": Server.kill, "SIGSTOP": Server.freeze, "SIGTERM": Server.stop}
DATABASE_FAULTS = {"Postgres restart": "fast", "Postgres crash": "immediate"}
FLOWING = "until events flow again"


def add_options(group: argparse._ArgumentGroup) -> None:
    group.add_argument("--repeats", type=count, default=10, help="how often to cause each fault")


def measure(stage: Stage) -> None:
    postgres, folder, options = stage.postgres, stage.folder, stage.options
    print(f"  A lease of {LEASE_SECONDS:g} s, steps of {STEP_TOKENS * TOKEN_GAP_SECONDS:g} s")
    takeovers = []
    with serving(postgres.conninfo, folder, 2, drain_seconds=DRAIN_SECONDS) as (api, *workers):
        # No run is taken over until Postgres has been up for a lease. Its own faults come last.
        time.sleep(LEASE_SECONDS)
        for kind in [*NODE_FAULTS, *DATABASE_FAULTS]:
            samples = [_suffer(kind, api, workers, postgres) for _ in range(options.repeats)]
            for label in samples[0]:
                report(f"{kind}: {label}", [sample[label] for sample in samples], "s")
            if kind in NODE_FAULTS:
                takeovers += [sample[FLOWING] for sample in samples]
    report_aim("every takeover within the lease and 1 s", max(takeovers) <= LEASE_SECONDS + 1)


def _suffer(kind: str, api: Server, workers: list[Server], postgres: Postgres) -> dict[str, float]:
    with Chat(api, "ticker") as chat:
        stream = start_ticking(chat, STEP_TOKENS, TOKEN_GAP_SECONDS)
        next_token(stream)
        # How much of the lease is left depends on when it was last renewed.
        last = read_for(stream, random.uniform(0, LEASE_SECONDS / 2))
        if kind in NODE_FAULTS:
            holder = next(node for node in workers if node.process.pid == last.pid)
            sample = _lose_worker(kind, holder, stream, last)
        else:
            sample = _lose_database(DATABASE_FAULTS[kind], postgres, stream, last)
        chat.apply("stop")
    return sample


def _lose_worker(kind: str, holder: Server, stream: Stream, last: Token) -> dict[str, float]:
    """Events flow again when the watcher has a token from the other worker."""
    tokens, began = [last], time.time()
    with ThreadPoolExecutor() as pool:
        fault = pool.submit(NODE_FAULTS[kind], holder)
        while tokens[-1].pid == last.pid:
            tokens.append(next_token(stream))
        fault.result()
    holder.kill()
    holder.start()
    return _waits(tokens, began)


def _lose_database(mode: str, postgres: Postgres, stream: Stream, last: Token) -> dict[str, float]:
    """Events flow again when the watcher has a token that was made after Postgres came back."""

    def restart() -> float:
        postgres.restart(mode)
        return time.time()

    tokens, began = [last], time.time()
    with ThreadPoolExecutor() as pool:
        back = pool.submit(restart)
        while not back.done() or tokens[-1].made_at < back.result():
            tokens.append(next_token(stream))
    return _waits(tokens, began) | {"until Postgres is back": back.result() - began}


def _waits(tokens: list[Token], began: float) -> dict[str, float]:
    return {
        FLOWING: tokens[-1].shown_at - began,
        "longest silence": max(b.shown_at - a.shown_at for a, b in pairwise(tokens)),
    }
