"""Talking to an agent while it works."""

import pytest

from tests.support.checks import check_thread
from tests.support.events import ids, outcome, roles, select, texts
from tests.support.judge import user
from tests.support.script import call, echo, gate, script

SLOW_TOOL = script(["Looking.", call("lookup", key="a", gate="tool")], "Found it.")
SLOW_ANSWER = script(["one", gate("mid"), " two"])


def message(text):
    return {"id": text, "content": text}


@pytest.fixture
def working(chat):
    """A tab whose run is held inside a tool."""
    tab = chat.tab().start(SLOW_TOOL)
    chat.probe.reached("tool")
    return tab


@pytest.mark.parametrize("agent", ["chat", "blocking", "batched", "nested"])
def test_a_steer_enters_once_after_the_tools_and_before_the_next_model_call(new_chat, agent):
    chat = new_chat(agent)
    tab = chat.tab().start(SLOW_TOOL)
    chat.probe.reached("tool")

    steer = chat.offer("steer", message=message("use b"))
    chat.probe.open("tool")

    assert chat.socket.final(steer)["status"] == "applied"
    expected = [SLOW_TOOL, "Looking.", "value of a", "use b", echo("use b")]
    assert texts(tab.finish().messages) == expected
    assert [texts(given) for given in chat.probe.inputs] == [expected[:1], expected[:4]]
    assert len(chat.probe.tools) == len(chat.runs()) == 1
    check_thread(chat, tab)
    assert texts(chat.probe.inputs[-1])[:5] == expected


def test_a_steer_waits_for_every_tool_of_the_reply(new_chat):
    chat = new_chat("batched")
    tab = chat.tab().start(script([call("lookup", key=key, gate=key) for key in "ab"]))
    chat.probe.reached("a")
    chat.offer("steer", message=message("hurry"))

    chat.probe.open("a")
    tab.until("TOOL_CALL_RESULT")
    chat.probe.open("b")

    assert outcome(tab.finish().events) == "success"
    assert roles(chat.probe.inputs[-1]) == ["user", "assistant", "tool", "tool", "user"]
    check_thread(chat, tab)


def test_a_steer_during_a_reply_does_not_part_its_call_from_the_result(chat):
    tab = chat.tab().start(script(["Looking", gate("mid"), call("lookup", key="a")]))
    chat.probe.reached("mid")

    chat.offer("steer", message=message("use b"))
    chat.probe.open("mid")

    assert texts(tab.finish().messages)[2:] == ["value of a", "use b", echo("use b")]
    assert chat.probe.values("node") == ["entry"]
    check_thread(chat, tab)


def test_steers_enter_in_the_order_they_were_accepted(chat, working):
    for text in ("one", "two", "three"):
        chat.offer("steer", message=message(text))
    chat.probe.open("tool")

    working.finish()
    assert texts(chat.probe.inputs[-1])[3:] == ["one", "two", "three"]
    check_thread(chat, working)


@pytest.mark.parametrize("agent", ["twice", "relay"])
def test_a_steer_enters_between_two_answers_of_one_turn(new_chat, agent):
    chat = new_chat(agent)
    tab = chat.tab().start(SLOW_ANSWER)
    chat.probe.reached("mid")

    chat.offer("steer", message=message("shorter"))
    tab.until("CUSTOM", name="runwire.waiting")
    chat.probe.open("mid")

    assert texts(tab.finish().messages)[1:] == ["one two", "shorter", echo("shorter")]


@pytest.mark.parametrize("agent", ["chat", "batched"])
def test_a_steer_during_the_last_model_call_becomes_a_follow_up(new_chat, agent):
    chat = new_chat(agent)
    chat.submit(SLOW_ANSWER)
    chat.probe.reached("mid")

    steer = chat.offer("steer", message=message("also this"))
    chat.probe.open("mid")

    assert chat.socket.final(steer)["status"] == "applied"
    assert texts(chat.settled()["messages"])[1:] == ["one two", "also this", echo("also this")]
    check_thread(chat)


@pytest.mark.parametrize("kind", ["steer", "follow_up"])
def test_a_message_for_an_idle_thread_starts_a_turn(chat, kind):
    chat.say("first")

    chat.apply(kind, message=message("second"))

    assert texts(chat.settled()["messages"])[2:] == ["second", echo("second")]
    check_thread(chat)


def test_a_follow_up_waits_for_the_end_of_the_turn(chat, working):
    follow_up = chat.offer("follow_up", message=message("then this"))
    chat.probe.open("tool")

    assert chat.socket.final(follow_up)["status"] == "applied"
    assert texts(working.finish().messages)[-1] == "Found it."
    assert texts(working.load().messages)[3:] == ["Found it.", "then this", echo("then this")]
    check_thread(chat, working)


def test_waiting_messages_show_in_the_view_and_the_feed_and_after_a_reload(chat, working):
    feed = chat.feed(after=0)
    chat.offer("steer", message=message("now"))
    chat.offer("follow_up", message=message("later"))
    waiting = [message("now") | {"mode": "steer"}, message("later") | {"mode": "follow_up"}]

    assert chat.view()["waiting"] == waiting
    assert not {"now", "later"} & set(ids(chat.view()["messages"]))
    for stream in (feed, chat.feed()):
        stream.until("CUSTOM", name="runwire.waiting", value={"messages": waiting})

    chat.probe.open("tool")
    assert chat.settled()["waiting"] == []
    logged = select([frame.event for frame in chat.log()], "CUSTOM", name="runwire.waiting")
    assert logged[-1]["value"] == {"messages": []}
    check_thread(chat)


@pytest.mark.parametrize("kind", ["steer", "follow_up"])
def test_a_withdrawn_message_never_enters(chat, working, kind):
    waiting = chat.offer(kind, message=message("oops"))

    chat.apply("withdraw", messageId="oops")

    ack = chat.socket.final(waiting)
    assert (ack["status"], ack["error"]["code"]) == ("rejected", "withdrawn")
    assert chat.view()["waiting"] == []
    chat.probe.open("tool")
    assert texts(working.finish().messages)[-1] == "Found it."
    check_thread(chat, working)
    assert "oops" not in texts(chat.probe.inputs[-1])


def test_a_stale_tab_does_not_bring_back_a_withdrawn_message(chat, working):
    chat.offer("steer", message=message("oops"))
    chat.apply("withdraw", messageId="oops")
    chat.probe.open("tool")
    working.finish()

    working.set([*working.messages, user("oops", "oops")]).send("next")

    assert "oops" not in texts(working.messages) + texts(chat.probe.inputs[-1])
    check_thread(chat, working)


def test_a_message_that_has_entered_or_is_unknown_cannot_be_withdrawn(chat, working):
    steer = chat.offer("steer", message=message("use b"))
    chat.probe.open("tool")
    chat.socket.final(steer)

    chat.refuse("withdraw", messageId="use b")
    chat.refuse("withdraw", messageId="unknown")

    assert "use b" in ids(chat.settled()["messages"])


def test_one_message_under_two_commands_enters_once(chat, working):
    chat.offer("steer", message=message("use b"))
    again = chat.socket.send(chat.command("steer", message=message("use b")))
    chat.socket.ack(again)
    chat.probe.open("tool")

    chat.socket.final(again)

    assert ids(chat.settled()["messages"]).count("use b") == 1
    assert len(chat.probe.inputs) == 2
    check_thread(chat, working)


def test_stop_settles_the_messages_that_were_waiting(chat, working):
    waiting = [chat.offer(kind, message=message(kind)) for kind in ("steer", "follow_up")]

    chat.apply("stop")

    assert [chat.socket.final(command)["status"] for command in waiting] == ["rejected"] * 2
    assert (chat.view()["status"], chat.view()["waiting"]) == ("idle", [])
    assert len(chat.probe.inputs) == 1
    check_thread(chat, working)


def test_a_steer_for_a_paused_thread_enters_after_the_approved_tool(new_chat):
    chat = new_chat("batched")
    tab = chat.tab().send(script(call("send_mail", to="ann", body="hi")))
    steer = chat.offer("steer", message=message("be brief"))
    assert chat.settled()["interrupts"] == tab.interrupts

    chat.apply("approve", interruptId=tab.interrupts[0]["id"])

    assert chat.socket.final(steer)["status"] == "applied"
    assert texts(tab.load().messages)[2:] == ["sent to ann", "be brief", echo("be brief")]
    check_thread(chat, tab)
