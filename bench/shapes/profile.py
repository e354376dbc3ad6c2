"""One contender alone on a shape, for a profiler to watch."""

import asyncio
import shlex
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from bench.contenders import Adapter, Limit, Runwire, family, running
from bench.shapes.catalogue import SHAPES
from bench.shapes.options import choose
from bench.shapes.trial import warm_up
from bench.stage import Stage

ATTACH_SECONDS = 1


async def profile(stage: Stage) -> None:
    """Repeat a shape `--rounds` times on a warm server, while `--profiler` runs."""
    options = stage.options
    kind = next(kind for kind in (Runwire, Limit, Adapter) if kind.name == options.of)
    for shape in choose(options, SHAPES.values()):
        with running([stage.make(kind, shape.target)]) as (server,):
            await warm_up(server, shape)
            work = await shape.prepare(server, shape)
            pid = family(server.process)[-1].pid
            print(f"  {shape.name}: {shape.title}, on {server.name} with pid {pid}", flush=True)
            async with _watched(options.profiler, pid):
                for _ in range(options.rounds):
                    print(f"    CPU {await stage.cpu(server, work()):.3f} s", flush=True)


@asynccontextmanager
async def _watched(command: str | None, pid: int) -> AsyncIterator[None]:
    """The profiler is ended as by Ctrl-C, on which py-spy and perf write what they have."""
    if command is None:
        yield
        return
    arguments = shlex.split(command.replace("{pid}", str(pid)))
    profiler = await asyncio.create_subprocess_exec(*arguments)
    try:
        await asyncio.sleep(ATTACH_SECONDS)
        yield
    finally:
        if profiler.returncode is None:
            profiler.send_signal(signal.SIGINT)
        await profiler.wait()
