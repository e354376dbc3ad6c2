"""The faults that a seed stands for. Each one ends with the site whole again."""

import asyncio
import random
import time
from collections import Counter
from dataclasses import dataclass

AT_ONCE = 2
SHORTEST_GAP_SECONDS = 0.5


@dataclass(frozen=True)
class Fault:
    kind: str
    node: int | None
    gap_seconds: float
    seconds: float

    def __str__(self):
        return self.kind if self.node is None else f"{self.kind} node {self.node}"


def _kill(site, fault):
    site.nodes[fault.node].kill()
    site.revive(site.nodes[fault.node])


def _freeze(site, fault):
    site.nodes[fault.node].freeze()
    time.sleep(fault.seconds)
    site.nodes[fault.node].thaw()


def _terminate(site, fault):
    node = site.nodes[fault.node]
    if code := node.stop():
        raise RuntimeError(f"A node exited with {code} on SIGTERM. See {node.log_path}.")
    site.revive(node)


_OF_A_NODE = {"kill -9": _kill, "SIGSTOP": _freeze, "SIGTERM": _terminate}
KINDS = _OF_A_NODE | {
    "Postgres restart": lambda site, fault: site.postgres.restart("fast", fault.seconds / 2),
    "Postgres crash": lambda site, fault: site.postgres.restart("immediate", fault.seconds / 2),
    "failover after a crash": lambda site, fault: site.postgres.fail_over(False, fault.seconds / 2),
    "failover after a hang": lambda site, fault: site.postgres.fail_over(True, fault.seconds / 2),
    "read-only spell": lambda site, fault: site.postgres.refuse_writes(fault.seconds / 2),
    "database connections cut": lambda site, _: site.postgres.cut_connections(),
    "client connections cut": lambda site, _: site.balancer.cut(),
}


def plan(seed, nodes, lease_seconds, longest_gap_seconds):
    """Deal the kinds like cards, so that even a short run has them all."""
    rng = random.Random(f"{seed}/faults")
    while True:
        for kind in rng.sample(list(KINDS), len(KINDS)):
            node = rng.randrange(nodes) if kind in _OF_A_NODE else None
            # Mostly longer than the lease, but a freeze that just misses it matters too.
            seconds = lease_seconds * rng.uniform(0.6, 2.5)
            yield Fault(kind, node, rng.uniform(SHORTEST_GAP_SECONDS, longest_gap_seconds), seconds)


async def inflict(site, faults, enough, say):
    """Go on until `enough(count)`, and give the count by kind. A node has one fault at a time."""
    done, under_way = Counter(), {}
    try:
        for fault in faults:
            await asyncio.sleep(fault.gap_seconds)
            if enough(done.total()):
                break
            while len(under_way) >= AT_ONCE or fault.node in under_way:
                await asyncio.wait(under_way.values(), return_when=asyncio.FIRST_COMPLETED)
                for node in [node for node, task in under_way.items() if task.done()]:
                    under_way.pop(node).result()
            done[fault.kind] += 1
            say(f"fault {done.total()}: {fault}")
            healed = asyncio.to_thread(KINDS[fault.kind], site, fault)
            under_way[fault.node] = asyncio.create_task(healed, name=str(fault))
    finally:
        await asyncio.gather(*under_way.values())
    return done
