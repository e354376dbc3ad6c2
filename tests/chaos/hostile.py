"""Runs that exit, crash, spin, block and flood among the users', and how each has to end."""

import asyncio
import uuid
from dataclasses import dataclass
from typing import NamedTuple

from runwire.client import Client
from tests.chaos.users import PATIENCE_SECONDS, POLL_SECONDS, SILENCE_SECONDS
from tests.faults import flood_graphs, unruly
from tests.support.probe import Probe

STUCK_SECONDS = 1.5


class Deed(NamedTuple):
    agent: str
    message: str
    end: str
    """The status of its run, or the code of its error. It is stopped if that is `cancelled`."""


def _exit(rng):
    place, error = rng.choice([*unruly.EXITS, *unruly.OTHER_EXITS]), rng.choice([*unruly.ERRORS])
    return Deed("unruly", unruly.order("exit", place=place, error=error), "agent_error")


def _segfault(rng):
    message = unruly.order("segfault", after_seconds=rng.choice([0, 0, 0.5]))
    return Deed("unruly", message, "too_many_attempts")


def _spin(rng):
    swallowing = unruly.order("swallow", what=rng.choice([*unruly.SWALLOWERS]))
    return Deed("unruly", rng.choice([unruly.order("spin"), swallowing]), "cancelled")


def _block(rng):
    seconds = STUCK_SECONDS * rng.uniform(0.6, 2.5)
    return Deed("unruly", unruly.order("sleep", seconds=seconds), "succeeded")


def _flood(rng):
    node = rng.choice(["events", "events_with_no_await", "events_from_thread", "endless_reply"])
    return Deed("flood", flood_graphs.order(node, size=10_000), "log_too_large")


DEEDS = {"exit": _exit, "segfault": _segfault, "spin": _spin, "block": _block, "flood": _flood}


@dataclass(frozen=True)
class Verdict:
    thread_id: str
    deed: Deed
    ends: list[str]
    """How its run ended, and then the next turn on its thread."""

    @property
    def is_just(self):
        return self.ends == [self.deed.end, "succeeded"]


async def commit(site, deed, seconds):
    """Do the deed, and then say hello on its thread. A stop comes `seconds` after it has begun."""
    thread_id, ends = f"hostile-{uuid.uuid4().hex}", []
    client = Client(
        site.balancer.url, retry_seconds=PATIENCE_SECONDS, silence_seconds=SILENCE_SECONDS
    )
    try:
        async with asyncio.timeout(PATIENCE_SECONDS), client:
            await client.start(deed.agent, deed.message, thread_id=thread_id, run_id="deed")
            if deed.end == "cancelled":
                while not Probe(site.folder, thread_id).values("held"):
                    await asyncio.sleep(POLL_SECONDS)
                await asyncio.sleep(seconds)
                await client.stop(thread_id, "deed")
            ends.append(await _end_of(client, thread_id, "deed"))
            await client.start(deed.agent, "hello", thread_id=thread_id, run_id="next")
            ends.append(await _end_of(client, thread_id, "next"))
    except Exception as error:
        ends.append(repr(error))
    return Verdict(thread_id, deed, ends)


async def _end_of(client, thread_id, run_id):
    while (run := await client.get_run(thread_id, run_id)).status in ("queued", "running"):
        await asyncio.sleep(POLL_SECONDS)
    return run.error["code"] if run.error else run.status
