"""The inbox, the fan-out dashboard, replay and the metrics."""

import re

from playwright.sync_api import expect

from tests.support.chat import get_json
from tests.support.script import call, echo, gate, script
from tests.support.waiting import wait_until

BOOKING = {
    "type": "object",
    "required": ["seats", "cabin"],
    "properties": {
        "seats": {"type": "integer", "minimum": 1},
        "cabin": {"enum": ["economy", "business"]},
        "meal": {"anyOf": [{"$ref": "#/$defs/Meal"}, {"type": "null"}]},
        "tags": {"type": "array"},
    },
    "$defs": {"Meal": {"type": "string", "title": "Meal wish"}},
}


def card_of(tab, chat):
    return tab.page.locator(".card").filter(has=tab.link_to(chat))


def test_the_inbox_edits_arguments_and_the_audit_trail_keeps_each_decision(thread, tab):
    edited, denied = thread(), thread()
    for chat in (edited, denied):
        chat.say(script(call("send_mail", to="ann", body="Hi")))
    tab.visit("approvals").page.get_by_label("Deciding as").fill("Kim")
    card = card_of(tab, edited)
    expect(card).to_contain_text(re.compile("Expires in (60 min|1 h)"))
    card.get_by_label("To").fill("bob")
    card.get_by_role("button", name="Approve with edits").click()
    expect(card).to_be_hidden()
    card = card_of(tab, denied)
    card.get_by_label("Reason").fill("Too soon")
    card.get_by_label("Reason").press("Enter")
    card.get_by_role("button", name="Deny").click()
    expect(card).to_be_hidden()

    edited.settled(), denied.settled()
    assert edited.probe.tools == [("send_mail", {"to": "bob", "body": "Hi"})]
    assert denied.probe.tools == []
    tab.choose("Audit trail")
    expect(card_of(tab, edited)).to_contain_text(re.compile("ann → bob.*Approved by Kim"))
    expect(card_of(tab, denied)).to_contain_text("Denied by Kim: Too soon")


def test_a_question_gets_a_form_from_its_schema_or_else_takes_any_words(thread, tab):
    chat = thread()
    questions = [{"message": "Book?", "responseSchema": BOOKING}, "Whose name?"]
    chat.say(script(call("ask", questions=questions)))
    form = tab.show(chat).blocks("approval")
    form.get_by_label("Seats").fill("0")
    form.get_by_label("Tags").fill("[1,")
    tab.button("Answer").click()
    expect(form.locator(".input:invalid")).to_have_count(3)
    form.get_by_label("Seats").fill("2")
    form.get_by_label("Cabin").select_option("business")
    form.get_by_label("Meal wish").fill("soup")
    form.get_by_label("Tags").fill("[1]")
    tab.button("Answer").click()

    expect(form).to_contain_text("Whose name?")
    tab.button("Write an answer instead").click()
    form.get_by_role("textbox", name="Answer").fill("Ann")
    tab.button("Answer").click()
    tab.until("Done.")
    booking = {"seats": 2, "cabin": "business", "meal": "soup", "tags": [1]}
    assert chat.probe.tools == [("ask", {"answers": [booking, "Ann"]})]


def test_a_required_model_has_fields_and_an_optional_one_stays_json_while_typed(thread, tab):
    stop = {"$ref": "#/$defs/Stop"}
    fields = {"city": {"type": "string"}, "onward": {"anyOf": [stop, {"type": "null"}]}}
    schema = {"properties": {"first": stop}, "required": ["first"]}
    schema["$defs"] = {"Stop": {"type": "object", "properties": fields}}
    chat = thread()
    chat.say(script(call("ask", questions=[{"message": "Where?", "responseSchema": schema}])))
    form = tab.show(chat).blocks("approval")
    form.get_by_label("City").fill("Oslo")
    form.get_by_label("Onward").fill("{}")
    form.get_by_label("Onward").fill('{"city": "Kobe"}')
    tab.button("Answer").click()

    tab.until("Done.")
    first = {"city": "Oslo", "onward": {"city": "Kobe"}}
    assert chat.probe.tools == [("ask", {"answers": [{"first": first}]})]


def test_two_approvers_each_give_a_name(thread, tab):
    chat = thread("two_approvers")
    chat.say(script(call("send_mail", to="ann", body="Hi")))
    name = tab.show(chat).page.get_by_label("Your name")
    name.fill("Kim")
    tab.button("Approve").click()
    expect(tab.blocks("approval")).to_contain_text("Your answer is on record.")
    name.fill("Lee")
    tab.button("Approve").click()
    tab.until("Done.")
    assert [one["actor"] for one in chat.approvals("decided")[0]["decisions"]] == ["Kim", "Lee"]


def test_twenty_threads_show_their_lanes_live_over_one_socket(thread, tab):
    chats, sockets, streams = [thread("lanes") for _ in range(20)], [], []
    for chat in chats:
        chat.submit("|".join(["quick", script(["Slow", gate("go"), " and steady."])]))
    tab.page.on("websocket", lambda socket: sockets.append(socket.url))
    tab.page.on("request", lambda r: "/events" in r.url and streams.append(r))
    for chat in chats:
        chat.probe.reached("go")
    tab.visit("fan-out")
    running, done = (tab.page.locator(f"tr[data-status={s}]") for s in ("running", "succeeded"))
    expect(running.filter(has_text="Slow")).to_have_count(20)
    expect(done.filter(has_text=f"42 tok{echo('quick')}")).to_have_count(20)

    for chat in chats:
        chat.probe.open("go")
    expect(done.filter(has_text="42 tokSlow and steady.")).to_have_count(20)
    expect(done.filter(has_text=re.compile("^Run.*84 tok"))).to_have_count(20)
    assert (len(sockets), streams) == (1, [])
    bars = card_of(tab, chats[0]).locator("tr", has_text="Branch")
    quick, slow = (bars.filter(has_text=t).locator(".track span") for t in ("quick", "Slow"))
    assert quick.bounding_box()["width"] < slow.bounding_box()["width"]


def test_replay_scrubs_to_any_event_and_plays_on_to_the_end(thread, tab):
    chat = thread("chat")
    chat.say(script(["Let me see.", call("store", values={"count": 7})], "It is stored."))
    chat.say("thanks")
    types = [frame.event["type"] for frame in chat.log()]
    tab.show(chat, "replay")
    expect(tab.blocks("text").last).to_have_text(echo("thanks"))
    whole = tab.transcript()
    tab.button("State and events").click()
    state, position = tab.page.get_by_label("Side panel"), tab.page.get_by_label("Position")
    expect(state).to_contain_text("count7")

    position.fill(str(types.index("TOOL_CALL_START") + 1))
    assert tab.transcript()[1:] == [("text", "Let me see."), ("tool", "Store Preparing")]
    expect(state).not_to_contain_text("count")
    position.press("Home")
    assert tab.transcript() == []
    tab.choose("16×")
    tab.button("Play").click()
    expect(position).to_have_value(str(len(types)))
    assert tab.transcript() == whole
    expect(tab.button("Regenerate")).to_have_count(0)


def test_the_four_numbers_are_plotted(thread, tab):
    chat = thread("chat")
    chat.say("a few words to stream")
    chat.feed({"Last-Event-ID": "1"}, follow=False).finish()
    wait_until(lambda: get_json(chat.server, "/stats")["total"]["resumes"]["count"], "the figures")
    tab.visit("metrics")
    plots = tab.page.get_by_role("region")
    expect(plots.get_by_role("heading")).to_have_text(
        [
            "Time to first byte",
            "Time to first meaningful event",
            "Gap between events",
            "Resume success rate",
        ]
    )
    expect(plots.filter(has=tab.page.locator("circle"))).to_have_count(4)
    expect(plots.last.locator(".headline")).to_contain_text("100%")


def test_a_thread_with_no_agent_takes_its_first_message(thread, tab):
    chat = thread()
    chat.server.http.post("/langgraph/threads", json={"thread_id": chat.id}).raise_for_status()
    tab.show(chat)
    expect(tab.page.get_by_role("heading", name="Choose an agent")).to_be_visible()
    tab.say("Hi")
    tab.until(echo("Hi"))
    assert chat.get()["agent"]
