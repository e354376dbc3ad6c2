"""The `runwire` command with every check of a run's token taken out.

It exists to show that the checker notices. The product has no such switch.
"""

from runwire.runs.worker.runner import Runner
from runwire.store import effects, leases, log
from tests.support.server import Server


def _without(sql, check):
    assert check in sql, f"The fence has changed: {check!r} is no longer part of it."
    return sql.replace(check, "")


def remove_fence():
    async def holds(db, lease):
        return True

    log._FENCE = _without(log._FENCE, "and token = x.token and batch <= x.number")
    effects._FENCE = _without(effects._FENCE, "and token = %(token)s")
    leases.has_lease = holds
    # Leases are still renewed, but a worker is not told when the renewal finds another token.
    Runner.lease_expired = lambda runner: None


class UnfencedServer(Server):
    prepare = staticmethod(remove_fence)
