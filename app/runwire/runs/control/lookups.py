"""Looking up what has happened on a thread, for a dialect that must infer what a client has."""

from collections.abc import AsyncGenerator, Collection
from dataclasses import dataclass

from runwire.store import interrupts, log, messages, requests, run_notes, runs, views
from runwire.store.database import Queries
from runwire.store.interrupts import Interrupt
from runwire.store.messages import Known, Shown
from runwire.store.requests import Acted, EarlierRequest
from runwire.store.runs import Run
from runwire_protocol import patch
from runwire_protocol.merge import StateEdit
from runwire_protocol.values import Json, decode
from runwire_protocol.view import View

__all__ = ["Acted", "EarlierRequest", "Interrupt", "Known", "Lookups", "Shown"]

_STATE_EVENT = b'{"type":"STATE_'


@dataclass(frozen=True)
class Lookups:
    _db: Queries
    _thread_id: str
    _view: View
    _pruned_cursor: int

    def is_pruned(self, cursor: int | None) -> bool:
        """Tell whether retention has deleted the event with that cursor."""
        return cursor is not None and cursor <= self._pruned_cursor

    async def request(self, request_id: str) -> EarlierRequest | None:
        return await requests.resolve(self._db, self._thread_id, request_id)

    async def versions(self, message_id: str) -> list[Known]:
        """Give the record of a message and of each edit under its id, oldest first."""
        return await messages.known(self._db, self._thread_id, [message_id])

    async def message(self, message_id: str) -> Known | None:
        record = await self.versions(message_id)
        return next((known for known in record if known.id == message_id), None)

    async def last_request_after(self, cursor: int) -> Acted | None:
        """Give the newest request or switch of branch that acted after that cursor."""
        return await requests.last_request(self._db, self._thread_id, cursor)

    async def interrupts(self) -> list[Interrupt]:
        return await interrupts.of_thread(self._db, self._thread_id)

    async def run_at(self, cursor: int) -> Run | None:
        return await runs.around(self._db, self._thread_id, cursor)

    async def is_over(self, run_id: str) -> bool:
        run = await runs.find(self._db, self._thread_id, run_id)
        return run is None or run.over

    async def is_unlisted(self, run_id: str) -> bool:
        """Tell whether a run has been rolled back or deleted."""
        return await run_notes.find(self._db, self._thread_id, run_id) is None

    async def last_message_like(self, id_start: str) -> Known | None:
        return await messages.last_like(self._db, self._thread_id, id_start)

    async def state_edit_of(self, run_id: str) -> StateEdit | None:
        return (await runs.spec_of(self._db, self._thread_id, run_id)).state_edit

    async def messages_after(self, cursor: int) -> list[Shown]:
        """Give the messages that entered the log after that cursor, on any branch."""
        shown = await messages.shown_after(self._db, self._thread_id, cursor)
        # Those of the active run are not stored until it ends.
        for message in self._view.messages:
            first_cursor = self._view.first_seen.get(message["id"], 0)
            if first_cursor > cursor:
                shown.append(Shown(first_cursor, message["role"], is_current=True))
        return shown

    async def values_lost_after(self, cursor: int, keys: Collection[str]) -> set[tuple[str, str]]:
        """Give the key and digest of each value that these state keys have lost since a cursor.

        It also has all that any key has lost in the active run. Retention keeps these digests.
        """
        stored = await views.past_values(self._db, self._thread_id, keys, cursor)
        return stored | self._view.past_values.keys()

    async def states(self, since: int, until: int) -> AsyncGenerator[Json, None]:
        """Yield the state as of cursor `since`, and each later version up to `until`."""
        # Each run logs a snapshot as it starts and patches after it, so start where the run does.
        run = await self.run_at(since)
        first = run.first_cursor if run and run.first_cursor else 1
        state: Json | None = None
        async for chunk in log.between(self._db, self._thread_id, first, until):
            for cursor, line in enumerate(chunk.lines.split(b"\n"), chunk.first):
                if cursor > until or not line.startswith(_STATE_EVENT):
                    continue
                if state is not None and cursor > since:
                    yield state
                event = decode(line)
                if "snapshot" in event:
                    state = event["snapshot"]
                else:
                    state = patch.follow(state or {}, event["delta"])
        if state is not None:
            yield state
