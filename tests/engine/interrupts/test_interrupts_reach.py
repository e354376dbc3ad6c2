"""An approval lets one thing happen: not a second like it, nor another that is paused beside it."""

import pytest

from tests.engine.interrupts.steps import ASKED, GO, WIRE, decide, last_run, paid, pause, still_open


@pytest.mark.parametrize(
    ("agent", "message"), [("truthy", GO), ("in_task", GO), ("tool_async", WIRE), ("batched", WIRE)]
)
def test_a_turn_that_is_rewound_asks_again(thread, agent, message):
    chat = thread(agent)
    decide(chat, "approve", *pause(chat, message))

    chat.apply("rewind", messageId=chat.view()["messages"][0]["id"])

    assert (len(still_open(chat)), paid(chat)) == (1, [ASKED])


def test_a_subgraph_that_is_called_twice_asks_twice(thread):
    chat = thread("called_twice")

    (second,) = decide(chat, "approve", *pause(chat, GO))

    assert paid(chat) == [ASKED]
    assert (decide(chat, "approve", second), paid(chat)) == ([], [ASKED, ASKED])


def test_passing_a_breakpoint_does_not_answer_the_question_behind_it(thread):
    chat = thread("stop_then_ask")

    (question,) = decide(chat, "approve", *pause(chat, GO))

    assert paid(chat) == []
    assert (decide(chat, "approve", question), paid(chat)) == ([], [ASKED])


@pytest.mark.parametrize("agent", ["stop_beside_question", "stop_beside_stop"])
def test_each_branch_goes_on_only_when_it_has_been_asked_about(thread, agent):
    chat = thread(agent)
    ann, bob = sorted(pause(chat, GO), key=lambda asked: "bob" in asked["message"])
    assert "ann" in ann["message"]

    assert (decide(chat, "approve", bob), paid(chat)) == ([ann], [])

    assert decide(chat, "approve", ann) == []
    assert sorted(one["to"] for one in paid(chat)) == ["ann", "bob"]
    assert [record["outcome"] for record in chat.approvals("decided")] == ["delivered"] * 2


@pytest.mark.parametrize(("later", "payments"), [("Charge $10?", 1), ("Charge $990?", 0)])
def test_a_retry_has_the_approval_only_for_the_same_question(thread, later, payments):
    chat = thread("failing")
    chat.probe.record("questions", ["Charge $10?"])
    chat.probe.record("is_down", True)
    decide(chat, "approve", *pause(chat, GO))
    assert last_run(chat)["status"] == "failed"
    chat.probe.record("questions", [later])
    chat.probe.record("is_down", False)

    chat.apply("retry")

    assert [one["message"] for one in still_open(chat)] == [later] * (1 - payments)
    assert len(paid(chat)) == payments
