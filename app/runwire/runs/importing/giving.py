"""Giving one thread, schedule, assistant or memory that has no owner to a user."""

import contextlib
from dataclasses import dataclass, replace

from runwire.engine.memory.places import Namespace, Places
from runwire.engine.store_config import StoreConfig
from runwire.errors import Refusal
from runwire.identity import User
from runwire.runs.assistants.stored import assistant_in, searchable
from runwire.runs.importing.report import LeftOut
from runwire.runs.schedules.stored_job import StoredJob
from runwire.runs.services.handlers import Handlers, Resource
from runwire.runs.services.permits import as_id
from runwire.store import assistants, metadata, ownerless, schedules, threads
from runwire.store.database import Database, Transaction
from runwire.store.schedules import Name
from runwire.store.spec import Caller, RunSpec
from runwire.store.vault import Vault
from runwire_protocol.values import Json

OWNER_HAS_ONE = "Its owner has another memory with this namespace and key."


def own_places(owner: str | None) -> Places:
    """Give where an owner's memories are, in namespaces that no agent shares."""
    return Places(owner, StoreConfig())


@dataclass(frozen=True)
class Giver:
    db: Database
    vault: Vault
    handlers: Handlers | None

    async def give_thread(self, thread_id: str, owner: str) -> None:
        """Its schedules go with it. Its files and its log go by the thread."""

        async def work(db: Transaction) -> None:
            thread = await threads.lock(db, thread_id)
            if thread is None or thread.owner not in (None, owner):
                raise LeftOut("It has just been deleted, or given to another.")
            if await ownerless.give_thread(db, thread_id, RunSpec(caller=Caller(owner))):
                raise LeftOut("It is running. Try again when it has ended.")
            for schedule_id in await ownerless.schedules_of(db, thread_id):
                await self._give_schedule(db, schedule_id, owner)

        await self.db.transact(work)

    async def give_schedule(self, schedule_id: str, owner: str) -> None:
        await self.db.transact(lambda db: self._give_schedule(db, schedule_id, owner))

    async def _give_schedule(self, db: Transaction, schedule_id: str, owner: str) -> None:
        """Its ticks then run as the owner."""
        if (schedule := await schedules.find(db, Name(None, schedule_id), lock=True)) is None:
            return
        await schedules.lock_owner(db, owner)
        if await schedules.find(db, Name(owner, schedule_id)):
            raise LeftOut(f"Its owner has another schedule with the id {schedule_id!r}.")
        if job := await schedules.job_of(db, schedule.key):
            job = replace(StoredJob.decode(job, self.vault), caller=User(owner)).encode(self.vault)
        stamps = await self._stamps(owner, "crons", {"cron_id": as_id(schedule_id)})
        changed = metadata.load(schedule.stored_metadata) | stamps
        await ownerless.give_schedule(db, schedule.key, owner, job, changed)

    async def give_assistant(self, assistant_id: str, owner: str) -> None:
        asked: Json = {"assistant_id": as_id(assistant_id), "metadata": {}}
        stamps = await self._stamps(owner, "assistants", asked)

        async def work(db: Transaction) -> None:
            row = await assistants.find(db, assistant_id, lock=True)
            if row and row.owner is None:
                saved = assistant_in(self.vault, row)
                found_by = searchable(replace(saved, metadata=saved.metadata | stamps))
                await assistants.give(db, assistant_id, owner)
                await assistants.use(db, assistant_id, row.version, found_by, stamps)

        await self.db.transact(work)

    async def _stamps(self, owner: str, resource: Resource, asked: Json) -> Json:
        """Give the keys in which a project's handler looks for the owner's id.

        It is told no other field of the user, so whatever else its filter has may be untrue.
        """
        wanted = None
        if self.handlers:
            with contextlib.suppress(Refusal):
                wanted = await self.handlers.ask(User(owner), resource, "read", asked)
        own = [one for one in wanted or () if one.value == owner]
        return {one.key: [owner] if one.is_member else owner for one in own}


async def give_memory(db: Database, namespace: Namespace, key: str, to: Places) -> None:
    old, new = (
        [places.address(namespace, key), places.address(namespace, key, of_mark=True)]
        for places in (own_places(None), to)
    )
    if not await db.transact(lambda transaction: ownerless.move_memory(transaction, old, new)):
        raise LeftOut(OWNER_HAS_ONE)
