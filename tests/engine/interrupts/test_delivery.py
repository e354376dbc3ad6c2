"""When a step repeats, each answer reaches the code that asked for it."""

import pytest

from runwire.runs.worker.pause import ENDED_PARTWAY
from runwire_protocol.interrupts.decisions import DENIED, DENIED_PARTWAY
from tests.support.checks import check_thread
from tests.support.events import texts
from tests.support.script import call, script


def decide(chat, kind):
    (asked,) = chat.settled()["interrupts"]
    chat.apply(kind, interruptId=asked["id"])
    chat.settled()
    return asked["message"]


@pytest.mark.parametrize("verdicts", [("approve", "deny"), ("deny", "approve"), ("approve",) * 2])
@pytest.mark.parametrize("agent", ["gated", "gated_blocking", "asking_side_by_side"])
def test_two_questions_that_one_node_asks_at_once_get_their_own_answers(repeating, agent, verdicts):
    chat = repeating(agent)
    calls = [call("refund_blocking", order=order) for order in "ab"]
    chat.say("hello" if agent == "asking_side_by_side" else script(calls))

    said = {decide(chat, verdict): verdict for verdict in verdicts}

    allowed = [f"refunded {order}" for order in "ab" if said[f"Allow {order}?"] == "approve"]
    assert sorted(chat.probe.values("did")) == allowed
    assert [record["outcome"] for record in chat.approvals("decided")] == ["delivered"] * 2


def test_a_node_that_tests_a_denied_tools_result_finds_it_false(repeating):
    chat = repeating("confirming_by_hand")
    chat.say(script(call("confirm_refund", order="a")))

    decide(chat, "deny")

    assert chat.probe.values("did") == []
    assert texts(chat.probe.inputs[-1], "tool") == [DENIED]
    check_thread(chat)


@pytest.mark.parametrize(("ending", "told"), [("deny", DENIED_PARTWAY), ("stop", ENDED_PARTWAY)])
def test_the_model_is_not_told_that_a_half_made_call_was_not_made(repeating, ending, told):
    chat = repeating("two_steps")
    chat.say(script(call("refund_and_mail", order="a")))
    decide(chat, "approve")

    if ending == "deny":
        decide(chat, "deny")
    else:
        chat.apply("stop")

    check_thread(chat)
    assert chat.probe.values("did") == ["refund"]
    assert texts(chat.probe.inputs[-1], "tool") == [told]
