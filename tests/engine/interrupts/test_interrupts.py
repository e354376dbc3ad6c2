"""Questions that a graph asks with `interrupt()`."""

import pytest

from runwire_protocol.interrupts.decisions import DENIED
from tests.support.checks import check_problem, check_thread
from tests.support.events import outcome, texts
from tests.support.script import call, script

COLOUR = {"type": "string", "enum": ["red", "green"]}


def asking(*questions):
    return script(call("ask", questions=list(questions)))


def raw(interrupt):
    return interrupt["metadata"]["langgraph"]["raw"]


def resolve(chat, interrupt, payload):
    return chat.apply("resolve", interruptId=interrupt["id"], status="resolved", payload=payload)


def test_an_interrupt_carries_the_graphs_value_and_pauses_the_thread(chat):
    value = {"message": "Which?", "reason": "input_required", "responseSchema": COLOUR, "more": [1]}

    tab = chat.tab().send(asking(value))

    (interrupt,) = tab.interrupts
    assert raw(interrupt) == value
    assert (interrupt["message"], interrupt["reason"]) == ("Which?", "input_required")
    assert interrupt["responseSchema"] == COLOUR
    assert chat.run(tab.run_id)["status"] == chat.view()["status"] == "interrupted"
    check_thread(chat, tab)


@pytest.mark.parametrize("payload", [None, False, 0, "", [], {}, {"a": [1.5, "b"]}], ids=repr)
def test_interrupt_returns_the_payload_unchanged(chat, payload):
    tab = chat.tab().send(asking("Well?"))

    resolve(chat, tab.interrupts[0], payload)

    assert chat.settled()["status"] == "idle"
    assert repr(chat.probe.tools) == repr([("ask", {"answers": [payload]})])


def test_approve_is_a_payload_and_so_is_deny_where_the_schema_has_approved(chat):
    declaring = {"responseSchema": {"properties": {"approved": {"type": "boolean"}}}}
    tab = chat.tab().send(asking("First?", declaring))

    chat.apply("approve", interruptId=tab.interrupts[0]["id"], editedArgs={"amount": 2})
    chat.apply("deny", interruptId=tab.load().interrupts[0]["id"], reason="too much")

    check_thread(chat, tab.load())
    answers = [
        {"approved": True, "editedArgs": {"amount": 2}},
        {"approved": False, "reason": "too much"},
    ]
    assert chat.probe.tools == [("ask", {"answers": answers})]


@pytest.mark.parametrize("agent", ["chat", "nested", "batched"])
def test_successive_interrupts_in_one_node_each_get_their_own_answer(new_chat, agent):
    chat = new_chat(agent)
    tab = chat.tab().send(asking("Sure?", "Sure?"))
    (first,) = tab.interrupts

    (second,) = tab.resume("one").interrupts
    assert second["id"] != first["id"]
    resolve(chat, first, "one")
    assert chat.settled()["interrupts"] == [second]
    tab.resume("two")

    assert chat.probe.tools == [("ask", {"answers": ["one", "two"]})]
    check_thread(chat, tab)


@pytest.mark.parametrize("agent", ["batched", "nested_batched"])
def test_parallel_interrupting_tools_each_get_only_their_own_answer(new_chat, agent):
    chat = new_chat(agent)
    tab = chat.tab().send(script([call("pay", to=to, amount=5) for to in ("ann", "bob")]))
    asked = {raw(interrupt)["to"]: interrupt for interrupt in tab.interrupts}
    assert asked["ann"]["id"] != asked["bob"]["id"]

    first = chat.apply("deny", interruptId=asked["bob"]["id"])
    assert not first.get("runId")
    assert (chat.settled()["status"], chat.probe.values("answer")) == ("interrupted", [])
    assert chat.apply("approve", interruptId=asked["ann"]["id"])["runId"]

    assert sorted(texts(tab.load().messages, "tool")) == [DENIED, "paid ann"]
    assert chat.probe.tools == [("pay", {"to": "ann", "amount": 5})]
    assert chat.probe.values("answer") == [["ann", {"approved": True}]]
    check_thread(chat, tab)


def test_two_interrupting_tools_in_one_tool_node_each_get_only_their_own_answer(chat):
    tab = chat.tab().send(script([call("pay", to=to, amount=5) for to in ("ann", "bob")]))

    asked = {}
    while interrupts := tab.load().interrupts:
        to = raw(interrupts[0])["to"]
        assert to not in asked
        asked[to] = interrupts[0]["id"]
        chat.apply("approve" if to == "bob" else "deny", interruptId=asked[to])

    assert asked["ann"] != asked["bob"]
    assert texts(tab.messages, "tool") == [DENIED, "paid bob"]
    assert chat.probe.tools == [("pay", {"to": "bob", "amount": 5})]
    check_thread(chat, tab)


def test_a_resume_that_leaves_an_interrupt_out_ends_with_it_again(new_chat):
    chat = new_chat("batched")
    tab = chat.tab().send(script([call("pay", to=to, amount=5) for to in ("ann", "bob")]))
    first, second = tab.interrupts
    entry = {"interruptId": first["id"], "status": "resolved", "payload": {"approved": True}}

    partial = chat.tab().set(tab.messages).send(resume=[entry])

    assert partial.interrupts == chat.view()["interrupts"] == [second]
    assert chat.probe.tools == []
    partial.resume({"approved": False})
    assert chat.probe.tools == [("pay", {"to": raw(first)["to"], "amount": 5})]
    check_thread(chat, partial)


def test_text_before_an_interrupt_in_a_subgraph_stays_once(new_chat):
    chat = new_chat("nested")
    tab = chat.tab().send(script(["Checking.", call("pay", to="ann", amount=5)], "Paid."))
    reloaded = chat.tab().load()
    assert texts(reloaded.messages, "assistant") == ["Checking."]

    reloaded.resume({"approved": True})

    assert texts(reloaded.messages)[1:] == ["Checking.", "paid ann", "Paid."]
    check_thread(chat, reloaded, tab.load())


@pytest.mark.parametrize("way", ["command", "resume"])
def test_a_cancelled_interrupt_ends_the_turn_and_never_reads_as_an_answer(chat, way):
    tab = chat.tab().send(script(call("pay", to="ann", amount=5)))
    cancel = {"interruptId": tab.interrupts[0]["id"], "status": "cancelled"}

    if way == "command":
        chat.apply("resolve", **cancel)
        tab.load()
    else:
        assert outcome(tab.send(resume=[cancel]).events) == "cancelled"

    assert tab.interrupts == chat.probe.values("answer") == []
    assert len(chat.probe.inputs) == len(texts(tab.messages, "tool")) == 1
    check_thread(chat, tab)


def test_an_answer_that_does_not_fit_the_schema_leaves_the_interrupt_open(chat):
    tab = chat.tab().send(asking({"responseSchema": COLOUR}))
    (interrupt,) = tab.interrupts
    wrong = {"interruptId": interrupt["id"], "status": "resolved", "payload": "blue"}

    chat.refuse("resolve", **wrong)
    check_problem(chat.request(chat.body(*tab.messages, resume=[wrong])), 422)

    assert chat.view()["interrupts"] == [interrupt]
    tab.resume("red")
    assert chat.probe.tools == [("ask", {"answers": ["red"]})]
    check_thread(chat, tab)


def test_an_unknown_interrupt_id_answers_nothing(new_chat):
    chat, other = new_chat(), new_chat()
    tab = chat.tab().send(asking("Well?"))
    foreign = other.tab().send(asking("Well?")).interrupts[0]["id"]
    entry = {"interruptId": foreign, "status": "resolved", "payload": "yes"}

    chat.refuse("resolve", **entry)
    check_problem(chat.request(chat.body(*tab.messages, resume=[entry])), 422)

    assert chat.view()["interrupts"] == tab.interrupts
    assert chat.probe.tools == other.probe.tools == []
    assert outcome(tab.resume("yes").events) == "success"
    check_thread(chat, tab)


def test_a_resume_sent_again_joins_its_run(chat):
    tab = chat.tab().send(asking("Well?"))
    entry = {"interruptId": tab.interrupts[0]["id"], "status": "resolved", "payload": "yes"}
    body = chat.body(*tab.messages, resume=[entry])

    first, second = chat.post(body), chat.post(body)

    assert first.finish() == second.finish()
    assert len(chat.probe.tools) == 1
    check_problem(chat.request(body | {"resume": [entry | {"payload": "no"}]}), 409)
