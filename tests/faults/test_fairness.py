"""Who gets a worker's places, and stops that no worker would otherwise take."""

from functools import partial

import pytest

from tests.faults import unruly
from tests.faults.services import query
from tests.support.checks import check_thread
from tests.support.events import outcome, texts
from tests.support.graphs import targets
from tests.support.script import call, echo, gate, script
from tests.support.users import SECRET
from tests.support.waiting import wait_until

HELD = script(["So far", gate("mid"), " only."])
SERVED = [*unruly.TARGETS, *targets("chat", "blocking")]


@pytest.fixture
def start(start):
    return partial(start, targets=SERVED)


def submit_held(chats):
    for chat in chats:
        chat.submit(HELD)
    return chats


def started(chats):
    return [chat for chat in chats if chat.probe.inputs]


def wait_started(chats, count):
    wait_until(lambda: len(started(chats)) >= count, f"{count} runs to start")


def test_one_user_with_many_slow_runs_leaves_room_for_the_next(start, sign_in):
    node = start("all", jwt_secret=SECRET, max_runs=12)
    busy, other = sign_in(node), sign_in(node)
    slow = submit_held([busy.chat() for _ in range(20)])
    wait_started(slow, 10)

    chat = other.chat()
    chat.say("hello")

    assert texts(chat.view()["messages"]) == ["hello", echo("hello")]
    assert started(slow) == slow[:10]
    for chat in slow:
        chat.probe.open()
    assert {texts(chat.settled()["messages"])[-1] for chat in slow} == {"So far only."}


def test_owners_take_turns_whoever_came_first(start, sign_in):
    api = start("api", jwt_secret=SECRET)
    queues = [submit_held([user.chat() for _ in range(6)]) for user in (sign_in(api), sign_in(api))]
    everyone = [*queues[0], *queues[1]]

    start(max_runs=7)
    wait_started(everyone, 6)
    assert [started(queue) for queue in queues] == [queue[:3] for queue in queues]

    queues[1][0].probe.open()
    wait_started(everyone, 7)
    assert [len(started(queue)) for queue in queues] == [3, 4]


def test_an_agents_cap_holds_across_workers_and_delays_no_other_agent(start, chat_with):
    chats = submit_held([chat_with("capped") for _ in range(5)])
    for worker in [start(ready=False), start(ready=False)]:
        worker.wait_ready()
    wait_started(chats, 2)

    assert outcome(chat_with("chat").tab().send("hello").events) == "success"
    assert started(chats) == chats[:2]

    chats[0].probe.open()
    wait_started(chats, 3)
    assert outcome(chat_with("chat").tab().send("hello").events) == "success"
    assert started(chats) == chats[:3]


def test_an_agent_at_its_cap_is_still_taken_over_and_stopped(start, chat_with):
    first, paused = start(), chat_with("capped")
    paused.say(script(call("pay", to="ann", amount=1)))
    chats = submit_held([chat_with("capped") for _ in range(3)])
    wait_started(chats, 2)

    first.kill()
    start()
    for chat in chats[:2]:
        chat.probe.reached("mid", 2)
    paused.apply("stop")

    assert started(chats) == chats[:2]


@pytest.mark.parametrize("others", ["serve other agents", "do not exist"])
@pytest.mark.parametrize("leaving", ["kill", "stop"])
def test_a_started_run_whose_agent_no_worker_has_is_stopped(start, chat_with, leaving, others):
    first, chat = start(), chat_with("chat")
    tab = chat.tab().start(HELD).until_text("So far")
    getattr(first, leaving)()
    if others == "serve other agents":
        start(targets=targets("blocking"))

    chat.apply("stop")

    assert outcome(tab.finish().events) == "cancelled"
    assert texts(tab.messages)[1:] == ["So far"]
    start()
    check_thread(chat, tab)
    assert texts(chat.probe.inputs[-1])[1:] == ["So far", "one more"]


def test_a_paused_thread_whose_agent_no_node_has_is_stopped(start, new_chat):
    first = start("all")
    chat = new_chat("chat", first)
    chat.say(script(call("pay", to="ann", amount=1)))
    first.stop()

    chat = chat.via(start("all", targets=targets("blocking")))
    chat.apply("stop")

    assert (chat.view()["status"], chat.view()["interrupts"]) == ("idle", [])
    check_thread(chat.via(start("all")))
    assert chat.probe.tools == []


def test_a_full_worker_gives_its_next_place_to_a_lost_run(start, chat_with, database):
    first, lost = start(max_runs=1), chat_with("chat")
    lost.submit(HELD)
    lost.probe.reached("mid")
    start(max_runs=1)
    queue = submit_held([chat_with("chat") for _ in range(2)])
    wait_started(queue, 1)
    first.kill()
    wait_until(lambda: query(database, "select 1 from runwire.runs where is_lost"), "the loss")

    queue[0].probe.open()

    lost.probe.reached("mid", 2)
    assert started(queue) == queue[:1]
