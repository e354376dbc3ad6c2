"""A thread's transcript on all its branches, by which its states are screened."""

from runwire.engine.messages import files
from runwire.engine.record.run import RunRecord
from runwire.engine.showing.guarded import Guarded
from runwire.errors import no_such
from runwire.store import branches, log, standings, taken_back, views
from runwire.store.database import Queries
from runwire_protocol.addresses import Address
from runwire_protocol.files import addresses_in
from runwire_protocol.messages import Message
from runwire_protocol.values import decode
from runwire_protocol.view import View, fold


class FollowedTranscript:
    """It is read once, and after that only the log's new events are."""

    def __init__(self, db: Queries, thread_id: str) -> None:
        self._db, self._thread_id = db, thread_id
        self._view: View | None = None
        self._put_away: list[Message] = []
        self._with_files: dict[tuple[str, tuple[Address, ...]], Message] = {}

    async def guarded(self) -> Guarded:
        """Give it as of now."""
        db, thread_id = self._db, self._thread_id
        messages = (await self._caught_up()).messages
        # These come after the transcript, since they commit ahead of it.
        if (thread := await standings.find(db, thread_id)) is None:
            raise no_such("thread")
        taken = await taken_back.of_thread(db, thread_id) if thread.has_taken_back else []
        changed = {one.message_id for one in taken}
        transcript = [
            await self._whole(message) if message["id"] in changed else message
            for message in (*self._put_away, *messages)
        ]
        return Guarded(taken, transcript, RunRecord.decode(thread.record).turn.shown_ids)

    async def _caught_up(self) -> View:
        if self._view:
            async for chunk in log.between(self._db, self._thread_id, self._view.cursor + 1, 2**62):
                fold(map(decode, chunk.lines.splitlines()), self._view)
            return self._view
        if (stored := await views.load(self._db, self._thread_id, whole=True)) is None:
            raise no_such("thread")
        self._put_away = await branches.messages_put_away(self._db, self._thread_id)
        self._view = stored.view
        return self._view

    async def _whole(self, message: Message) -> Message:
        if not (addresses := tuple(addresses_in(message))):
            return message
        if (key := (message["id"], addresses)) not in self._with_files:
            self._with_files[key] = await files.whole(self._db, self._thread_id, message)
        return self._with_files[key]
