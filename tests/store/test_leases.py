"""What leasing costs in a large table."""

import uuid

import psycopg

from runwire.store import leases
from runwire.store.database import Queries
from runwire.store.migrate import migrate
from tests.faults.services import execute

RUNS = """
    insert into runwire.threads (id, agent) select n, 'chat' from generate_series(1, 30000) n;
    insert into runwire.runs (thread_id, id, agent, kind, input, status, due_at)
    select n, 'run', 'chat', 'turn', '',
        case when n % 15 = 0 then 'running' else 'succeeded' end,
        case when n % 15 = 0 then now() + random() * interval '1 hour' end
    from generate_series(1, 30000) n;
    analyze runwire.runs
"""


class Planner(Queries):
    """Stands in for the database, and only notes what each statement is expected to cost."""

    def __init__(self, connection):
        self.connection, self.costs = connection, []

    async def fetch(self, sql, params):
        ((plans,),) = self.connection.execute(f"explain (format json) {sql}", params)
        self.costs.append(plans[0]["Plan"]["Total Cost"])
        return []


async def test_postgres_does_not_compile_the_statement_that_leases(database):
    """It would do so for each new run, slowly. The margin is for tables of wider rows."""
    migrate(database, [])
    execute(database, RUNS)
    lessee = leases.Lessee(uuid.uuid4(), ["chat"], 10)

    with psycopg.connect(database) as connection:
        planner = Planner(connection)
        for caps in ({}, {"chat": 5}):
            await leases.lease_due(planner, lessee, leases.Room(500, agent_caps=caps))
        ((compiled_above,),) = connection.execute("show jit_above_cost")

    assert max(planner.costs) < float(compiled_above) / 10
