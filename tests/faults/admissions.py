"""Changes to a node, for it to make as it starts, that show what admission leases."""

from contextvars import ContextVar

import psycopg

from runwire.runs.control import admission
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
