"""A node whose event loop or journal stands still says so, and lets its runs go on elsewhere."""

from functools import partial

import httpx
import psycopg
import pytest

from tests.faults import unruly
from tests.faults.nodes import LEASE_SECONDS
from tests.faults.services import query
from tests.faults.unruly import order
from tests.support.checks import check_problem, check_thread
from tests.support.events import outcome, texts
from tests.support.graphs import targets
from tests.support.script import gate, script
from tests.support.waiting import wait_until

HELD = script(["So far", gate("mid"), " only."])
OFFERED = "select id from runwire.runs where is_offered and due_at is not null"


@pytest.fixture
def start(start):
    return partial(start, targets=[*unruly.TARGETS, *targets("chat")], stuck_seconds=1)


def block_beside_a_chat(chat_with):
    chat, blocker = chat_with("chat"), chat_with("unruly")
    tab = chat.tab().start(HELD).until_text("So far")
    blocked = blocker.tab().start(order("block"))
    blocker.probe.reached("blocked")
    return chat, tab, blocker, blocked


def test_the_neighbours_of_a_run_that_blocks_the_loop_go_on_elsewhere(start, chat_with):
    stuck = start(max_attempts=1)
    chat, tab, blocker, blocked = block_beside_a_chat(chat_with)
    other = start(max_attempts=1)
    chat.probe.open()

    assert texts(tab.finish().messages)[1:] == ["So far only."]
    assert other.did(chat, "input")
    stuck.wait_logged("# This line blocks the loop.")
    with pytest.raises(httpx.TimeoutException):
        stuck.http.get("/readyz", timeout=LEASE_SECONDS)

    blocker.probe.open()
    assert outcome(blocked.finish().events) == "success"
    assert blocker.run(blocked.run_id)["attempts"] == 1
    stuck.wait_ready()
    check_thread(chat, tab)


def test_with_no_other_worker_the_neighbours_repeat_nothing(start, chat_with, database):
    only = start()
    chat, tab, blocker, blocked = block_beside_a_chat(chat_with)
    assert wait_until(lambda: query(database, OFFERED), "the offer") == [(tab.run_id,)]

    blocker.probe.open()
    blocked.finish()
    wait_until(lambda: not query(database, OFFERED), "the offer to be taken back")
    start(), only.wait_ready()
    chat.probe.open()

    assert texts(tab.finish().messages)[1:] == ["So far only."]
    assert chat.run(tab.run_id)["attempts"] == len(chat.probe.inputs) == 1


def test_a_run_that_has_blocked_the_loop_stays_while_the_next_blocks_it(start, chat_with, database):
    start()
    neighbour = chat_with("chat").tab().start(HELD).until_text("So far")
    first, second = chat_with("unruly"), chat_with("unruly")
    run_ids = [chat.submit(order("block between gates"))["id"] for chat in (first, second)]
    second.probe.reached("before")

    def offered():
        return {run_id for (run_id,) in query(database, OFFERED)}

    first.probe.open("before")
    wait_until(lambda: offered() == {neighbour.run_id, run_ids[1]}, "the first offer")
    second.probe.open("before")
    first.probe.open("blocked")
    second.probe.reached("blocked")

    wait_until(lambda: offered() == {neighbour.run_id}, "an offer of the neighbour alone")
    first.apply("stop")
    assert first.run(run_ids[0])["status"] == "cancelled"


@pytest.mark.parametrize("deed", [order("spin"), order("sleep", seconds=3600)])
@pytest.mark.parametrize("end", ["stop", "timeout", "delete"])
def test_a_run_that_blocks_for_ever_is_broken_off_when_it_is_to_end(start, chat_with, deed, end):
    only, chat = start(), chat_with("hasty" if end == "timeout" else "unruly")
    run = chat.submit(deed)
    chat.probe.reached("blocked")

    if end == "stop":
        chat.apply("stop")
        assert chat.run(run["id"])["status"] == "cancelled"
    elif end == "timeout":
        chat.settled()
        assert chat.run(run["id"])["error"]["code"] == "timeout"
    else:
        assert chat.server.http.delete(chat.path).is_success

    only.wait_ready()
    if end == "delete":
        chat = chat_with("unruly")
        chat.say("hello")
    check_thread(chat)


def test_a_node_whose_journal_waits_is_unready_and_lets_go(start, chat_with, database):
    stuck, chat = start(), chat_with("chat")
    tab = chat.tab().start(script(["So far", gate("mid"), " only", gate("end"), "."]))
    tab.until_text("So far")

    with psycopg.connect(database) as locker:
        # The insert of the run's next event waits for this one, as it would for a dead line.
        locker.execute("lock runwire.events in share mode")
        chat.probe.open("mid")
        stuck.wait_logged("The journal has made no progress")
        assert check_problem(stuck.http.get("/readyz"), 503)["code"] == "stuck"
        start()
        wait_until(lambda: chat.run(tab.run_id)["attempts"] == 2, "the takeover")
    chat.probe.open()

    assert "store/log.py" in stuck.log_path.read_text()
    assert texts(tab.finish().messages)[1:] == ["So far only."]
    stuck.wait_ready()
    check_thread(chat, tab)


def test_a_node_that_was_frozen_is_not_taken_for_stuck(start, chat_with):
    frozen, chat = start(lease_seconds=30), chat_with("chat")
    tab = chat.tab().start(HELD).until_text("So far")

    frozen.freeze()
    with pytest.raises(httpx.TimeoutException):
        frozen.http.get("/readyz", timeout=2)
    frozen.thaw()
    chat.probe.open()

    assert outcome(tab.finish().events) == "success"
    assert "no progress" not in frozen.log_path.read_text()
