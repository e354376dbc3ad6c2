"""A withdrawal, a decision and a turn store what changed, and readers get each event whole."""

import asyncio
import random

import pytest

from runwire.runs.services.hub import Hub
from runwire.store import lines, log, threads
from runwire.store.chunks import Chunk
from runwire.store.database import Database
from runwire.store.records import Unreadable
from runwire.store.wakeups import Wakeups
from runwire_protocol import events
from runwire_protocol.frames import encode_event
from tests.store.restating_graphs import ROUTE, TARGETS
from tests.support.checks import check_agreement
from tests.support.events import texts
from tests.support.graphs.states import prose
from tests.support.postgres import tables_mentioning
from tests.support.script import gate, script
from tests.support.storage import age_and_prune, grow_old, log_bytes, measure, prune
from tests.support.thorough import thorough
from tests.support.waiting import wait_until


@pytest.fixture(scope="module")
def server(shared_server):
    with shared_server(TARGETS, "restating") as server:
        yield server


@pytest.fixture
async def db(server):
    db = Database(server.database, 4, 10)
    async with db.pool:
        yield db


def logged(chat):
    return log_bytes(chat.server.database, chat.id)


def stored(chat):
    both = {"events": "string_agg(lines, '')", "line_pieces": "string_agg(data, '')"}
    return b"".join(
        measure(chat.server.database, chat.id, table, what, empty="''")
        for table, what in both.items()
    )


def talk(chat, turns, size=2000):
    return [frame for turn in range(turns) for frame in chat.say(prose(turn, size))]


def test_turns_behind_a_router_log_in_proportion(new_chat, server):
    chat = new_chat("routed", server)
    talk(chat, 4, 500)
    few = logged(chat)
    chat = new_chat("routed", server)
    talk(chat, 40, 500)

    assert logged(chat) <= 12 * few
    assert ROUTE.encode() not in stored(chat)


@pytest.mark.parametrize("few", [8, thorough(30)])
def test_parallel_approvals_that_are_decided_one_by_one_log_in_proportion(new_chat, server, few):
    def decide(count):
        chat = new_chat("refunding", server)
        chat.say(str(count))
        asked = [interrupt["id"] for interrupt in chat.view()["interrupts"]]
        random.Random(0).shuffle(asked)
        for interrupt_id in asked:
            chat.apply("approve", interruptId=interrupt_id)
        assert texts(chat.settled()["messages"])[-1] == f"{count} refunded"
        endings = [frame.event for frame in chat.log() if frame.event["type"] == "RUN_FINISHED"]
        still_open = [{one["id"] for one in end["outcome"]["interrupts"]} for end in endings[:-1]]
        assert still_open == [set(asked[decided:]) for decided in range(count)]
        return logged(chat)

    assert decide(10 * few) <= 12 * decide(few)


@pytest.mark.parametrize("files", [500, thorough(10_000)])
def test_a_turn_does_not_log_a_large_state_again(new_chat, server, files):
    chat = new_chat("filing", server)
    chat.say(str(files))
    chat.say("first")
    before = logged(chat)

    chat.say("second")
    chat.say("third")

    assert logged(chat) - before < files * 1000 // 20
    assert len(check_agreement(chat).state["files"]) == files


def test_every_reader_gets_what_the_first_did_after_a_rewind_and_retention(new_chat, server):
    chat = new_chat("routed", server)
    live = talk(chat, 3)
    grow_old(server.database, chat.id)
    edge = live[-1].cursor
    live += talk(chat, 2)
    chat.apply("rewind", messageId=chat.view()["messages"][-2]["id"], content="again")
    chat.settled()
    chat.apply("switch_branch", branchId=1)
    check_agreement(chat)
    whole = {frame.cursor: frame.event for frame in chat.log()}
    snapshots = {f.cursor: f.event for f in live if f.event["type"] == "MESSAGES_SNAPSHOT"}
    assert len(snapshots) == 5
    assert snapshots.items() <= whole.items()

    prune(server.database)

    for after in (edge, max(snapshots) - 1, max(snapshots)):
        resumed = chat.feed(after=after, follow=False).finish()
        assert {f.cursor: f.event for f in resumed} == {c: e for c, e in whole.items() if c > after}
    exported = chat.get("/log", limit=1000)["log"]
    assert [entry["event"] for entry in exported] == [e for c, e in whole.items() if c > edge]

    age_and_prune(chat)
    assert logged(chat) == 0
    talk(chat, 1)
    assert len(chat.feed(after=max(whole), follow=False).finish()) > 1
    assert server.http.delete(chat.path).status_code == 204
    assert tables_mentioning(server.database, chat.id) == []


def test_text_that_is_taken_back_leaves_the_pieces_of_earlier_snapshots(new_chat, server):
    chat, secret = new_chat("routed", server), prose("secret", 20_000)
    chat.say(secret)  # The reply repeats it, and a later step masks that.
    kept = prose(0, 2000)
    talk(chat, 2)
    assert secret[5000:5040].encode() in stored(chat)

    chat.say("mask")

    left = stored(chat)
    assert not [at for at in range(0, 19_900, 500) if secret[at : at + 40].encode() in left]
    assert texts(check_agreement(chat).messages)[:3] == ["***", "Masked.", kept]
    snapshots = [f.event for f in chat.log() if f.event["type"] == "MESSAGES_SNAPSHOT"]
    assert [texts(one["messages"])[0] for one in snapshots] == [*[""] * 3, *["***"] * 3]


def test_a_message_that_is_taken_back_leaves_the_lists_in_which_it_waited(new_chat, server):
    chat, secret = new_chat("routed", server), prose("secret", 3000)
    chat.submit(script(["One ", gate("mid"), "moment."]))
    chat.probe.reached("mid")
    chat.submit(f"mask {secret}")
    wait_until(lambda: secret.encode() in stored(chat), "the message to be listed")

    chat.probe.open()

    assert texts(check_agreement(chat).messages)[2] == "***"
    assert secret[:40].encode() not in stored(chat)


SHAPES = {
    "small items": [{"id": str(n)} for n in range(5000)],
    "one letter": "x" * 100_000,
    "line breaks": "é\n@\u2028" * 10_000,
    "numbers": list(range(30_000)),
}


async def append(db, chat, *new):
    head = (await threads.find(db, chat.id)).head
    encoded = [line for event in new for line in encode_event(event)]
    chunk = Chunk(head + 1, head + len(encoded), b"\n".join(encoded))
    await db.transact(lambda transaction: log.append(transaction, chat.id, chunk))
    return chunk


@pytest.fixture
def started(new_chat, server):
    chat = new_chat("filing", server)
    chat.say("0")
    return chat


@pytest.mark.parametrize("shape", SHAPES)
async def test_a_row_reads_as_it_was_written(db, started, shape):
    value, small = SHAPES[shape], events.custom("note", 1)
    message = {"id": "m", "role": "user", "content": value}
    large = [events.state_snapshot({"key": value}), events.messages_snapshot([message] * 2)]

    chunk = await append(db, started, large[0], small, small, large[1], large[0])

    assert [one async for one in log.between(db, started.id, chunk.first, chunk.last)] == [chunk]
    assert await lines.unused(db, started.id) == []


async def test_a_line_that_has_lost_a_piece_is_refused(db, started):
    chunk = await append(db, started, events.state_snapshot({"key": prose(0, 50_000)}))
    await lines.delete(db, started.id, (await lines.unused(db, started.id, [chunk.last]))[-1:])

    with pytest.raises(Unreadable):
        await log.read(db, {started.id: 0})


async def test_a_line_that_has_lost_a_piece_holds_up_no_other_thread(db, started, new_chat, server):
    other = new_chat("filing", server)
    other.say("0")
    damaged, sound = [await threads.find(db, chat.id) for chat in (started, other)]
    chunk = await append(db, started, events.state_snapshot({"key": prose(0, 50_000)}))
    await lines.delete(db, started.id, (await lines.unused(db, started.id, [chunk.last]))[-1:])
    news, hub = await append(db, other, events.custom("note", 1)), Hub(db, Wakeups(None), 1)

    with (
        hub.watch(damaged.id, damaged.created_at, damaged.head),
        hub.watch(sound.id, sound.created_at, sound.head) as watch,
    ):
        running = asyncio.create_task(hub.run())
        frames = await watch.frames(sound.head, timeout=10)
    running.cancel()
    await asyncio.wait([running])

    assert frames == news.frames()


async def test_a_row_that_is_pruned_while_it_is_read_is_left_out(db, started, monkeypatch):
    await append(db, started, events.state_snapshot({"key": prose(0, 50_000)}))
    read = lines.read

    async def pruned_first(*args):
        monkeypatch.undo()
        await db.fetch("delete from runwire.events where thread_id = %(id)s", {"id": started.id})
        await lines.delete(db, started.id, await lines.unused(db, started.id))
        return await read(*args)

    monkeypatch.setattr(lines, "read", pruned_first)

    assert (await log.read(db, {started.id: 0}))[started.id].chunks == []


async def test_readers_at_one_cursor_share_one_read(db, started, monkeypatch):
    chunk = await append(db, started, events.state_snapshot({"key": prose(0, 50_000)}))
    thread, read, reads = await threads.find(db, started.id), lines.read, []
    monkeypatch.setattr(lines, "read", lambda *args: reads.append(args) or read(*args))
    hub = Hub(db, Wakeups(None), 1)

    async def follow():
        with hub.watch(thread.id, thread.created_at, thread.head) as watch:
            return await watch.frames(chunk.first - 1)

    assert await asyncio.gather(*[follow() for _ in range(20)]) == [chunk.frames()] * 20
    assert len(reads) == 1
