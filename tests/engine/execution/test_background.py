"""What a node starts and does not wait for runs to its end, and is no part of the conversation."""

import pytest

from tests.engine.execution.background_graphs import TARGETS
from tests.support.checks import check_thread
from tests.support.events import texts
from tests.support.script import echo, gate, script
from tests.support.waiting import wait_until

REPLY = script(["The", gate("reply"), " answer."])
IN_STEPS = ["task", "agent", "thread", "inside"]


@pytest.fixture(scope="module")
def server(shared_server):
    with shared_server(TARGETS, "background") as server:
        yield server


def open_gates(chat, *gates):
    for name in gates:
        chat.probe.open(name)


def finish_title(chat):
    open_gates(chat, "start", "title", "more")
    assert wait_until(lambda: chat.probe.values("title"), "the title") == ["A title in full"]


def check_not_kept(chat, tab):
    chat.probe.open()
    assert texts(tab.finish().messages) == [REPLY, "The answer."]
    check_thread(chat, tab)


def check_unseen(chat, tab):
    check_not_kept(chat, tab)
    assert " title" not in str(tab.events)


@pytest.mark.parametrize("agent", [*IN_STEPS, "functional"])
def test_it_may_start_after_the_run(new_chat, server, agent):
    chat = new_chat(agent, server)
    open_gates(chat, "reply", "later")
    tab = chat.tab().start(REPLY).finish()

    finish_title(chat)

    check_unseen(chat, tab)


@pytest.mark.parametrize("agent", [*IN_STEPS, "announcing"])
def test_it_may_run_beside_a_later_node(new_chat, server, agent):
    chat = new_chat(agent, server)
    chat.probe.open("reply")
    tab = chat.tab().start(REPLY)
    chat.probe.reached("later")

    finish_title(chat)

    check_unseen(chat, tab)


@pytest.mark.parametrize("agent", [*IN_STEPS, "functional"])
@pytest.mark.parametrize("ends", ["before its node", "after the run"])
def test_it_may_start_while_its_node_runs(new_chat, server, agent, ends):
    chat = new_chat(agent, server)
    open_gates(chat, "start", "title", "later")
    tab = chat.tab().start(REPLY)
    chat.probe.reached("more")

    if ends == "after the run":
        chat.probe.open("reply")
        tab.finish()
    finish_title(chat)

    # Nothing tells whether a thread is waited for, so its text streams until its node has ended.
    (check_not_kept if agent == "thread" else check_unseen)(chat, tab)


def test_a_reply_that_its_node_only_later_waits_for_is_shown_whole(new_chat, server):
    tab = new_chat("waiting_late", server).tab().send("hi")

    assert texts(tab.messages) == ["hi", echo("hi")]


@pytest.mark.parametrize("agent", ["task", "agent"])
@pytest.mark.parametrize("command", ["stop", "edit_state"])
def test_it_outlasts_a_stop_or_an_edit_after_its_node(new_chat, server, agent, command):
    chat = new_chat(agent, server)
    open_gates(chat, "start", "reply")
    tab = chat.tab().start(REPLY)
    chat.probe.reached("title")
    chat.probe.reached("later")

    if command == "stop":
        chat.apply("stop")
    else:
        chat.offer("edit_state", patch=[])
        chat.probe.open("later")
        chat.settled()
    finish_title(chat)

    check_unseen(chat, tab)


def test_a_stop_still_halts_the_model_in_a_nodes_own_thread(new_chat, server):
    chat = new_chat("thread", server)
    chat.submit(script(["One", gate("reply"), " two three four"]))
    chat.probe.reached("reply")

    chat.apply("stop")
    chat.probe.open("reply")

    wait_until(lambda: chat.probe.values("ended"), "the model call to end")
    assert chat.probe.values("token") == ["One", " two"]
