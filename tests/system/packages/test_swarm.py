"""A swarm from `langgraph-swarm`, whose agents hand the user to each other."""

from tests.support.checks import check_thread
from tests.support.events import texts
from tests.support.script import call, echo, script
from tests.system.packages.conversations import (
    GATE,
    LOOKUP,
    PAY,
    SLOW_LOOKUP,
    approve,
    cast,
    converse_as_langgraph_does,
    steer,
    stop,
    story,
)

TO_ANN, TO_BOB = call("transfer_to_ann"), call("transfer_to_bob")


def for_bob(*replies):
    return cast(ann=script(TO_BOB), bob=script(*replies))


def test_the_agent_that_was_handed_the_user_takes_the_next_turn(talk):
    chat = talk("swarm")

    tab = converse_as_langgraph_does(
        chat,
        cast(ann=script(LOOKUP, ["Over to Bob.", TO_BOB]), bob=script("Bob here.")),
        cast(bob=script(TO_ANN), ann=script("Ann again.")),
    )

    assert story(chat) == [
        *("USER", "ann: lookup()", "ann: -> value of a", "ann: Over to Bob. transfer_to_bob()"),
        *("-> Successfully transferred to bob", "bob: Bob here."),
        *("USER", "bob: transfer_to_ann()", "-> Successfully transferred to ann"),
        "ann: Ann again.",
    ]
    assert tab.state == {"active_agent": "ann"}


def test_a_pause_after_a_handoff_goes_on_with_the_same_agent(talk):
    chat = talk("swarm")

    assert approve(chat, for_bob(LOOKUP, PAY, "Paid.")) == "pay"

    assert [name for name, _ in chat.probe.tools] == ["lookup", "pay"]
    assert story(chat)[-3:] == ["bob: pay()", "bob: -> paid eve", "bob: Paid."]
    check_thread(chat)


def test_a_stop_keeps_the_handoff_and_what_the_agent_has_done(talk):
    chat = talk("swarm")

    stop(chat, for_bob(LOOKUP, SLOW_LOOKUP))

    check_thread(chat)
    assert story(chat)[-3:] == ["bob: -> failed", "USER one more", f"bob: {echo('one more')}"]
    assert "value of a" in texts(chat.probe.inputs[-1])


def test_a_steer_reaches_the_active_agent_after_its_tools(talk):
    chat = talk("swarm")

    steer(chat, for_bob(SLOW_LOOKUP), "use c")

    assert story(chat)[-3:] == ["bob: -> value of b", "USER use c", f"bob: {echo('use c')}"]
    check_thread(chat)
    assert texts(chat.probe.inputs[-1]).count("use c") == 1


def test_a_steer_during_a_handoff_reaches_the_next_agent(talk):
    chat = talk("swarm")

    steer(chat, cast(ann=script(call("transfer_to_bob", midway=GATE))), "use c")

    assert story(chat)[-2:] == ["USER use c", f"bob: {echo('use c')}"]
    check_thread(chat)
