"""Tool calls that the stock middleware or `interrupt_before` holds for approval."""

import pytest

from tests.support.checks import check_thread
from tests.support.events import marks, outcome, texts, tool_calls
from tests.support.script import call, gate, script

TO_ANN = {"to": "ann", "body": "hi"}
TO_BOB = {"to": "bob", "body": "hello"}
MAIL = script(["Writing.", call("send_mail", **TO_ANN)], "Finished.")
MIDDLEWARE = ["batched", "per_call", "nested_batched"]


@pytest.mark.parametrize("agent", MIDDLEWARE)
def test_a_gated_call_is_an_interrupt_that_names_it(new_chat, agent):
    chat = new_chat(agent)

    tab = chat.tab().send(MAIL)

    (interrupt,) = tab.interrupts
    assert interrupt["reason"] == "runwire:tool_call"
    assert interrupt["toolCallId"] == tab.messages[1]["toolCalls"][0]["id"]
    assert marks(interrupt).items() >= {"tool": "send_mail", "args": TO_ANN}.items()
    assert {"approved", "editedArgs"} <= interrupt["responseSchema"]["properties"].keys()
    assert chat.probe.tools == []
    check_thread(chat, tab)


@pytest.mark.parametrize("agent", [*MIDDLEWARE, "before"])
@pytest.mark.parametrize("way", ["socket", "resume"])
def test_an_approved_call_runs_once(new_chat, agent, way):
    chat = new_chat(agent)
    tab = chat.tab().send(MAIL)

    if way == "socket":
        chat.apply("approve", interruptId=tab.interrupts[0]["id"])
        tab.load()
    else:
        tab.resume({"approved": True})

    assert texts(tab.messages)[1:] == ["Writing.", "sent to ann", "Finished."]
    assert chat.probe.tools == [("send_mail", TO_ANN)]
    assert len(chat.probe.inputs) == 2
    check_thread(chat, tab)


@pytest.mark.parametrize("agent", MIDDLEWARE)
def test_a_denied_call_does_not_run_and_the_model_hears_why(new_chat, agent):
    chat = new_chat(agent)
    tab = chat.tab().send(MAIL)

    chat.apply("deny", interruptId=tab.interrupts[0]["id"], reason="wrong person")

    assert texts(tab.load().messages)[-1] == "Finished."
    assert "wrong person" in texts(chat.probe.inputs[-1], "tool")[0]
    assert chat.probe.tools == []
    check_thread(chat, tab)


def test_a_denial_at_interrupt_before_does_not_run_the_node(new_chat):
    chat = new_chat("before")
    tab = chat.tab().send(MAIL)

    chat.apply("deny", interruptId=tab.interrupts[0]["id"])

    assert tab.load().interrupts == []
    check_thread(chat, tab)
    assert chat.probe.tools == []


def test_interrupt_before_asks_anew_at_each_visit(new_chat):
    chat = new_chat("before")
    tab = chat.tab().send(script(call("send_mail", **TO_ANN), call("send_mail", **TO_BOB)))
    (first,) = tab.interrupts

    (second,) = tab.resume({"approved": True}).interrupts

    assert second["id"] != first["id"]
    assert chat.probe.tools == [("send_mail", TO_ANN)]
    check_thread(chat, tab)


@pytest.mark.parametrize("agent", MIDDLEWARE)
def test_edited_arguments_are_the_only_ones_anywhere(new_chat, agent):
    chat = new_chat(agent)
    tab = chat.tab().send(MAIL)

    tab.resume({"approved": True, "editedArgs": TO_BOB})

    used = [("send_mail", TO_BOB)]
    assert chat.probe.tools == used
    assert tool_calls(tab.messages) == used
    assert tool_calls(chat.get("/messages")["messages"]) == used
    assert tool_calls(chat.probe.inputs[-1]) == used
    assert texts(chat.probe.inputs[-1], "tool") == ["sent to bob"]
    (record,) = chat.approvals("decided")
    assert (record["args"], record["usedArgs"]) == (TO_ANN, TO_BOB)
    check_thread(chat, tab)
    assert tool_calls(chat.probe.inputs[-1]) == used


@pytest.mark.parametrize("agent", MIDDLEWARE)
def test_each_gated_call_of_a_reply_is_decided_alone(new_chat, agent):
    chat = new_chat(agent)
    mails = [call("send_mail", to=to, body="hi") for to in ("ann", "cy", "di")]
    tab = chat.tab().send(script([mails[0], call("lookup", key="a"), *mails[1:]]))
    asked = {marks(interrupt)["args"]["to"]: interrupt["id"] for interrupt in tab.interrupts}
    assert len(set(asked.values())) == 3

    chat.apply("approve", interruptId=asked["di"])
    chat.apply("deny", interruptId=asked["cy"])
    assert [interrupt["id"] for interrupt in tab.load().interrupts] == [asked["ann"]]
    chat.apply("approve", interruptId=asked["ann"], editedArgs=TO_BOB)

    check_thread(chat, tab.load())
    done = sorted(arguments.get("to", name) for name, arguments in chat.probe.tools)
    assert done == ["bob", "di", "lookup"]


@pytest.mark.parametrize("agent", ["batched", "per_call"])
def test_two_equal_calls_get_an_interrupt_each(new_chat, agent):
    chat = new_chat(agent)
    tab = chat.tab().send(script([call("send_mail", **TO_ANN)] * 2))
    denied, approved = (interrupt["toolCallId"] for interrupt in tab.interrupts)

    tab.resume({"approved": False}, {"approved": True})

    results = {m["toolCallId"]: m["content"] for m in tab.messages if m["role"] == "tool"}
    assert results[approved] == "sent to ann" != results[denied]
    assert len(chat.probe.tools) == 1
    check_thread(chat, tab)


def test_an_approved_call_that_a_stop_kept_from_running_is_on_record_as_unused(new_chat):
    chat = new_chat("batched")
    tab = chat.tab().send(script([call("send_mail", **TO_ANN), call("send_mail", **TO_BOB)]))
    chat.apply("approve", interruptId=tab.interrupts[0]["id"])

    chat.apply("stop")

    records = {record["status"]: record["usedArgs"] for record in chat.approvals("decided")}
    assert records == {"resolved": None, "cancelled": None}
    result = texts(tab.load().messages, "tool")[0]
    assert "not made" in result and "not approved" not in result
    assert chat.probe.tools == []
    check_thread(chat, tab)


WRONG_PAYLOADS = [
    "yes",
    {},
    {"approved": "yes"},
    {"decisions": "all"},
    {"approved": True, "editedArgs": "bob"},
]


@pytest.mark.parametrize("agent", [*MIDDLEWARE, "before"])
def test_a_payload_of_the_wrong_shape_is_rejected_and_the_right_one_works(new_chat, agent):
    chat = new_chat(agent)
    tab = chat.tab().send(MAIL)
    (interrupt,) = tab.interrupts

    # LangGraph's own way to go on from a breakpoint is `None`.
    for payload in WRONG_PAYLOADS if agent == "before" else [None, *WRONG_PAYLOADS]:
        chat.refuse("resolve", interruptId=interrupt["id"], status="resolved", payload=payload)
    assert chat.view()["interrupts"] == [interrupt]
    chat.apply("approve", interruptId=interrupt["id"])

    check_thread(chat, tab.load())
    assert chat.probe.tools == [("send_mail", TO_ANN)]


def test_edited_arguments_must_fit_the_schema_that_the_middleware_gives(new_chat):
    chat = new_chat("per_call")
    tab = chat.tab().send(MAIL)
    (interrupt,) = tab.interrupts

    chat.refuse("approve", interruptId=interrupt["id"], editedArgs={"to": ["bob"]})
    chat.apply("approve", interruptId=interrupt["id"], editedArgs=TO_BOB)

    check_thread(chat, tab.load())
    assert chat.probe.tools == [("send_mail", TO_BOB)]


@pytest.mark.parametrize("approved", [True, False], ids=["agrees", "disagrees"])
def test_a_resume_after_an_approval_elsewhere_clears_the_card(new_chat, approved):
    chat = new_chat("batched")
    tab = chat.tab().send(MAIL)
    chat.apply("approve", interruptId=tab.interrupts[0]["id"])
    chat.settled()

    tab.resume({"approved": approved})

    assert (outcome(tab.events), tab.events[0]["runId"]) == ("success", tab.run_id)
    assert tab.interrupts == []
    assert texts(tab.messages)[-2:] == ["sent to ann", "Finished."]
    assert len(chat.runs()) == 2
    assert len(chat.probe.tools) == len(chat.approvals("decided")[0]["decisions"]) == 1
    check_thread(chat, tab)


def test_a_late_resume_follows_the_run_that_the_approval_started(new_chat):
    chat = new_chat("batched")
    tab = chat.tab().send(script(call("send_mail", **TO_ANN), ["It is", gate("mid"), " sent."]))
    (interrupt,) = tab.interrupts
    chat.apply("approve", interruptId=interrupt["id"])
    chat.probe.reached("mid")

    entry = {"interruptId": interrupt["id"], "status": "resolved", "payload": {"approved": True}}
    tab.start(resume=[entry]).until_text("It is")
    chat.probe.open("mid")

    assert texts(tab.finish().messages)[-1] == "It is sent."
    assert len(chat.runs()) == 2
    check_thread(chat, tab)
