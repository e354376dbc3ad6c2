"""However many passes a run takes, its graph sees and does what one call of LangGraph would."""

import asyncio
import copy
import uuid

import pytest
from langgraph.checkpoint.memory import InMemorySaver

from runwire.engine.checkpoints.untracked import MOST_COUNTS, is_counter
from tests.engine.execution import graphs
from tests.support.checks import check_thread
from tests.support.postgres import tables_mentioning
from tests.support.probe import Probe
from tests.support.script import SECRET, call, script
from tests.support.waiting import PATIENCE_SECONDS, wait_until

TWO_CALLS = script(call("lookup", key="a", gate="wait"), call("lookup", key="b"))
EDIT = [{"op": "add", "path": "/note", "value": "edited"}]
PORTABLE = (
    *("limited", "limited_inside", "counting", "counting_inside", "counting_beside", "sending"),
    "handling",
)
MID_STEP = ("handling_slowly", "counting_in_a_thread")
IN_ONE_PROCESS = ("connected", "caching", "visiting")


@pytest.fixture(scope="module")
def server(shared_server):
    with shared_server(graphs.TARGETS, "carryover") as server:
        yield server


@pytest.fixture
def check_as_bare(tmp_path, monkeypatch):
    """Check a thread against one undisturbed call of its graph."""

    def check(chat):
        monkeypatch.chdir(tmp_path)
        graph, thread_id = copy.copy(getattr(graphs, chat.agent)), uuid.uuid4().hex
        graph.checkpointer, bare = InMemorySaver(), Probe(tmp_path, thread_id)
        bare.open()
        given, config = {"messages": [("user", TWO_CALLS)]}, {"thread_id": thread_id}
        context = graph.context_schema() if graph.context_schema else None
        state = asyncio.run(graph.ainvoke(given, {"configurable": config}, context=context))

        view = chat.settled()
        assert {run["status"] for run in chat.runs()} == {"succeeded"}, chat.agent
        assert chat.probe.values("saw") == bare.values("saw"), chat.agent
        assert {one["key"] for _, one in chat.probe.tools} == {one["key"] for _, one in bare.tools}
        assert view["state"].get("done", []) == state["done"], chat.agent

    return check


def held(chat):
    """Start a turn, and wait until all but the waiting node have finished."""
    chat.submit(TWO_CALLS)
    chat.probe.reached("wait")
    if chat.agent == "handling":
        wait_until(lambda: ["refund", "beside"] in chat.probe.values("saw"), "the handler")
    return chat


@pytest.mark.parametrize("agent", ["limited", "limited_inside"])
def test_a_limit_on_calls_holds_across_a_steer(new_chat, server, agent):
    chat = held(new_chat(agent, server))

    steer = chat.offer("steer", message={"id": "steer", "content": script(call("lookup", key="b"))})
    chat.probe.open()

    assert chat.socket.final(steer)["status"] == "applied"
    chat.settled()
    assert len(chat.runs()) == 1
    assert chat.probe.tools == [("lookup", {"key": "a"})]
    check_thread(chat)


@pytest.mark.parametrize("agent", [*PORTABLE, *IN_ONE_PROCESS])
def test_an_edit_loses_nothing_that_the_graph_holds(new_chat, server, check_as_bare, agent):
    chat = held(new_chat(agent, server))

    edit = chat.offer("edit_state", patch=EDIT)
    chat.probe.open()

    assert chat.socket.final(edit)["status"] == "applied"
    check_as_bare(chat)


def test_a_hand_over_loses_nothing_and_waits_for_what_cannot_move(serve, new_chat, check_as_bare):
    api, old = serve(graphs.TARGETS, "api"), serve(graphs.TARGETS, "worker", drain_seconds=600)
    chats = [held(new_chat(agent, api)) for agent in (*PORTABLE, "connected")]
    serve(graphs.TARGETS, "worker")

    old.process.terminate()
    wait_until(lambda: old.http.get("/readyz").status_code == 503, "the node to be unready")
    for chat in chats:
        chat.probe.open()

    assert old.process.wait(PATIENCE_SECONDS) == 0
    for chat in chats:
        check_as_bare(chat)
        has_moved = chat.probe.records()[-1]["pid"] != old.process.pid
        assert has_moved == (chat.agent != "connected")


def test_a_takeover_keeps_counters_and_no_secret_is_stored(serve, new_chat, check_as_bare):
    settings = {"lease_seconds": 2, "poll_seconds": 0.25}
    api, old = serve(graphs.TARGETS, "api"), serve(graphs.TARGETS, "worker", **settings)
    chats = [held(new_chat(agent, api)) for agent in (*PORTABLE, *MID_STEP)]
    connected = held(new_chat("connected", api))
    for spelling in (SECRET, SECRET.encode().hex()):
        assert tables_mentioning(api.database, spelling) == []

    old.kill()
    serve(graphs.TARGETS, "worker", **settings)
    for chat in (*chats, connected):
        chat.probe.open()

    for chat in chats:
        check_as_bare(chat)
    connected.settled()
    assert connected.probe.values("saw") == [[False, False]]


def test_an_interrupt_clears_untracked_values_as_in_langgraph(new_chat, server):
    chat = new_chat("asking", server)
    chat.say("Hello")

    chat.apply("approve", interruptId=chat.approvals()[0]["id"])

    chat.settled()
    assert [calls for calls, *_ in chat.probe.values("saw")] == [None]


def test_a_finished_handler_does_not_run_again_when_its_neighbour_is_answered(new_chat, server):
    chat = new_chat("handling_beside", server)
    chat.say("Hello")

    chat.apply("approve", interruptId=chat.approvals()[0]["id"])

    assert chat.settled()["state"]["done"] == ["refund"]
    assert chat.probe.values("saw") == [["charge"], ["refund", "charge"]]


def test_a_halt_is_no_error_for_a_handler(new_chat, server):
    chat = new_chat("circling", server)

    chat.say("Hello")

    wait_until(lambda: chat.probe.values("left"), "the node's thread to end")
    assert len(chat.approvals()) == 1
    assert chat.probe.values("saw") == []


@pytest.mark.parametrize("value", [3, 0.5, True, None, [1, 2], {"__all__": 1}, {"s3-upload": 1}])
def test_numbers_are_counters(value):
    assert is_counter(value, {"s3-upload"}.__contains__)


@pytest.mark.parametrize(
    "value",
    [
        *("7", b"7", object(), (1, 2), float("nan"), 2**64, [0] * (MOST_COUNTS + 1)),
        *({"key": SECRET}, {SECRET: 1}, {"sk_4f9a": 1}, {1: 1}, [[1]]),
    ],
)
def test_nothing_else_is(value):
    assert not is_counter(value, {"s3-upload"}.__contains__)
