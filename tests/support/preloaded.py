"""What the process of `forks` loads once, for all of its children."""

import gc
from importlib import import_module

gc.set_threshold(100_000)

for name in (
    "runwire.cli.app",
    "runwire.cli.serve.node",
    "runwire.server",
    "runwire_agents",
    "redis.asyncio",
    "tests.support.forks",
    "tests.support.graphs.agents",
    "tests.faults.graphs",
):
    import_module(name)

gc.freeze()  # A child's first collection would otherwise copy every page.
