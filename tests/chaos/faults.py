"""The faults that a seed stands for. Each one ends with the site whole again."""

import asyncio
import random
import signal
import time
from collections import Counter
from dataclasses import dataclass
from functools import partial

from tests.chaos import hostile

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

    @property
    def target(self):
        if self.kind in _OF_A_GRAPH:
            return self.kind
        return "the network and the database" if self.node is None else self.node


def _kill(site, fault):
    supervisor, node = site.supervisor, site.nodes[fault.node]
    supervisor.wait_ended(supervisor.send(node, signal.SIGKILL))
    supervisor.wait_serving(node)


def _freeze(site, fault):
    process = site.supervisor.send(site.nodes[fault.node], signal.SIGSTOP)
    time.sleep(fault.seconds)
    site.supervisor.thaw(process)


def _terminate(site, fault):
    supervisor, node = site.supervisor, site.nodes[fault.node]
    code = supervisor.wait_ended(supervisor.send(node, signal.SIGTERM))
    if code not in (0, -signal.SIGSEGV):  # A hostile run may get there first.
        raise RuntimeError(f"A node exited with {code} on SIGTERM. See {node.log_path}.")
    supervisor.wait_serving(node)


def _misbehave(choose_deed, site, fault):
    deed = choose_deed(random.Random(fault.seconds))
    return asyncio.run(hostile.commit(site, deed, fault.seconds))


_OF_A_NODE = {"kill -9": _kill, "SIGSTOP": _freeze, "SIGTERM": _terminate}
_OF_A_GRAPH = {name: partial(_misbehave, choose) for name, choose in hostile.DEEDS.items()}
KINDS = {
    **_OF_A_NODE,
    **_OF_A_GRAPH,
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
    """Go on until `enough(count)`. Give the count by kind, and the verdicts on hostile runs."""
    done, under_way, tasks = Counter(), {}, []
    try:
        for fault in faults:
            await asyncio.sleep(fault.gap_seconds)
            if enough(done.total()):
                break
            while len(under_way) >= AT_ONCE or fault.target in under_way:
                await asyncio.wait(under_way.values(), return_when=asyncio.FIRST_COMPLETED)
                for target in [target for target, task in under_way.items() if task.done()]:
                    under_way.pop(target).result()
            done[fault.kind] += 1
            say(f"fault {done.total()}: {fault}")
            healed = asyncio.to_thread(KINDS[fault.kind], site, fault)
            tasks.append(asyncio.create_task(healed, name=str(fault)))
            under_way[fault.target] = tasks[-1]
    finally:
        results = await asyncio.gather(*tasks)
    return done, [result for result in results if isinstance(result, hostile.Verdict)]
