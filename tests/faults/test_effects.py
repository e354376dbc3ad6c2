"""`once` and `idempotency_key`, when a tool call is repeated."""

import pytest

from tests.faults.services import end_leases
from tests.support.checks import check_thread
from tests.support.events import outcome, texts
from tests.support.script import call, script
from tests.support.thorough import thorough

KINDS = ["async", "def"]
CHARGES = [f"charge_{kind}_{mode}" for kind in KINDS for mode in ("retry", "ask")]
PAY = call("pay", to="ann", amount=1)


def effects(chat):
    return chat.probe.values("effect")


def kill_in_the_tool(chat, worker, times=1):
    """The effect has happened, and its result is not recorded."""
    chat.probe.reached("tool", times)
    worker.kill()
    end_leases(worker.database)


def test_an_effect_beside_an_interrupt_happens_once(start, chat_with):
    start()
    for tool in [*CHARGES, "charge_async"]:
        chat = chat_with("one_node")
        tab = chat.tab().send(script([call(tool), PAY]))
        assert len(tab.interrupts) == 1, tool

        tab.resume({"approved": True})

        assert len(effects(chat)) == 1, tool
        assert sorted(texts(chat.probe.inputs[-1], "tool")) == ["paid ann", "receipt 1"]
        check_thread(chat, tab)


@pytest.mark.parametrize("agent", ["one_node", "task_per_call"])
def test_equal_calls_are_separate_effects_with_their_own_keys(start, chat_with, agent):
    start()
    chats, charge = [chat_with(agent), chat_with(agent)], call("charge_async_retry")

    for chat in chats:
        chat.say(script([charge, charge], charge))
        chat.say(script(charge))

    keys = [key for chat in chats for key in effects(chat)]
    assert len(keys) == len(set(keys)) == 8


def test_a_recorded_result_is_returned_after_a_crash(start, chat_with):
    first, chat = start(), chat_with("one_node")
    tab = chat.tab().send(script([*map(call, CHARGES), PAY]))
    first.kill()
    doomed = start(crash=("before", "result"))

    chat.apply("approve", interruptId=tab.interrupts[0]["id"])
    doomed.wait_killed()
    start()

    assert chat.settled()["status"] == "idle"
    assert len(effects(chat)) == len(CHARGES)
    assert sum(text.startswith("receipt") for text in texts(tab.load().messages)) == len(CHARGES)
    check_thread(chat, tab)


@pytest.mark.parametrize("agent", ["one_node", "task_per_call"])
@pytest.mark.parametrize(
    "tool", [thorough("charge_async_retry"), "charge_def_retry", "charge_async"]
)
def test_an_unsure_effect_is_retried_under_the_same_key(start, chat_with, agent, tool):
    first, chat = start(), chat_with(agent)
    tab = chat.tab().start(script(call(tool, gate="tool")))

    kill_in_the_tool(chat, first)
    chat.probe.open("tool")
    start()

    assert texts(tab.finish().messages, "tool") == ["receipt 2"]
    key, again = effects(chat)
    assert key == again
    check_thread(chat, tab)


@pytest.mark.parametrize("approved", [True, False])
@pytest.mark.parametrize(
    ("kind", "agent"), [("async", "one_node"), thorough("def", "task_per_call")]
)
def test_a_person_decides_about_an_unsure_effect(start, chat_with, kind, agent, approved):
    first, chat = start(), chat_with(agent)
    tab = chat.tab().start(script(call(f"charge_{kind}_ask", gate="tool")))

    kill_in_the_tool(chat, first)
    chat.probe.open("tool")
    start()

    (question,) = tab.finish().interrupts
    (key,) = effects(chat)
    assert question["reason"] == "runwire:unsure"
    assert question["metadata"]["langgraph"]["raw"]["idempotencyKey"] == key
    assert outcome(tab.resume({"approved": approved}).events) == "success"
    assert effects(chat) == [key] * (1 + approved)
    (result,) = texts(tab.messages, "tool")
    assert ("receipt 2" if approved else "may or may not have taken effect") in result
    check_thread(chat, tab)


@pytest.mark.parametrize("agent", [thorough("one_node"), "task_per_call"])
def test_one_yes_does_not_cover_a_second_crash(start, chat_with, agent):
    first, chat = start(), chat_with(agent)
    tab = chat.tab().start(script(call("charge_async_ask", gate="tool")))
    kill_in_the_tool(chat, first)
    second = start()
    (asked,) = tab.finish().interrupts
    chat.apply("approve", interruptId=asked["id"])

    kill_in_the_tool(chat, second, times=2)
    chat.probe.open("tool")
    start()

    (again,) = chat.settled()["interrupts"]
    assert again["id"] != asked["id"]
    assert len(effects(chat)) == 2
    chat.apply("deny", interruptId=again["id"])
    assert chat.settled()["status"] == "idle"
    assert len(effects(chat)) == 2
    check_thread(chat)


@pytest.mark.parametrize("kind", KINDS)
def test_a_worker_that_wakes_up_cannot_record_its_result(start, chat_with, kind):
    first, chat = start(), chat_with("one_node")
    tab = chat.tab().start(script([call(f"charge_{kind}_retry", gate="tool"), PAY]))
    chat.probe.reached("tool")
    first.freeze()
    chat.probe.open("tool")
    start()
    tab.finish()

    first.thaw()
    first.wait_logged("no longer this worker's")
    first.stop()

    tab.resume({"approved": True})
    assert sorted(texts(tab.messages, "tool")) == ["paid ann", "receipt 2"]
    assert len(effects(chat)) == 2
    check_thread(chat, tab)
