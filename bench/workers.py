"""What a second worker process brings."""

import os
import statistics
import time

from bench.contenders import Contender, Runwire, alone, cpu_seconds, order, running
from bench.figures import report_aim
from bench.stage import Stage

RUNS, AT_ONCE, TOKENS = 200, 40, 100


async def measure(stage: Stage) -> None:
    """Runs finished each second, with one worker process and with two."""
    servers = [stage.make(Runwire, "--workers", str(count)) for count in (1, 2)]
    samples: list[list[dict[str, float]]] = [[], []]
    with running(servers):
        for _ in range(stage.options.rounds + 1):
            for server, own in zip(servers, samples, strict=True):
                with alone(server, servers):
                    own.append(await _sample(stage, server))
    # The first round warms up.
    medians = [
        {key: statistics.median(s[key] for s in own[1:]) for key in own[0]} for own in samples
    ]
    for count, figures in enumerate(medians, 1):
        print(f"  {count}: {', '.join(f'{value:.2f} {key}' for key, value in figures.items())}")
    ratio = medians[1]["runs/s"] / medians[0]["runs/s"]
    print(f"  Two finish {ratio:.2f} times the runs, on {os.cpu_count()} cores.")
    report_aim("close to twice, while cores remain", ratio >= 1.7)


async def _sample(stage: Stage, server: Contender) -> dict[str, float]:
    def spent() -> list[float]:
        return [cpu_seconds(server.process), cpu_seconds(stage.postmaster), time.process_time()]

    before, began = spent(), time.perf_counter()
    await server.talk_often(order(TOKENS), RUNS, AT_ONCE)
    took = time.perf_counter() - began
    parts = ("cores in Runwire", "in Postgres", "in the client")
    cores = {part: (b - a) / took for part, a, b in zip(parts, before, spent(), strict=True)}
    return {"runs/s": RUNS / took, **cores}
