"""A node that admits a run, and has room, leases it in the same commit."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import psycopg
import pytest

from tests.faults import admissions, unruly
from tests.faults.crash_points import MOMENTS
from tests.faults.services import query
from tests.support.checks import check_thread
from tests.support.events import streamed_text, texts
from tests.support.graphs import targets
from tests.support.script import echo, gate, script
from tests.support.thorough import thorough
from tests.support.waiting import wait_until

HELD = script(["So far", gate("mid"), " only."])
NEVER_SECONDS = 600


def test_each_turn_runs_with_no_other_leasing(start, new_chat):
    chat = new_chat("chat", start("all", prepare=admissions.lease_only_at_admission))
    tab = chat.tab()

    for text in ("one", "two", "three"):
        tab.send(text)

    assert texts(chat.probe.inputs[-1]) == ["one", echo("one"), "two", echo("two"), "three"]
    assert [run["attempts"] for run in chat.runs()] == [1, 1, 1]
    check_thread(chat, tab)


@pytest.mark.parametrize("moment", [thorough(MOMENTS[0]), MOMENTS[1]])
def test_a_run_outlives_a_node_that_dies_admitting_it(start, new_chat, moment):
    doomed = start("all", crash=(moment, "admit"))
    chat = new_chat("chat", doomed)
    body = chat.body("hello")
    with pytest.raises(httpx.TransportError):
        chat.request(body)
    doomed.wait_killed()

    chat = chat.via(start("all"))
    stream = chat.post(body)
    stream.finish()

    assert streamed_text(stream.events) == echo("hello")
    assert chat.run(body["runId"])["attempts"] == {"before": 1, "after": 2}[moment]
    assert len(chat.probe.inputs) == 1


def test_a_lease_whose_commit_was_not_answered_is_given_back(start, new_chat, database):
    node = start("all", prepare=admissions.lose_first_answer, lease_seconds=NEVER_SECONDS)
    chat = new_chat("chat", node)

    tab = chat.tab().send("hello")

    assert texts(tab.messages) == ["hello", echo("hello")]
    assert len(chat.probe.inputs) == 1
    assert query(database, "select handover_count, losses from runwire.runs") == [(1, 0)]


def test_a_worker_that_has_lost_its_run_starts_no_node(start, new_chat):
    agents = ["chat", "functional"]
    served = targets(*agents, file="features.py")
    node = start("all", targets=served, prepare=admissions.lose_each_first_lease)
    chats = [new_chat(agent, node) for agent in agents]

    for chat in chats:
        chat.say("one")
        chat.say("two")

    assert [len(chat.probe.inputs) for chat in chats] == [2, 2]


@pytest.mark.parametrize(("agent", "max_runs"), [("chat", 2), ("capped", 500)])
def test_requests_at_once_take_no_more_than_the_places(start, new_chat, database, agent, max_runs):
    served = {"targets": unruly.TARGETS} if agent == "capped" else {}
    node = start("all", max_runs=max_runs, **served)
    chats = [new_chat(agent, node) for _ in range(8)]

    with ThreadPoolExecutor(len(chats)) as threads:
        list(threads.map(lambda chat: chat.submit(HELD), chats))
    wait_until(lambda: sum(bool(chat.probe.inputs) for chat in chats) >= 2, "two runs to start")

    assert query(database, "select count(*) from runwire.runs where status = 'running'") == [(2,)]
    for chat in chats:
        chat.probe.open()
    assert {texts(chat.settled()["messages"])[-1] for chat in chats} == {"So far only."}


def test_a_node_that_begins_to_drain_leaves_an_admitted_run_to_others(start, new_chat, database):
    node = start("all", drain_seconds=NEVER_SECONDS)
    chat, keeping_it_up = new_chat("chat", node), new_chat("chat", node)
    chat.say("one")
    keeping_it_up.submit(HELD)
    keeping_it_up.probe.reached("mid")
    waiting = "select from pg_stat_activity where datname = current_database()"

    with ThreadPoolExecutor(1) as thread:
        with psycopg.connect(database) as holder:
            holder.execute("select from runwire.threads where id = %s for update", [chat.id])
            submitted = thread.submit(chat.submit, "two")
            wait_until(lambda: query(database, f"{waiting} and wait_event_type = 'Lock'"), "a wait")
            node.begin_drain()

        assert submitted.result()["status"] == "queued"
