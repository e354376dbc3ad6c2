"""Values that break careless encoders, and sizes that break the stock client."""

import pytest

from tests.support.checks import check_thread
from tests.support.events import marks, outcome, texts, tool_calls
from tests.support.graphs.odd_values import ODD_UPDATES
from tests.support.judge import user
from tests.support.script import bulk, call, echo, script
from tests.support.sse import MAX_FRAME_BYTES

KEPT_TEXTS = {
    "nul": "a\x00b",
    "line_separators": "a\u2028b\u2029c\x85d",
    "sse_syntax": "a\r\n\r\ndata: {}\n\nid: 99\n\n",
    "astral": "👩‍👩‍👧 שלום 漢字",
    "escapes": '\\u0000 \\" %s {0} $1',
}


@pytest.mark.parametrize("text", KEPT_TEXTS.values(), ids=KEPT_TEXTS)
def test_odd_text_arrives_unchanged(chat, text):
    tab = chat.tab().send(text).send(script(call("lookup", key=text)))

    assert texts(tab.messages)[:2] == [text, echo(text)]
    assert tool_calls(tab.messages) == [("lookup", {"key": text})]
    assert texts(tab.messages, "tool") == [f"value of {text}"]
    assert texts(chat.probe.inputs[-1])[0] == text
    check_thread(chat, tab)


@pytest.mark.parametrize(
    "message",
    ["a\ud800b", script("a\ud800b"), script(call("lookup", key="a\ud800b"))],
    ids=["from the user", "from the model", "through a tool"],
)
def test_a_lone_surrogate_fails_no_run(chat, message):
    tab = chat.tab().send(message)

    assert outcome(tab.events) == "success"
    assert texts(tab.messages)[-1]
    check_thread(chat, tab.send("the client posts it back").load())
    assert len(chat.get("/branches")["branches"]) == 1


@pytest.mark.parametrize("name", ODD_UPDATES)
def test_an_odd_value_in_state_fails_no_run(chat, name):
    tab = chat.tab().send(script(call("store_odd", name=name)))

    assert outcome(tab.events) == "success"
    assert ODD_UPDATES[name].keys() <= tab.state.keys()
    if name != "huge_integer":  # JavaScript rounds it, so its copy cannot equal the view's.
        check_thread(chat, tab)
    assert outcome(tab.send("the client posts it back").events) == "success"


@pytest.mark.parametrize("name", ["bytes", "datetime", "objects"])
def test_the_json_echo_of_a_value_does_not_replace_the_value(chat, name):
    tab = chat.tab().send(script(call("store_odd", name=name)))
    held = chat.probe.values("state")[-1]["data"]

    tab.send("the client posts it back")

    assert chat.probe.values("state")[-1]["data"] == held


def test_odd_text_passes_through_posted_state_and_commands(chat):
    text = "a\x00b\u2028c"
    tab = chat.tab().set(state={"data": {text: text}}).send(script(call("ask", questions=[text])))

    chat.apply("edit_state", patch=[{"op": "add", "path": "/data/edited", "value": text}])
    (interrupt,) = chat.view()["interrupts"]
    chat.apply("resolve", interruptId=interrupt["id"], status="resolved", payload=text)
    chat.apply("follow_up", message={"id": "follow-up", "content": text})

    assert interrupt["metadata"]["langgraph"]["raw"] == text
    assert tab.load().state["data"] == {text: text, "edited": text}
    assert chat.probe.tools == [("ask", {"answers": [text]})]
    assert texts(tab.messages)[-1] == echo(text)
    check_thread(chat, tab)


@pytest.mark.parametrize("suffix", [" ü 漢 ?#%&", "x" * 224], ids=["punctuation", "longest"])
def test_any_allowed_id_works(new_chat, suffix):
    chat = new_chat(thread_id=new_chat().id + suffix)

    frames = chat.post(chat.body(user("hello", chat.id), runId=chat.id)).finish()

    assert chat.run_events(chat.id).finish() == frames
    assert chat.view()["id"] == chat.id
    check_thread(chat)


def test_a_transcript_past_the_clients_frame_limit_still_opens(chat):
    size = MAX_FRAME_BYTES // 3 + 1000
    for _ in range(3):
        chat.say(script(bulk(size)))

    tab = chat.tab().load()

    assert [len(text) for text in texts(tab.messages, "assistant")] == [size] * 3
    assert [m["id"] for m in tab.messages] == [m["id"] for m in chat.view()["messages"]]
    assert chat.feed(follow=False).finish()[-1].cursor == chat.view()["cursor"]


def test_one_token_past_the_clients_frame_limit_is_split(chat):
    size = MAX_FRAME_BYTES + 1000

    live = chat.tab().send(script(bulk(size)))

    for tab in (live, chat.tab().load()):
        assert [len(text) for text in texts(tab.messages, "assistant")] == [size]


def test_waiting_messages_past_the_frame_limit_are_marked_and_stay_small(chat):
    chat.say(script(call("pay", to="ann", amount=1)))
    source = {"type": "data", "mimeType": "image/png", "value": "A" * (MAX_FRAME_BYTES // 2)}
    content = [{"type": "text", "text": "Look"}, {"type": "image", "source": source}]

    chat.submit(*({"id": name, "role": "user", "content": content} for name in "ab"), "small")

    waiting = chat.feed(follow=False).until("CUSTOM", name="runwire.waiting").event["value"]
    shown = [(message["content"], marks(message)) for message in waiting["messages"]]
    assert shown == [("Look…", {"truncated": True})] * 2 + [("small", {})]
    assert chat.view()["waiting"] == waiting["messages"]
    assert chat.log()


@pytest.mark.thorough
def test_an_interrupt_past_the_frame_limit_is_marked_and_never_shows_part_of_a_call(new_chat):
    chat = new_chat("batched")
    mails = [{"to": "ann", "body": "x" * (MAX_FRAME_BYTES * 2 // 5)}, {"to": "bob", "body": "hi"}]

    frames = chat.say(script([call("send_mail", **mail) for mail in mails]))

    large, small = interrupts = frames[-1].event["outcome"]["interrupts"]
    assert marks(large)["truncated"] and "too large" in large["message"]
    assert ("args" in marks(large), marks(small)["args"]) == (False, mails[1])
    assert chat.view()["interrupts"] == interrupts
    assert [record["args"] for record in chat.approvals()] == mails[::-1]


@pytest.mark.thorough
def test_a_decision_past_the_frame_limit_is_logged_without_its_payload(chat):
    frames = chat.say(script(call("pay", to="ann", amount=1)))
    (interrupt,) = frames[-1].event["outcome"]["interrupts"]
    answer = {"approved": True, "notes": ["x" * (MAX_FRAME_BYTES // 2)] * 2}
    entry = {"interruptId": interrupt["id"], "status": "resolved", "payload": answer}

    event = chat.post(chat.body(resume=[entry])).until("CUSTOM", name="runwire.decision").event

    assert event["value"] == {"interruptId": interrupt["id"], "status": "resolved"}
    assert marks(event) == {"truncated": True}
