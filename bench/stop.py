"""A stop sent to an API node while a worker on another node runs the model."""

import argparse
import random
import statistics
import time

from bench.figures import count, report, report_aim
from bench.nodes import next_token, read_for, serving, start_ticking
from bench.stage import Stage
from tests.support.chat import Chat
from tests.support.control import Control
from tests.support.events import outcome
from tests.support.server import Server

# No poll comes round during the bench, so the figures owe nothing to one.
POLL_SECONDS = 3600
TOKEN_GAP_SECONDS = 0.005
AIM_MS = 100
APPLIED = "until `applied`"


def add_options(group: argparse._ArgumentGroup) -> None:
    group.add_argument("--stops", type=count, default=200, help="how many runs to stop")


def measure(stage: Stage) -> None:
    postgres, folder, options = stage.postgres, stage.folder, stage.options
    with (
        serving(postgres.conninfo, folder, 1, poll_seconds=POLL_SECONDS) as (api, _),
        Control(api.url) as socket,
    ):
        _stop_one(api, socket)  # The first run pays for imports and connections.
        samples = [_stop_one(api, socket) for _ in range(options.stops)]
    print(f"  RUNWIRE_POLL_SECONDS={POLL_SECONDS}, a token every {TOKEN_GAP_SECONDS * 1000:g} ms")
    for label in samples[0]:
        report(label, [sample[label] for sample in samples], "ms")
    median = statistics.median(sample[APPLIED] for sample in samples)
    report_aim(f"a median under {AIM_MS} ms {APPLIED}", median < AIM_MS)


def _stop_one(api: Server, socket: Control) -> dict[str, float]:
    with Chat(api, "ticker") as chat:
        stream = start_ticking(chat, tokens=10**6, gap_seconds=TOKEN_GAP_SECONDS)
        next_token(stream)
        read_for(stream, random.uniform(0.05, 0.15))
        # Straight after a token has come would always be the same point in the model's rhythm.
        time.sleep(random.uniform(0, TOKEN_GAP_SECONDS))
        sent_at = time.time()
        ack = socket.do(chat.command("stop"))
        applied_at = time.time()
        stream.finish()
        assert (ack["status"], outcome(stream.events)) == ("applied", "cancelled"), ack
        (call,) = chat.probe.values("call")
    moments = {
        APPLIED: applied_at,
        "until the model's last token": call["last_token_at"],
        "until the model call is cancelled": call["ended_at"],
    }
    return {label: max(0, moment - sent_at) * 1000 for label, moment in moments.items()}
