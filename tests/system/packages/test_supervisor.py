"""A team from `langgraph-supervisor`, in each of its ways to share the history."""

import pytest

from tests.support.checks import check_thread
from tests.support.events import texts
from tests.support.script import call, echo, script
from tests.support.thorough import thorough
from tests.system.packages.conversations import (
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
BACK = [
    "Transferring back to supervisor transfer_back_to_supervisor()",
    "-> Successfully transferred back to supervisor",
]
NEXT_TURN = ["USER hi", f"supervisor: {echo('hi')}"]

each_output_mode = pytest.mark.parametrize("mode", ["last_message", thorough("full_history")])


def for_ann(*replies):
    return cast(supervisor=script(TO_ANN, "All done."), ann=script(*replies))


def for_both(ann, bob):
    return cast(supervisor=script([TO_ANN, TO_BOB], "All done."), ann=ann, bob=bob)


def lines_of(chat, lane):
    return [line.removeprefix(f"{lane}: ") for line in story(chat) if line.startswith(lane)]


@pytest.mark.parametrize("mode", ["last_message", "full_history"])
def test_a_workers_lane_shows_its_work_whatever_the_supervisor_is_told(talk, mode):
    chat = talk(mode)

    converse_as_langgraph_does(chat, for_ann(["Looking.", LOOKUP], "It is A."), "hi")

    assert story(chat) == [
        *("USER", "supervisor: transfer_to_ann()", "-> Successfully transferred to ann"),
        *("ann: Looking. lookup()", "ann: -> value of a", "ann: It is A."),
        *BACK,
        "supervisor: All done.",
        *NEXT_TURN,
    ]
    assert ("value of a" in texts(chat.probe.inputs[-1])) is (mode == "full_history")


def test_a_handoff_that_leaves_no_message_has_succeeded(talk):
    chat = talk("no_handoff_messages")

    converse_as_langgraph_does(chat, for_ann("It is A."), "hi")

    assert story(chat)[-4:] == ["ann: It is A.", "supervisor: All done.", *NEXT_TURN]
    assert "-> failed" not in str(story(chat))


def test_a_forwarded_message_is_the_answer(talk):
    chat = talk("last_message")
    forwarding = script(TO_ANN, call("forward_message", from_agent="ann"))

    converse_as_langgraph_does(chat, cast(supervisor=forwarding, ann=script("It is A.")), "hi")

    assert lines_of(chat, "ann") == ["It is A."]
    assert story(chat)[-3:] == ["It is A.", *NEXT_TURN]
    assert "-> failed" not in str(story(chat))


def test_workers_that_are_asked_at_once_each_have_a_lane(talk):
    chat = talk("side_by_side")

    converse_as_langgraph_does(chat, for_both(script(LOOKUP, "A."), script("B.")), "hi")

    assert lines_of(chat, "ann") == ["lookup()", "-> value of a", "A."]
    assert lines_of(chat, "bob") == ["B."]
    assert story(chat)[-3:] == ["supervisor: All done.", *NEXT_TURN]
    assert str(story(chat)).count("transfer_to_ann()") == 1
    assert "-> failed" not in str(story(chat))


def test_of_two_handoffs_that_race_only_the_winner_is_shown_at_work(talk):
    """`create_supervisor` gives each call a task, and LangGraph follows any one of them."""
    chat = talk("full_history")

    tab = chat.tab().send(for_both(script("It is so."), script("It is so.")))

    assert texts(tab.messages).count("It is so.") == 1
    assert texts(chat.probe.inputs[-1]).count("It is so.") == 1
    assert story(chat)[-1] == "supervisor: All done."
    check_thread(chat, tab)


@each_output_mode
def test_a_pause_in_a_worker_repeats_no_tool(talk, mode):
    chat = talk(mode)

    assert approve(chat, for_ann(LOOKUP, PAY, "Paid.")) == "pay"

    assert [name for name, _ in chat.probe.tools] == ["lookup", "pay"]
    assert story(chat)[-5:] == ["ann: -> paid eve", "ann: Paid.", *BACK, "supervisor: All done."]
    check_thread(chat)


def test_a_pause_in_one_of_two_workers_does_not_repeat_the_other(talk):
    chat = talk("side_by_side")

    assert approve(chat, for_both(script(PAY, "Paid."), script(LOOKUP, "A."))) == "pay"

    assert [name for name, _ in chat.probe.tools] == ["lookup", "pay"]
    assert lines_of(chat, "bob") == ["lookup()", "-> value of a", "A."]
    assert "-> failed" not in str(story(chat))
    check_thread(chat)


@each_output_mode
def test_after_a_stop_in_a_worker_the_supervisor_knows_what_it_has_done(talk, mode):
    chat = talk(mode)

    stop(chat, for_ann(LOOKUP, SLOW_LOOKUP))

    assert lines_of(chat, "ann") == ["lookup()", "-> value of a", "lookup()", "-> failed"]
    check_thread(chat)
    assert "value of a" in texts(chat.probe.inputs[-1])


def test_a_stop_in_one_of_two_workers_leaves_a_sound_history(talk):
    chat = talk("side_by_side")

    stop(chat, for_both(script(SLOW_LOOKUP), script("B.")))

    assert lines_of(chat, "ann") == ["lookup()", "-> failed"]
    check_thread(chat)


@each_output_mode
def test_a_steer_waits_for_the_worker_and_goes_to_the_supervisor(talk, mode):
    chat = talk(mode)

    steer(chat, for_ann(SLOW_LOOKUP, "It is B."), "use c")

    assert story(chat)[-5:] == [
        "ann: It is B.",
        *BACK,
        "USER use c",
        f"supervisor: {echo('use c')}",
    ]
    check_thread(chat)


def test_a_steer_enters_after_the_supervisors_own_tool(talk):
    chat = talk("last_message")

    steer(chat, cast(supervisor=script(SLOW_LOOKUP)), "use c")

    assert story(chat)[-2:] == ["USER use c", f"supervisor: {echo('use c')}"]
    check_thread(chat)
