"""What a graph finds in its checkpoints, and what they take to store."""

import asyncio
import copy

import pytest
from langgraph.checkpoint.memory import InMemorySaver

from runwire.engine.checkpoints.reader import CheckpointReader
from runwire.engine.record.run import RunRecord
from runwire.store import checkpoints, views
from runwire.store.database import Database
from tests.support.checks import check_thread
from tests.support.events import ids, texts
from tests.support.graphs import states
from tests.support.graphs.states import prose
from tests.support.postgres import create_database, tables_mentioning
from tests.support.script import call, script
from tests.support.server import Server
from tests.support.storage import age_and_prune, checkpoint_bytes
from tests.support.thorough import thorough

GRAPHS = ("plain", "delta", "appending", "validated")


@pytest.fixture(scope="module")
def server(postgres, tmp_path_factory):
    folder = tmp_path_factory.mktemp("graphs")
    with Server(states.TARGETS, create_database(postgres), folder) as server:
        yield server
    print(server.new_log())


@pytest.fixture(params=[*GRAPHS[:2], *map(thorough, GRAPHS[2:])])
def chat(request, new_chat, server):
    """A thread whose history is long enough to be cut into pieces."""
    chat = new_chat(request.param, server)
    chat.say(script(prose(0, 20_000)))
    return chat


def read_state(chat):
    """Read the thread's checkpoint as a worker would that had never seen it."""

    async def read():
        db = Database(chat.server.database, 2, 10)
        async with db.pool:
            stored = await views.load(db, chat.id)
            position = RunRecord.decode(stored.record).position
            graph = copy.copy(getattr(states, chat.agent).graph)
            graph.checkpointer = CheckpointReader(db, chat.id, position)
            config = {"configurable": {"thread_id": chat.id}}
            [newest] = [snapshot async for snapshot in graph.aget_state_history(config, limit=1)]
            assert newest.config["configurable"]["checkpoint_id"] >= position.checkpoint_id
            return await graph.aget_state(config)

    return asyncio.run(read())


def check_checkpoint(chat, notes):
    view, snapshot = chat.settled(), read_state(chat)
    assert [message.text for message in snapshot.values["messages"]] == texts(view["messages"])
    assert snapshot.values["notes"] == view["state"]["notes"] == notes
    assert snapshot.next == (("tools",) if view["interrupts"] else ())
    assert len(snapshot.interrupts) == len(view["interrupts"])


def noting(note):
    return script(call("store", values={"notes": [note]}))


def add_note(note):
    return [{"op": "add", "path": "/notes/-", "value": note}]


def test_the_checkpoint_is_right_after_turns_edits_a_stop_and_a_rewind(chat):
    chat.say(noting("a"))
    chat.say(noting("b"))
    check_checkpoint(chat, ["a", "b"])

    chat.apply("edit_state", patch=add_note("c"))
    check_checkpoint(chat, ["a", "b", "c"])

    chat.submit(script(["Looking.", call("lookup", key="k", gate="tool")]))
    chat.probe.reached("tool")
    chat.apply("stop")
    check_checkpoint(chat, ["a", "b", "c"])

    chat.apply("rewind", messageId=ids(chat.view()["messages"])[6], content=noting("z"))
    check_checkpoint(chat, ["a", "z"])
    check_thread(chat)
    check_checkpoint(chat, ["a", "z"])


def test_the_checkpoint_is_right_after_a_steer_a_pause_and_edits(chat):
    chat.submit(script(["Looking.", call("lookup", key="k", gate="tool")]))
    chat.probe.reached("tool")
    chat.offer("steer", message={"id": "steer", "content": script(call("pay", to="a", amount=5))})
    chat.offer("edit_state", patch=[{"op": "add", "path": "/notes", "value": ["a"]}])
    chat.probe.open("tool")
    check_checkpoint(chat, ["a"])

    chat.apply("edit_state", patch=add_note("b"))
    check_checkpoint(chat, ["a", "b"])

    (asked,) = chat.approvals()
    chat.apply("approve", interruptId=asked["id"], editedArgs={"to": "b", "amount": 1})
    check_checkpoint(chat, ["a", "b"])
    assert chat.probe.tools[1:] == [("pay", {"to": "b", "amount": 1})]
    check_thread(chat)


def test_the_checkpoint_is_that_of_the_branch_that_was_switched_to(chat):
    chat.say(noting("old"))
    chat.apply("rewind", messageId=ids(chat.view()["messages"])[2], content=noting("new"))
    chat.settled()

    chat.apply("switch_branch", branchId=1)

    check_checkpoint(chat, ["old"])
    check_thread(chat)
    check_checkpoint(chat, ["old"])


def test_no_secret_of_the_config_is_stored(chat):
    chat.say(noting("a"))
    chat.apply("edit_state", patch=add_note("b"))
    chat.say(script(call("pay", to="ann", amount=5)))
    chat.apply("stop")

    database = chat.server.database
    # A `bytea` column reads as hexadecimal.
    assert "checkpoints" in tables_mentioning(database, chat.runs()[0]["id"].encode().hex())
    for spelling in (states.API_KEY, states.API_KEY.encode().hex()):
        assert tables_mentioning(database, spelling) == []


@pytest.mark.parametrize("agent", ["plain", thorough("restless")])
def test_five_times_the_turns_take_about_five_times_the_room(new_chat, server, agent):
    chat, sizes = new_chat(agent, server), []
    for turn in range(40):
        chat.say(prose(turn, 4000) if agent == "restless" else script(prose(turn, 2000)))
        sizes.append(checkpoint_bytes(server.database, chat.id))

    # Whole copies would take 25 times the room.
    assert sizes[39] < 7 * sizes[7]


def test_changes_to_earlier_items_are_kept_and_every_turn_rewinds(new_chat, server):
    chat, said = new_chat("restless", server), [prose(turn, 3000) for turn in range(6)]
    reference = states.restless.graph.builder.compile(InMemorySaver())

    def check(turns):
        config = {"configurable": {"thread_id": str(turns)}}
        for text in said[:turns]:
            wanted = reference.invoke({"messages": [("user", text)]}, config)
        chat.settled()
        found = read_state(chat).values
        assert [m.text for m in found["messages"]] == [m.text for m in wanted["messages"]]
        assert (found["files"], found["diary"]) == (wanted["files"], wanted["diary"])

    for text in said:
        chat.say(text)
    check(6)

    asked = [m["id"] for m in chat.view()["messages"] if m["role"] == "user"]
    for turn in reversed(range(5)):
        chat.apply("rewind", messageId=asked[turn])
        check(turn + 1)


def test_the_checkpoint_is_right_after_each_pruning(chat):
    for count in range(1, 4):
        chat.say(noting("a"))
        age_and_prune(chat)
        check_checkpoint(chat, ["a"] * count)


def test_a_subgraph_that_keeps_its_state_still_has_it_after_pruning(new_chat, server):
    chat = new_chat("counting", server)
    chat.say("one")
    chat.say("two")

    age_and_prune(chat)

    chat.say("three")
    assert texts(chat.view()["messages"])[-1] == "Call 3."


def test_a_checkpoint_knows_its_place_in_the_log_and_keeps_it_through_an_edit(new_chat, server):
    chat = new_chat("plain", server)
    chat.say(script("One."))

    async def place_of_newest():
        db = Database(server.database, 2, 10)
        async with db.pool:
            newest = await checkpoints.newest(db, chat.id, "")
            return await checkpoints.place_of(db, chat.id, "", newest.id)

    [run], place = chat.runs(), asyncio.run(place_of_newest())
    assert place == (run["lastCursor"] - 1, run["id"])
    chat.apply("edit_state", patch=[{"op": "add", "path": "/notes", "value": ["edited"]}])
    assert asyncio.run(place_of_newest()) == place
