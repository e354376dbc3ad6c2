"""A part that a model cannot take is left out, and one that it can take is never lost."""

import json
from unittest.mock import Mock

import pytest
from langchain_core.messages import AIMessage, HumanMessage

from runwire.engine.messages.attachments import ShrinkingInput, attachments_in
from runwire.engine.messages.providers import block_for
from tests.engine.messages.vendors.replies import Call, Error, Say
from tests.support.checks import check_agreement, check_problem
from tests.support.events import outcome, select, texts
from tests.support.judge import user


def part(kind, value, mime_type, source="data"):
    return {"type": kind, "source": {"type": source, "value": value, "mimeType": mime_type}}


WORDS = {"type": "text", "text": "Look."}
IMAGE = part("image", "aW1hZ2Ux", "image/png")
BROKEN = part("image", "YnJva2Vu", "image/png")
AUDIO = part("audio", "YXVkaW8x", "audio/wav")
VIDEO = part("video", "dmlkZW8x", "video/mp4")
PDF = part("document", "https://files.example/bill.pdf", "application/pdf", "url")
PICK = {"name": "pick", "description": "Pick a file.", "parameters": {"type": "object"}}
BAD_REQUEST = Error(400, {"type": "invalid_request_error", "message": "No."})
FILTERED = Error(400, {"code": "content_policy_violation", "message": "No."})
UNEXPLAINED = Error(500, {"message": "No."})


def has(request, attachment):
    return attachment["source"]["value"] in json.dumps(request)


def notices(tab):
    return [event["value"] for event in select(tab.events, "CUSTOM", name="runwire.left_out")]


def answer_pick(tab, **fields):
    result = {"id": "picked", "role": "tool", "toolCallId": "call_1", **fields}
    return tab.set([*tab.messages, result]).send(tools=[PICK])


@pytest.mark.parametrize("sender", ["user", "frontend"])
@pytest.mark.parametrize(("vendor", "refused"), [("completions", PDF), ("anthropic", AUDIO)])
def test_the_run_goes_on_without_a_part_and_says_so(
    server, vendors, new_chat, vendor, refused, sender
):
    chat, content = new_chat(vendor, server), [WORDS, refused, IMAGE]
    tab = chat.tab()
    if sender == "frontend":
        vendors.expect([Call("call_1", "pick", {})])
        tab.send("Pick one.", tools=[PICK])
    vendors.expect([Say("Seen.")], [Say("Again.")])

    tab.set([user(content)]).send() if sender == "user" else answer_pick(tab, content=content)

    assert outcome(tab.events) == "success"
    sent, reply = tab.messages[-2:]
    assert (sent["content"], reply["content"]) == (content, "Seen.")
    assert [(n["messageId"], n["type"]) for n in notices(tab)] == [(sent["id"], refused["type"])]
    assert texts(tab.send("More?").messages)[-1] == "Again."
    assert notices(tab) == []
    for request in vendors.requests:
        assert (has(request, IMAGE), has(request, refused)) == (True, False)
        assert "was left out" in json.dumps(request)
    check_agreement(chat, tab)


@pytest.mark.parametrize("shape", ["by_hand", "functional"])
def test_the_code_ahead_of_a_refused_call_runs_once(server, vendors, new_chat, shape):
    vendors.expect([Say("Seen.")])
    chat = new_chat(shape, server)

    tab = chat.tab().set([user([WORDS, AUDIO])]).send()

    assert (texts(tab.messages)[-1], len(notices(tab))) == ("Seen.", 1)
    assert len(chat.probe.values("charged")) == 1
    check_agreement(chat, tab)


def test_a_part_that_the_provider_turns_down_is_offered_only_once(server, vendors, new_chat):
    vendors.expect([Say("One.")], BAD_REQUEST, [Say("Two.")], [Say("Three.")])
    tab = new_chat("gemini", server).tab().set([user([WORDS, IMAGE])]).send()

    tab.set([*tab.messages, user([WORDS, BROKEN])]).send().send("More?")

    assert texts(tab.messages, "assistant") == ["One.", "Two.", "Three."]
    assert [has(request, BROKEN) for request in vendors.requests] == [False, True, False, False]
    assert all(has(request, IMAGE) for request in vendors.requests)


@pytest.mark.parametrize(
    ("errors", "stays"),
    [
        ([Error(429, {"message": "No."})], True),
        ([UNEXPLAINED], True),
        ([BAD_REQUEST, BAD_REQUEST], True),
        ([FILTERED], False),
    ],
)
def test_an_image_outlasts_a_failure_that_is_not_its_fault(
    server, vendors, new_chat, errors, stays
):
    vendors.expect(*errors, [Say("Seen.")])
    tab = new_chat("completions", server).tab().set([user([WORDS, IMAGE])]).send()
    assert (outcome(tab.events), notices(tab)) == ("error", [])

    assert texts(tab.send("Well?").messages)[-1] == "Seen."
    assert has(vendors.requests[-1], IMAGE) is stays


def test_an_image_that_is_filtered_only_in_a_later_turn_goes_too(server, vendors, new_chat):
    vendors.expect(Error(429, {"message": "No."}), FILTERED, [Say("Fine.")])
    tab = new_chat("completions", server).tab().set([user([WORDS, IMAGE])]).send()

    tab.send("Well?").send("And now?")

    assert [has(request, IMAGE) for request in vendors.requests] == [True, True, False]


@pytest.mark.parametrize("error", [UNEXPLAINED, Error(404, {"message": "No endpoint for images."})])
def test_an_unexplained_error_that_comes_again_is_tried_without_the_image(
    server, vendors, new_chat, error
):
    vendors.expect(error, error, [Say("Unseen.")], [Say("Seen.")], error)
    tab = new_chat("completions", server).tab().set([user([WORDS, IMAGE])]).send()

    assert (texts(tab.send("Well?").messages)[-1], len(notices(tab))) == ("Unseen.", 1)
    assert outcome(tab.send("And now?").send("Once more.").events) == "error"
    assert [has(request, IMAGE) for request in vendors.requests] == [True, True, False, True, True]


def test_an_image_outlasts_an_outage_in_the_graph_s_own_code(server, vendors, new_chat):
    vendors.expect([Say("Seen.")])
    tab = new_chat("by_hand", server).tab().set([user([{"type": "text", "text": "Fail."}, IMAGE])])
    assert outcome(tab.send().events) == "error"

    assert texts(tab.send("Well?").messages)[-1] == "Seen."
    assert has(vendors.requests[-1], IMAGE)


def test_a_mishap_that_looks_like_a_refusal_costs_no_image():
    messages = [HumanMessage([block_for(IMAGE)])]
    given = ShrinkingInput(messages, Mock(has_refused=lambda _: False))

    assert given.try_again(ValueError("No generation chunks were returned"))
    assert given.messages == messages


@pytest.mark.parametrize("content", ["Half of it.", [{"type": "text", "text": "Half of it."}]])
def test_the_model_reads_a_frontend_tool_s_content_and_its_error(
    server, vendors, new_chat, content
):
    vendors.expect([Call("call_1", "pick", {})], [Say("A pity.")])
    tab = new_chat("completions", server).tab().send("Pick one.", tools=[PICK])

    answer_pick(tab, content=content, error="The disk is full.")

    read = json.dumps(vendors.requests[-1]["messages"][-1])
    assert "Half of it." in read and "Error: The disk is full." in read


def test_a_part_of_an_unknown_type_is_passed_over(server, vendors, new_chat):
    vendors.expect([Say("One.")], [Say("Two.")], [Say("Three.")])
    chat = new_chat("anthropic", server)
    unknown = [{"type": "hologram"}, {"type": "image", "source": {"type": "ipfs", "value": "a"}}]
    first = user([WORDS, *unknown])

    chat.post(chat.body(first)).finish()
    chat.post(chat.body(first, user(unknown))).finish()
    chat.apply("follow_up", message=user([*unknown, WORDS]))

    assert texts(chat.settled()["messages"]) == [[WORDS], "One.", "", "Two.", [WORDS], "Three."]
    assert all(message["content"] for message in vendors.requests[-1]["messages"])
    check_problem(chat.request(chat.body(user([{"type": "image"}]))), 422)
    check_agreement(chat)


@pytest.mark.parametrize(
    ("earlier", "newest", "refused"),
    [
        ([], [IMAGE, BROKEN], [BROKEN]),
        ([], [AUDIO, IMAGE, VIDEO], [AUDIO, VIDEO]),
        ([IMAGE] * 5, [BROKEN], [BROKEN]),
        ([], [AUDIO, *[IMAGE] * 5], [AUDIO]),
        ([PDF], [IMAGE], [PDF]),
    ],
)
def test_only_what_is_refused_is_left_out(earlier, newest, refused):
    old, new = (HumanMessage([block_for(one) for one in parts]) for parts in (earlier, newest))
    experience = Mock(has_refused=lambda _: False)
    given = ShrinkingInput([old, AIMessage("Seen."), new], experience)

    while any(one.part in refused for one in attachments_in(given.messages)):
        assert given.try_again(ValueError())
    given.note_taken()

    left_out, _ = experience.note_taken.call_args.args
    assert [one.part for one in reversed(left_out)] == refused
