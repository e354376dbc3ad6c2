"""Changes to a node, for it to make as it starts, that show what admission leases."""

from contextvars import ContextVar

import psycopg

from runwire.runs.control import admission
from runwire.runs.worker import rest
from runwire.runs.worker.runner import Runner
from runwire.store import leases
from runwire.store.database import Session


def lease_only_at_admission():
    async def nothing(*_):
        return []

    leases.lease_due = nothing


def lose_first_answer():
    """The first admission commits, and its connection seems to break before it hears of that."""
    admit, transact = admission.admit, Session.transact
    is_admitting, lost = ContextVar("is_admitting", default=False), []

    async def marking(*args):
        is_admitting.set(True)
        return await admit(*args)

    async def losing(session, work):
        result = await transact(session, work)
        if is_admitting.get() and not lost:
            lost.append(result)
            raise psycopg.OperationalError("The answer was lost.")
        return result

    admission.admit, Session.transact = marking, losing


def lose_each_first_lease():
    """Each run is taken from its first attempt, which goes on as if it had been frozen."""
    attempt, lost = Runner._attempt, set()

    async def superseded(runner):
        lease = runner.leased.lease
        if lease.run_id in lost:
            return await attempt(runner)
        lost.add(lease.run_id)
        await leases.hand_over(runner._db, lease)
        try:
            return await attempt(runner)
        finally:
            runner._node.wakeups.wake("work")

    Runner._attempt = superseded
    rest.REST_SECONDS = rest._LONGEST_SECONDS = 5  # No timer comes to the fence's aid.
