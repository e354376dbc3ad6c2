"""A chat at 50 tokens a second, on the process that does a shape's work."""

import asyncio
import json
import multiprocessing
import time
from collections.abc import Callable
from pathlib import Path

from bench.contenders import Contender, order
from bench.cost import GAP_SECONDS
from bench.shapes.catalogue import Work

LEAST_SECONDS = 2
"""Shorter work is repeated, so that a p95 has 100 tokens behind it."""


async def delays_beside(contender: Contender, work: Work) -> list[float]:
    """Give the delays, in ms, of the chat's tokens that were due while `work` went on.

    Its client has a process of its own, which our handling of large bodies cannot hold up.
    """
    flag, heard = contender.folder / "talking", contender.folder / "heard.json"
    forking = multiprocessing.get_context("fork")
    client = forking.Process(target=_listen, args=(contender, flag, heard))
    client.start()
    try:
        await _until(lambda: flag.exists() or not client.is_alive())
        began = time.time()
        while time.time() - began < LEAST_SECONDS:
            await work()
        ended = time.time()
        flag.unlink(missing_ok=True)
        await _until(lambda: not client.is_alive())
    finally:
        client.kill()
        client.join()
    if client.exitcode:
        raise RuntimeError("The chat beside it failed.")
    tokens = json.loads(heard.read_text())
    delays = [(at - due) * 1000 for due, at in tokens if began <= due < ended]
    if abs(len(delays) - (ended - began) / GAP_SECONDS) > 2:
        raise RuntimeError("The chat beside it lost or repeated tokens.")
    return delays


def _listen(contender: Contender, flag: Path, heard: Path) -> None:
    reply = asyncio.run(contender.listen_to(order(10**6, GAP_SECONDS, flag=str(flag))))
    heard.write_text(json.dumps(reply.tokens()))


async def _until(condition: Callable[[], bool]) -> None:
    while not condition():  # noqa: ASYNC110
        await asyncio.sleep(GAP_SECONDS)
