"""Giving owners to what was made with no sign-in. What has an owner is never touched."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from runwire.engine.memory.places import namespace_in
from runwire.engine.memory.values import decode_value
from runwire.runs.importing.giving import OWNER_HAS_ONE, Giver, give_memory, own_places
from runwire.runs.importing.owners import OldMemory, OldThread, Owners
from runwire.runs.importing.report import LeftOut, Outcome, Report, name_of_memory
from runwire.store import assistants, memories, ownerless, views
from runwire.store.database import Database
from runwire.store.memories import Address

_ALL = 2**62


@dataclass
class Adoption:
    db: Database
    giver: Giver
    owners: Owners
    agent: str | None
    is_dry: bool

    async def adopt_assistants(self, start: Callable[[], Report]) -> None:
        ids = await assistants.ownerless_ids(self.db, self.agent)
        await self._adopt_threadless(ids, self.giver.give_assistant, start)

    async def adopt_schedules(self, start: Callable[[], Report]) -> None:
        """Take those that have no thread to go with, before they make more with no owner."""
        ids = await ownerless.schedules_with_no_thread(self.db, self.agent)
        await self._adopt_threadless(ids, self.giver.give_schedule, start)

    async def _adopt_threadless(
        self,
        ids: list[str],
        give: Callable[[str, str], Awaitable[None]],
        start: Callable[[], Report],
    ) -> None:
        async def adopt(its_id: str) -> Outcome:
            if self.owners.fixed is None:
                raise LeftOut("It has no thread to tell whose it is. Give --owner.")
            if not self.is_dry:
                await give(its_id, self.owners.fixed)
            return "taken"

        if ids:
            report = start()
            report.total = len(ids)
            for its_id in ids:
                await report.attempt(its_id, partial(adopt, its_id))

    async def adopt_threads(self, report: Report, only: list[str] | None) -> None:
        report.total = len(only) if only else await ownerless.count_threads(self.db, self.agent)
        page = only or await ownerless.thread_ids(self.db, self.agent, "")
        while page:
            for thread_id in page:
                await report.attempt(thread_id, partial(self._adopt_thread, thread_id))
            page = [] if only else await ownerless.thread_ids(self.db, self.agent, page[-1])
        if self.owners.fixed and not only and not self.is_dry:
            await ownerless.give_outliving_approvals(self.db, self.agent, self.owners.fixed)

    async def _adopt_thread(self, thread_id: str) -> Outcome:
        stored = await views.load(self.db, thread_id)
        if stored is None or self.agent not in (None, stored.thread.agent):
            raise LeftOut("There is no such thread.")
        metadata = {key: [value] for key, value in stored.thread.metadata.items()}
        state = stored.view.state
        owner = self.owners.owner_of_thread(OldThread(thread_id, metadata, lambda: state))
        assert owner is not None
        if stored.thread.owner == owner:
            return "already theirs"
        if stored.thread.owner is not None:
            raise LeftOut("It has another owner.")
        if not self.is_dry:
            await self.giver.give_thread(thread_id, owner)
        return "taken"

    async def adopt_memories(self, report: Report) -> None:
        area, after = own_places(None).area(()), Address("", "")
        report.total = await memories.count(self.db, area, _ALL)
        while page := await ownerless.memories(self.db, area, after):
            for row in page:
                old = OldMemory(namespace_in(row.prefix), row.key, decode_value(row.value))
                name = name_of_memory(old.namespace, old.key)
                await report.attempt(name, partial(self._adopt_memory, old))
            after = page[-1].address

    async def _adopt_memory(self, old: OldMemory) -> Outcome:
        places = own_places(self.owners.owner_of_memory(old))
        if not self.is_dry:
            await give_memory(self.db, old.namespace, old.key, places)
        elif await memories.find(self.db, [places.address(old.namespace, old.key)]):
            raise LeftOut(OWNER_HAS_ONE)
        return "taken"
