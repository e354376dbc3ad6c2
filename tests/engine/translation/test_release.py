"""Text that must not be shown, or not yet: claims, preambles, guardrails and summaries."""

import pytest

from tests.support.checks import check_agreement, check_thread
from tests.support.events import kinds, marks, outcome, select, streamed_text, texts
from tests.support.script import call, echo, gate, script

CLAIM = "I've cancelled your plan."


def sent(chat):
    return streamed_text([frame.event for frame in chat.log()]) + "".join(
        str(frame.event) for frame in chat.log() if frame.event["type"] == "MESSAGES_SNAPSHOT"
    )


def answers(tab):
    return [text.strip() for text in texts(tab.messages, "assistant")]


def test_a_claim_ahead_of_a_tool_that_fails_is_never_sent(featuring):
    chat = featuring("gated")
    reply = [f"One moment. {CLAIM} Goodbye.", call("cancel_plan", works=False)]
    tab = chat.tab().send(script(reply, f"{CLAIM} Sorry."))

    assert answers(tab) == ["One moment. Goodbye.", "Sorry."]
    assert CLAIM not in streamed_text(tab.events)
    check_thread(chat, tab)


def test_a_claim_waits_for_its_tool_while_other_text_streams(featuring):
    chat = featuring("gated")
    reply = [f"Sure. {CLAIM} Bye. Now", gate("model"), call("cancel_plan", gate="tool")]
    tab = chat.tab().start(script(reply, [f"{CLAIM} More", gate("end")]))

    tab.until_text("Sure. Bye.")
    chat.probe.open("model")
    chat.probe.reached("tool")
    assert CLAIM not in str(chat.view()["messages"][1:])
    chat.probe.open("tool")
    tab.until_text(f"{CLAIM} {CLAIM}")
    chat.probe.open()
    assert answers(tab.finish()) == [f"Sure. Bye. Now {CLAIM}", f"{CLAIM} More"]
    check_thread(chat, tab)


def test_a_claim_whose_tool_is_never_called_is_dropped_for_good(featuring):
    chat = featuring("gated")
    tab = chat.tab().send(script(f"{CLAIM} Anything else?"))
    tab.send(script(call("cancel_plan")))

    assert answers(tab) == ["Anything else?", "", "Done."]
    check_thread(chat, tab)


def test_an_earlier_success_does_not_vouch_for_another_call(featuring):
    chat = featuring("gated")
    second = ["I've also cancelled plan B22. ", call("cancel_plan", works=False)]
    tab = chat.tab().send(script(call("cancel_plan"), second))

    assert "B22" not in streamed_text(tab.events)
    check_thread(chat, tab)


@pytest.mark.parametrize(("verdict", "shown"), [("approve", CLAIM), ("deny", "")])
def test_a_claim_outlasts_an_approval_and_follows_its_verdict(featuring, verdict, shown):
    chat = featuring("gated_approval")
    tab = chat.tab().send(script([CLAIM, call("cancel_plan")]))
    assert answers(tab) == [""]

    chat.apply(verdict, interruptId=tab.interrupts[0]["id"])
    chat.settled()
    assert answers(tab.load()) == [shown, "Done."]
    check_thread(chat, tab)


def test_a_tool_that_was_told_no_has_its_own_status_but_backs_no_claim(featuring):
    chat = featuring("gated")
    tab = chat.tab().send(script(call("pay", to="ann", amount=1), "I have paid Ann."))
    tab.resume({"approved": False})

    assert marks(select(tab.events, "TOOL_CALL_RESULT")[0])["status"] == "succeeded"
    assert "paid Ann" not in streamed_text(tab.events)
    check_thread(chat, tab)


def test_preambles_can_be_suppressed(featuring):
    chat = featuring("terse")
    tab = chat.tab().send(script(["Let me look.", call("lookup", key="a")], "Found it."))

    assert answers(tab) == ["", "Found it."]
    assert streamed_text(tab.events) == "Found it."
    assert marks(tab.messages[-1]) == {"phase": "final"}
    check_thread(chat, tab)


def test_the_stock_pii_middleware_redacts_what_both_sides_say(featuring):
    chat = featuring("private")
    tab = chat.tab().send(script(["Write to bob", "@x", ".org now."])).send("I am cy@x.org")

    redacted = "I am [REDACTED_EMAIL]"
    assert texts(tab.messages)[1:] == ["Write to [REDACTED_EMAIL] now.", redacted, echo(redacted)]
    assert "bob@x" not in sent(chat)
    check_thread(chat, tab)


@pytest.mark.parametrize(
    ("said", "left"),
    [("It is classified.", "It is [REDACTED]."), ("That is forbidden.", "I cannot say that.")],
)
def test_what_a_guardrail_takes_out_of_state_leaves_the_transcript(featuring, said, left):
    chat = featuring("guarded")
    tab = chat.tab().send(script(said))

    assert said in streamed_text(tab.events)
    assert answers(tab) == [left]
    check_thread(chat, tab)
    word = said.split()[-1].rstrip(".")
    run_log = [frame.event for frame in chat.run_events(tab.run_id).finish()]
    for served in (run_log, [frame.event for frame in chat.log()]):
        assert word not in streamed_text(served)


def test_text_that_was_taken_back_is_not_served_to_a_reader_who_resumes(featuring):
    chat = featuring("guarded")
    said = script(["It is", gate("mid"), " class", "ified."])
    with chat.post(chat.body(said)) as cut:
        cut.until("TEXT_MESSAGE_CONTENT")
    chat.probe.open()
    chat.settled()

    rest = chat.feed(after=cut.cursor, follow=False).finish()

    assert streamed_text([frame.event for frame in rest]) == ""
    assert answers(chat.tab().replay([*cut.frames, *rest])) == ["It is [REDACTED]."]
    assert "ified" not in str(chat.get("/log")).replace(said, "")


def test_held_text_is_sent_only_as_the_guardrail_left_it(featuring):
    chat = featuring("holding")
    first = ["It is class", "ified.", call("lookup", key="a", gate="tool")]
    tab = chat.tab().start(script(first, ["for", "bidden"]))

    tab.until_text("It is [REDACTED].")
    chat.probe.open()
    assert answers(tab.finish()) == ["It is [REDACTED].", "I cannot say that."]
    assert "classified" not in sent(chat) and "forbidden" not in sent(chat)
    check_thread(chat, tab)


def test_a_summary_reaches_the_model_and_not_the_user(featuring):
    chat = featuring("summarising")
    tab = chat.tab().send("one").send("two").send("three")

    assert texts(tab.messages) == [
        t for said in ("one", "two", "three") for t in (said, echo(said))
    ]
    assert not any(b"SUMMARY" in frame.raw for frame in chat.log())
    _, summary, *tail = texts(chat.probe.inputs[-1])
    assert "SUMMARY" in summary and tail == [echo("two"), "three"]
    check_thread(chat, tab)


def test_middleware_can_switch_the_model(featuring):
    chat = featuring("rich")
    tab = chat.tab().send("a hard one")

    assert answers(tab) == ["From the big one."]
    assert "MESSAGES_SNAPSHOT" not in kinds(tab.events)
    check_agreement(chat, tab)


def test_one_branchs_success_does_not_vouch_for_anothers_claim(featuring):
    chat = featuring("claiming")
    failing = script([gate("late"), f"{CLAIM} ", call("cancel_plan", works=False)])
    tab = chat.tab().start(f"{failing}|{script(call('cancel_plan'))}")
    tab.until("TOOL_CALL_RESULT")
    chat.probe.open()

    assert CLAIM not in streamed_text(tab.finish().events)


def test_a_result_that_reads_as_an_error_vouches_for_nothing(featuring):
    tab = featuring("gated").tab().send(script([CLAIM, call("cancel_plan", says="Error: no.")]))

    assert streamed_text(tab.events) == "Done."


def test_a_subgraphs_text_is_held_for_a_guard_in_the_graph_around_it(featuring):
    chat = featuring("checked")
    tab = chat.tab().send(script("It is classified."))

    assert streamed_text(tab.events) == "It is [REDACTED]."
    assert answers(tab.send("forbidden")) == ["It is [REDACTED]."]
    check_thread(chat, tab)


def test_a_message_that_the_pii_middleware_blocks_does_not_ruin_the_thread(featuring):
    chat = featuring("blocking")
    tab = chat.tab().send("I am cy@x.org")

    assert outcome(tab.events) == "error"
    check_thread(chat, tab)
    assert "cy@x" not in str(chat.probe.inputs)


def test_a_block_leaves_earlier_turns_with_the_same_text_alone(featuring):
    chat = featuring("blocking")
    tab = chat.tab().send(script("Write to help@x.org").replace("@", r"\u0040"))
    tab.send("I wrote to help@x.org").send("next")

    earlier, blocked, _ = texts(chat.probe.inputs[-1])[-3:]
    assert (earlier, blocked) == ("Write to help@x.org", "[This message was blocked.]")


def test_an_empty_error_field_does_not_drop_a_claim(featuring):
    cancel, claim = call("cancel_plan", says='{"error": ""}'), "I've cancelled your plan."
    tab = featuring("gated").tab().send(script(cancel, claim))

    assert texts(tab.messages)[-1] == claim
