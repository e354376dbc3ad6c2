"""Code that exits, takes every thread or swallows its stop hurts no run but its own."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest

from runwire.engine.isolation.tenant import PAUSE_SECONDS
from tests.faults import unruly
from tests.faults.unruly import order
from tests.support.checks import check_problem, check_thread
from tests.support.events import outcome, streamed_text, texts
from tests.support.graphs import targets
from tests.support.script import call, echo, gate, script
from tests.support.thorough import thorough
from tests.support.waiting import wait_until

HELD = script(["So far", gate("mid"), " only."])
THREADS = ThreadPoolExecutor()._max_workers


@pytest.fixture(scope="module")
def server(shared_server):
    with shared_server([*unruly.TARGETS, *targets("chat")], "unruly") as server:
        yield server
        server.kill()  # It has threads that never end.


@pytest.fixture
def chat_with(new_chat, server):
    return lambda agent: new_chat(agent, server)


def check_failed_alone(chat, text, neighbours, error):
    streams = [other.post(other.body(HELD)) for other in neighbours]
    for other in neighbours:
        other.probe.reached("mid")

    tab = chat.tab().send(text)

    ending = tab.events[-1]
    assert (ending.get("code"), ending.get("message")) == (
        "agent_error",
        f"The agent failed ({error}).",
    )
    assert chat.run(tab.run_id)["attempts"] == 1
    for other, stream in zip(neighbours, streams, strict=True):
        other.probe.open()
        stream.finish()
        assert (outcome(stream.events), streamed_text(stream.events)) == ("success", "So far only.")
        assert len(other.probe.inputs) == 1
    assert "tried to exit" not in chat.server.new_log()  # A host app's loop would have stopped.
    return tab


def test_a_tool_whose_parser_exits_fails_one_run_of_eleven(chat_with):
    chat, neighbours = chat_with("parsing"), [chat_with("chat") for _ in range(10)]
    calls = [call("parse", line="--unknown"), call("lookup", key="a")]

    tab = check_failed_alone(chat, script(calls), neighbours, "SystemExit")

    assert chat.probe.values("deed") == ["parse"]
    assert "value of a" in texts(tab.messages, "tool")
    check_thread(chat, tab)


@pytest.mark.parametrize(
    ("place", "error"),
    [
        (place, error) if error == "SystemExit" or place == "def node" else thorough(place, error)
        for place in [*unruly.EXITS, *unruly.OTHER_EXITS]
        for error in unruly.ERRORS
    ],
)
def test_an_exit_fails_only_its_own_run_and_is_not_tried_again(chat_with, place, error):
    chat = chat_with("unruly")
    shown = "BaseExceptionGroup" if place == "task group" else error

    tab = check_failed_alone(
        chat, order("exit", place=place, error=error), [chat_with("chat")], shown
    )

    assert chat.probe.values("deed") == ([] if place == "reducer" else [error])
    check_thread(chat, tab)


def test_a_factory_that_exits_fails_its_run_and_its_requests(chat_with):
    chat = chat_with("exiting_factory")

    check_failed_alone(chat, "hello", [chat_with("chat")], "SystemExit")

    posted = chat.request(chat.body("again", state={"count": 1}))
    assert check_problem(posted, 500)["code"] == "agent_error"


def test_an_exit_in_a_callback_of_the_loop_is_logged(chat_with, server):
    chat = chat_with("unruly")

    tab = chat.tab().send(order("exit in a callback", error="SystemExit"))

    assert outcome(tab.events) == "success"
    assert "tried to exit" in server.new_log()


def test_blocking_tools_delay_no_other_run_even_after_they_are_stopped(chat_with):
    wide, chats = chat_with("chat"), [chat_with("chat") for _ in range(40)]
    wide.submit(script([call("crunch", gate="slow")] * (THREADS + 1)))
    wide.probe.reached("slow", THREADS)
    for chat in chats:
        chat.submit(script(call("crunch", gate="slow")))
    for chat in chats:
        chat.probe.reached("slow")
    for chat in chats[:20]:
        chat.apply("stop")

    # Its conditional edge is a `def`, and so needs a thread.
    assert texts(chat_with("chat").tab().send("hello").messages) == ["hello", echo("hello")]

    assert len(wide.probe.tools) == THREADS
    wide.probe.open()
    assert texts(wide.settled()["messages"], "tool") == ["crunched"] * (THREADS + 1)


@pytest.mark.parametrize("what", unruly.SWALLOWERS)
def test_code_that_swallows_a_stop_is_left_behind_and_does_not_spin(chat_with, what):
    chat = chat_with("unruly")
    tab = chat.tab().start(order("swallow", what=what))
    chat.probe.reached("mid")

    chat.apply("stop")
    chat.probe.open()

    assert outcome(tab.finish().events) == "cancelled"
    check_thread(chat, tab)
    seen = len(chat.probe.values("try"))
    wait_until(lambda: len(chat.probe.values("try")) > seen + 2, "more tries")
    last_tries = chat.probe.values("try")[-3:]
    assert all(b - a > PAUSE_SECONDS / 2 for a, b in itertools.pairwise(last_tries))


def test_scopes_of_anyio_still_end_after_a_slow_clean_up_was_left_behind(chat_with):
    chat = chat_with("connected")
    tab = chat.tab().start(order("clean up slowly"))
    chat.probe.reached("mid")

    chat.apply("stop")

    assert outcome(tab.finish().events) == "cancelled"
    chat.probe.open()
    wait_until(lambda: chat.probe.values("deed") == ["cleaned up"], "the clean-up")
