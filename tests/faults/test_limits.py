"""What keeps a lease alive, and what ends a run or holds it back."""

import pytest

from tests.faults.nodes import LEASE_SECONDS
from tests.support.checks import check_thread
from tests.support.events import marks, texts
from tests.support.script import call, echo, gate, script
from tests.support.thorough import thorough

HELD = script(["So far", gate("mid"), " only."])


@pytest.mark.parametrize("tool", [thorough("await_for"), "block_for"])
def test_a_tool_that_runs_for_three_leases_runs_once(start, chat_with, tool):
    start(), start()
    chat = chat_with("one_node")

    tab = chat.tab().send(script(call(tool, seconds=3 * LEASE_SECONDS)))

    assert texts(tab.messages, "tool") == ["receipt 1"]
    assert len(chat.probe.values("effect")) == 1
    assert chat.run(tab.run_id)["attempts"] == 1
    check_thread(chat, tab)


def test_a_run_that_keeps_killing_its_workers_is_given_up(start, chat_with):
    workers, chat = [start(max_attempts=2) for _ in range(3)], chat_with("one_node")

    tab = chat.tab().send(script(["Trying.", call("crash")]))

    assert (tab.events[-1]["type"], tab.events[-1]["code"]) == ("RUN_ERROR", "too_many_attempts")
    run = chat.run(tab.run_id)
    assert (run["status"], run["error"]["code"]) == ("failed", "too_many_attempts")
    assert [worker.process.poll() for worker in workers].count(None) == 1
    check_thread(chat, tab)
    assert len(chat.probe.values("effect")) == 2


def test_a_run_that_passes_its_agents_time_limit_fails_alone(start, chat_with):
    start()
    other, chat = chat_with("one_node"), chat_with("limited")
    unlimited = other.tab().start(HELD).until_text("So far")

    tab = chat.tab().send(HELD)

    assert (tab.events[-1]["type"], tab.events[-1]["code"]) == ("RUN_ERROR", "timeout")
    assert chat.probe.values("cancelled") == ["mid"]
    assert marks(tab.messages[-1])["stopped"]
    other.probe.open("mid")
    assert texts(unlimited.finish().messages)[-1] == "So far only."
    check_thread(chat, tab)


def test_a_takeover_does_not_renew_the_time_limit(start, chat_with):
    first, chat = start(lease_seconds=4), chat_with("limited")
    tab = chat.tab().start(HELD).until_text("So far")

    first.kill()
    chat.probe.open("mid")
    start()

    assert tab.finish().events[-1].get("code") == "timeout"
    check_thread(chat, tab)


def test_a_full_worker_leaves_runs_for_later_or_for_others(start, chat_with):
    chats = [chat_with() for _ in range(4)]
    runs = [chat.submit(HELD)["id"] for chat in chats]

    def statuses():
        return [chat.run(run)["status"] for chat, run in zip(chats, runs, strict=True)]

    full = start(max_runs=2)
    chats[0].probe.reached("mid")
    chats[1].probe.reached("mid")
    assert statuses() == ["running", "running", "queued", "queued"]

    other = start(max_runs=1)
    chats[2].probe.reached("mid")
    assert other.did(chats[2], "held") == ["mid"]
    assert statuses() == ["running", "running", "running", "queued"]

    chats[0].probe.open("mid")
    chats[3].probe.reached("mid")
    assert full.did(chats[3], "held") == ["mid"]
    assert statuses() == ["succeeded", "running", "running", "running"]


def test_a_run_waits_in_the_queue_until_there_is_a_worker(start, chat):
    run = chat.submit("hello")
    assert chat.run(run["id"])["status"] == "queued"

    start()

    assert texts(chat.settled()["messages"]) == ["hello", echo("hello")]
