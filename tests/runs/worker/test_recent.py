"""Text that is taken back soon after it streamed is blanked with no commit and no read."""

import pytest

from runwire.engine.record.limits import Limits
from runwire.engine.record.run import RunRecord
from runwire.engine.translation.redaction import redactions
from runwire.runs.worker.journal import Journal
from runwire.runs.worker.recent import MOST_BYTES
from runwire.runs.worker.run_log import RunLog
from runwire.settings import Settings
from runwire.store.leases import Lease
from runwire_protocol import events
from runwire_protocol.view import View


@pytest.fixture
def log():
    journal, lease = Journal(None, None), Lease("thread", "run", 1)
    return RunLog(journal, lease, View(), RunRecord(), Limits(Settings()), pytest.fail)


def start(log, *message_ids):
    for message_id in message_ids:
        log.emit(events.text_start(message_id, None))
        log.emit(events.text_delta(message_id, f"secret {message_id}", None))


async def take_back(log, message_id):
    kept = [message for message in log.view.messages if message["id"] != message_id]
    for row in await redactions(None, log, "thread", log.view.messages, kept):
        log.blank(row)


async def test_a_row_that_is_blanked_twice_keeps_both_blanks(log):
    start(log, "a", "b", "c")
    taken = log.take().chunk
    log.emit(events.text_delta("b", "secret b", None))

    await take_back(log, "a")
    await take_back(log, "b")
    log.emit(events.text_delta("c", "secret c", None))

    batch = log.take()
    assert batch.rows[-1].last == taken.last
    assert [frame.cursor for frame in batch.chunk.frames()] == [7, 8]
    for lines in (batch.rows[-1].data, batch.chunk.lines):
        assert (lines.count(b"secret"), lines.count(b"secret c")) == (1, 1)


async def test_only_the_newest_events_are_kept(log):
    start(log, "a")
    log.take()
    log.emit(events.text_delta("a", "x" * MOST_BYTES, None))
    log.take()
    start(log, "b")
    newest = log.take().chunk

    assert log.chunks_since(newest.first - 1) is None
    assert log.chunks_since(newest.last) == [newest]
