"""LangGraph's own conformance suite for checkpointers, on a real journal and database."""

import asyncio
import uuid

import pytest
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.conformance import checkpointer_test, validate
from langgraph.checkpoint.conformance.capabilities import BASE_CAPABILITIES

from runwire.engine.checkpoints.saver import RunSaver
from runwire.engine.internals.stores import STORE_MIGRATIONS
from runwire.engine.record.limits import Limits
from runwire.engine.record.run import RunRecord
from runwire.engine.serde import SERDE
from runwire.runs.worker.journal import Journal
from runwire.runs.worker.run_log import RunLog
from runwire.settings import Settings
from runwire.store import leases, runs, threads
from runwire.store.database import Database
from runwire.store.migrate import migrate
from runwire.store.spec import RunSpec
from runwire_protocol.view import View


class UnwatchedJournal(Journal):
    def publish(self, batch):
        """There is no server whose readers could be told."""


class SaverOfEachThread(BaseCheckpointSaver):
    """The suite wants one saver for all threads, and ours is that of one run on one thread."""

    def __init__(self, db, journal):
        super().__init__()
        self._db, self._journal, self._runs = db, journal, {}

    async def _run_on(self, thread_id):
        if thread_id not in self._runs:
            await threads.lock_or_create(self._db, thread_id, "agent", None)
            await runs.add(self._db, thread_id, "run", "turn", RunSpec(), active=True)
            lessee = leases.Lessee(uuid.uuid4(), ["agent"], 600)
            [leased] = await leases.lease_due(self._db, lessee, leases.Room(1))
            log = RunLog(
                self._journal, leased.lease, View(), RunRecord(), Limits(Settings()), pytest.fail
            )
            self._runs[thread_id] = RunSaver(self._db, log, leased.lease, SERDE), log
        return self._runs[thread_id]

    async def _saver(self, config):
        saver, _ = await self._run_on(config["configurable"]["thread_id"])
        return saver

    async def aput(self, config, *args):
        return await (await self._saver(config)).aput(config, *args)

    async def aput_writes(self, config, *args, **options):
        await (await self._saver(config)).aput_writes(config, *args, **options)

    async def aget_tuple(self, config):
        return await (await self._saver(config)).aget_tuple(config)

    async def alist(self, config, **options):
        async for found in (await self._saver(config)).alist(config, **options):
            yield found

    async def adelete_thread(self, thread_id):
        """As `DELETE /threads/{t}` does. The saver stays, so later reads still ask for the rows."""
        _, log = await self._run_on(thread_id)
        await log.flush()
        await self._db.transact(lambda db: threads.delete(db, thread_id))


async def test_the_saver_has_every_base_capability(database):
    migrate(database, STORE_MIGRATIONS)
    db = Database(database, 4, 10)
    journal = UnwatchedJournal(None, db)

    @checkpointer_test(name="Runwire")
    async def saver():
        yield SaverOfEachThread(db, journal)

    async with db.pool, asyncio.TaskGroup() as tasks:
        committing = tasks.create_task(journal.run())
        report = await validate(saver)
        committing.cancel()

    assert [failure for result in report.results.values() for failure in result.failures] == []
    passed = {name for name, result in report.results.items() if result.passed}
    assert passed == {capability.value for capability in BASE_CAPABILITIES}
