"""A run that logs or stores too much ends at a stated limit, and its thread goes on working."""

import pytest

from tests.conftest import SERVERS
from tests.faults.flood_graphs import TARGETS, order
from tests.support.checks import check_thread
from tests.support.events import outcome, texts
from tests.support.postgres import create_database
from tests.support.script import call, echo, script
from tests.support.server import Server
from tests.support.storage import measure
from tests.support.waiting import wait_until

KB, MB = 1000, 1000_000
LOW = {
    "max_log_bytes": 3 * MB,
    "max_log_events": 5000,
    "max_burst_events": 1000,
    "max_step_bytes": 600 * KB,
    "max_value_bytes": 200 * KB,
    "max_body_bytes": 500 * KB,
}
CODES = {
    "LOG_BYTES": "log_too_large",
    "LOG_EVENTS": "too_many_events",
    "BURST_EVENTS": "too_many_events",
    "STEP_BYTES": "step_too_large",
    "VALUE_BYTES": "value_too_large",
}


@pytest.fixture(scope="module")
def strict(postgres, tmp_path_factory, pytestconfig):
    folder = tmp_path_factory.mktemp("strict")
    with Server(TARGETS, create_database(postgres), folder, **LOW) as server:
        pytestconfig.stash[SERVERS].append(server)
        yield server
        pytestconfig.stash[SERVERS].remove(server)


@pytest.fixture
def chat(new_chat, strict):
    return new_chat("flood", strict)


def check_passed(error, limit):
    assert error.get("code") == CODES[limit], error
    assert f"(RUNWIRE_MAX_{limit})" in error["message"]


@pytest.mark.parametrize(
    ("node", "arguments", "limit"),
    [
        ("events", {"size": 100 * KB}, "LOG_BYTES"),
        ("events", {"size": 2}, "LOG_EVENTS"),
        ("events_with_no_await", {"size": 100 * KB}, "LOG_BYTES"),
        ("events_with_no_await", {"size": 2}, "BURST_EVENTS"),
        ("dispatched_with_no_pause", {"size": 100 * KB}, "LOG_BYTES"),
        ("events_from_thread", {"size": 100 * KB}, "LOG_BYTES"),
        ("endless_reply", {"size": 1}, "LOG_EVENTS"),
        ("endless_reply", {"size": 1, "is_shown": False}, "LOG_EVENTS"),
        ("endless_reply", {"size": 10 * KB}, "VALUE_BYTES"),
        ("endless_reply", {"size": 10 * KB, "is_shown": False}, "VALUE_BYTES"),
        ("value", {"size": 300 * KB}, "VALUE_BYTES"),
        ("question", {"size": 300 * KB}, "VALUE_BYTES"),
        ("memory", {"size": 300 * KB}, "VALUE_BYTES"),
        ("effect", {"size": 300 * KB}, "VALUE_BYTES"),
        ("branches", {"size": 100 * KB, "count": 10}, "STEP_BYTES"),
    ],
    ids=str,
)
def test_a_node_cannot_go_on_past_a_limit(chat, node, arguments, limit):
    tab = chat.tab().send(order(node, **arguments))

    check_passed(tab.events[-1], limit)
    assert chat.probe.values("node") == [node]
    check_thread(chat, tab)


def test_a_thread_that_floods_is_broken_off(chat):
    tab = chat.tab().send(order("events_from_thread", size=2))

    check_passed(tab.events[-1], "LOG_EVENTS")
    wait_until(lambda: chat.probe.values("ended"), "the node's thread to end")


def test_a_node_that_catches_everything_still_ends_its_run_at_the_limit(chat):
    tab = chat.tab().send(order("events_despite_anything", size=100 * KB))

    check_passed(tab.events[-1], "LOG_BYTES")
    check_thread(chat, tab)
    chat.probe.record("enough", None)


def test_a_value_that_was_stored_under_a_higher_limit_stays_whole(serve, new_chat):
    lenient = serve(TARGETS)
    chat = new_chat("flood", lenient)
    value = chat.tab().send(order("value", size=300 * KB)).state["value"]
    lenient.stop()
    chat = chat.via(serve(TARGETS, max_value_bytes=LOW["max_value_bytes"]))
    tab = chat.tab().load()

    assert outcome(tab.send("hello").events) == "success"
    check_passed(tab.send(order("value", size=300 * KB)).events[-1], "VALUE_BYTES")
    assert outcome(tab.send("hello").events) == "success"
    assert chat.view()["state"]["value"] == value


def test_a_state_that_is_shown_anew_at_each_step_fills_the_log(chat):
    tab = chat.tab().send(order("snapshots", size=100 * KB))

    check_passed(tab.events[-1], "LOG_BYTES")
    check_thread(chat, tab)


def test_a_key_that_outgrows_the_limit_keeps_its_last_value(chat):
    tab = chat.tab().send(order("growing_notes", size=60 * KB))

    check_passed(tab.events[-1], "VALUE_BYTES")
    assert "the state key 'notes'" in tab.events[-1]["message"]
    assert len(tab.state["notes"]) == 3
    check_thread(chat, tab)


def test_a_tool_whose_result_is_too_large_is_known_to_have_run(chat):
    tab = chat.tab().send(script(call("read_file", size=300 * KB)))

    check_passed(tab.events[-1], "VALUE_BYTES")
    assert chat.probe.values("node") == ["read_file"]
    check_thread(chat, tab)
    assert texts(chat.probe.inputs[-1], "tool")[0].startswith("This call succeeded")


def test_a_history_that_outgrows_the_limit_loses_only_the_ends_of_long_messages(chat):
    tab = chat.tab().send("hello").send(order("growing_history", size=30 * KB))

    check_passed(tab.events[-1], "VALUE_BYTES")
    shown = texts(tab.messages)
    check_thread(chat, tab)
    given = texts(chat.probe.inputs[-1])[:-1]
    assert [text[:1000] for text in given] == [text[:1000] for text in shown]
    assert sum(map(len, given)) < LOW["max_value_bytes"] / 2


def test_a_history_of_short_messages_that_outgrows_the_limit_loses_its_oldest_turns(chat):
    tab = chat.tab().send("hello").send(order("growing_history", size=1500))

    check_passed(tab.events[-1], "VALUE_BYTES")
    check_thread(chat, tab)
    assert "hello" not in texts(chat.probe.inputs[-1])


def test_each_run_and_each_step_has_the_limits_anew(chat):
    tab = chat.tab()

    for _ in range(2):
        assert outcome(tab.send(order("events", size=100 * KB, count=20)).events) == "success"
    tab.send(order("snapshots", size=150 * KB))

    assert chat.probe.values("node").count("snapshots") > LOW["max_step_bytes"] / (150 * KB) + 1


def test_a_stock_client_can_post_the_transcript_that_an_endless_reply_leaves(serve, new_chat):
    chat = new_chat("flood", serve(TARGETS, max_log_bytes=MB, max_body_bytes=500 * KB))

    tab = chat.tab().send(order("endless_reply", size=10 * KB))

    check_passed(tab.events[-1], "LOG_BYTES")
    check_thread(chat, tab)


def held_with(chat, message, table, size):
    """Start a run, and give its id once it waits at its gate and has stored that much."""
    run_id = chat.submit(message)["id"]
    chat.probe.reached("mid", seconds=300)

    def stored():
        column = {"events": "lines", "pieces": "data"}[table]
        return measure(chat.server.database, chat.id, table, f"sum(length({column}))")

    wait_until(lambda: stored() >= size, f"{size} bytes of {table}", seconds=300)
    return run_id


@pytest.mark.parametrize(
    ("message", "table", "size", "limit"),
    [
        (order("events", size=100 * KB, count=20, gate_at=19), "events", 1900 * KB, "LOG_BYTES"),
        (order("events", size=2, count=3000, gate_at=2999), "events", 140 * KB, "LOG_EVENTS"),
        (order("branches", size=180 * KB, count=4, gate_at=3), "pieces", 500 * KB, "STEP_BYTES"),
    ],
    ids=["bytes", "events", "step"],
)
def test_a_takeover_does_not_renew_a_limit(serve, new_chat, message, table, size, limit):
    first = serve(TARGETS, lease_seconds=1, **LOW)
    chat = new_chat("flood", first)
    run_id = held_with(chat, message, table, size)

    first.kill()
    chat.probe.open()
    chat = chat.via(serve(TARGETS, **LOW))

    chat.settled()
    check_passed(chat.run(run_id)["error"], limit)


@pytest.mark.parametrize("count", [30, pytest.param(1100, marks=pytest.mark.thorough)])
def test_a_run_whose_log_is_past_the_limit_can_be_read_and_stopped(serve, new_chat, count):
    lenient = serve(TARGETS, max_log_bytes=2000 * MB)
    chat = new_chat("flood", lenient)
    message = order("events", size=MB, gate_at=count)
    run_id = held_with(chat, message, "events", count * MB)
    lenient.stop()
    chat = chat.via(serve(TARGETS, role="api"))

    assert chat.view()["cursor"] > count
    stop = chat.offer("stop")
    serve(TARGETS, max_log_bytes=10 * MB)

    assert chat.socket.final(stop)["status"] == "applied"
    assert chat.run(run_id)["status"] == "cancelled"
    assert texts(chat.tab().load().send("hello").messages) == [message, "hello", echo("hello")]


@pytest.mark.thorough
def test_1100_events_of_1_mb_end_at_the_default_limit(serve, new_chat):
    server = serve(TARGETS)
    chat = new_chat("flood", server)

    run_id = chat.submit(order("events", size=MB, count=1100))["id"]
    wait_until(lambda: chat.run(run_id)["error"], "the run to fail", seconds=300)
    server.restart()

    check_passed(chat.run(run_id)["error"], "LOG_BYTES")
    assert texts(chat.tab().load().send("hello").messages)[1:] == ["hello", echo("hello")]


@pytest.mark.thorough
def test_a_value_of_100_mb_is_within_the_default_limits(serve, new_chat):
    chat = new_chat("flood", serve(TARGETS))

    tab = chat.tab().send(order("value", size=100 * MB))

    assert outcome(tab.events) == "success"
    check_thread(chat, tab)
