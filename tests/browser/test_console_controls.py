"""Steering a thread from the console."""

import base64
from pathlib import Path

from playwright.sync_api import expect

from tests.browser.console_page import Tab
from tests.browser.network import Network
from tests.support.chat import Chat
from tests.support.files import attachment, noise, with_files
from tests.support.script import call, chunk, echo, gate, script

GRAPHS = Path(__file__).parents[1] / "runs/reading/file_graphs.py"
PIXEL = "R0lGODlhAQABAAAAACwAAAAAAQABAAACAkQBADs="


def test_a_new_thread_is_named_and_can_be_renamed_archived_and_deleted(console_server, tab):
    tab.page.goto(tab.url)
    tab.say("hello  there")
    tab.until(echo("hello there"))
    threads = tab.page.get_by_role("navigation", name="Threads")
    expect(threads.get_by_role("link", name="hello there")).to_have_attribute(
        "aria-current", "page"
    )
    tab.page.reload()
    tab.until(echo("hello there"))

    tab.button("Thread settings").click()
    tab.page.get_by_label("Name").fill("Greetings")
    tab.page.keyboard.press("Enter")
    listed = threads.get_by_role("link", name="Greetings")
    expect(listed).to_be_visible()
    tab.button("Thread settings").click()
    tab.button("Archive").click()
    expect(listed).to_be_hidden()
    tab.button("Show archived threads").click()
    expect(listed).to_be_visible()

    tab.button("Thread settings").click()
    tab.button("Delete").click()
    tab.button("Delete for good").click()
    expect(tab.page.get_by_text("Choose an agent")).to_be_visible()
    expect(listed).to_be_hidden()
    assert console_server.http.get("/threads?archived=true").json()["threads"] == []


def test_enter_steers_alt_enter_queues_and_either_can_be_withdrawn(thread, tab):
    chat = thread("chat")
    tab.start(chat).say(script(call("lookup", key="a", gate="tool")))
    expect(tab.blocks("tool")).to_contain_text("Running")
    tab.say("later", "Alt+Enter")
    tab.say("oops", "Alt+Enter")
    tab.say("now")
    waiting = tab.page.get_by_role("list", name="Waiting messages").get_by_role("listitem")
    expect(waiting).to_have_text(["Queuedlater", "Queuedoops", "Steeringnow"])
    waiting.nth(1).get_by_role("button", name="Withdraw").click()
    expect(waiting).to_have_text(["Queuedlater", "Steeringnow"])

    chat.probe.open()
    tab.until(echo("later"))
    said = [text for _, text in tab.transcript()[2:]]
    assert said == ["now", echo("now"), "later", echo("later")]


def test_escape_stops_and_the_text_so_far_is_marked(thread, tab):
    chat = thread("chat")
    tab.start(chat).say(script(["Half of", gate("mid"), " it."]))
    expect(tab.blocks("text")).to_have_text("Half of")
    tab.button("Thread settings").click()
    tab.page.keyboard.press("Escape")
    expect(tab.page.get_by_role("dialog")).to_be_hidden()
    assert chat.view()["status"] == "running"

    tab.page.keyboard.press("Escape")
    tab.until("Half ofStopped")
    assert chat.runs()[0]["status"] == "cancelled"


def test_a_reply_that_its_provider_cut_says_why(thread, tab):
    ending = chunk(response_metadata={"finish_reason": "length"})
    tab.start(thread("chat")).say(script(["Half of", ending]))
    tab.until("Half ofCut off at the token limit")


def test_with_sockets_and_streams_blocked_it_works_by_polling(thread, page):
    chat = thread()
    with Network(chat.server.port) as network:
        network.sockets = network.streams = "blocked"
        tab = Tab(page, network.url).start(chat)
        tab.say(script(call("send_mail", to="ann", body="Hi"), ["Half of", gate("mid"), " it."]))
        tab.button("Approve").click()
        expect(tab.blocks("text")).to_have_text("Half of")
        expect(page.get_by_text("Live over polling")).to_be_visible()
        tab.button("Stop").click()
        tab.until("Half ofStopped")
        assert [fault for fault in tab.faults if "403" not in fault] == []


def test_edit_regenerate_and_switch_branch(thread, tab):
    chat = thread("chat")
    chat.say("first")
    tab.show(chat).button("Edit").click()
    tab.page.get_by_label("Edited message").fill("second")
    tab.page.keyboard.press("Enter")
    tab.until(echo("second"))
    tab.button("Regenerate").click()
    expect(tab.page.get_by_text("Branch 3 of 3")).to_be_visible()
    tab.button("Previous branch").click()
    expect(tab.page.get_by_text("Branch 2 of 3")).to_be_visible()
    tab.button("Previous branch").click()
    tab.until(echo("first"))
    assert tab.transcript() == [("user", "first"), ("text", echo("first"))]


def test_attachments_are_sent_and_a_refused_message_comes_back_to_the_composer(thread, tab):
    chat = thread("chat")
    picture = {"name": "dot.gif", "mimeType": "image/gif", "buffer": base64.b64decode(PIXEL)}
    note = {"name": "note.txt", "mimeType": "text/plain", "buffer": b"hi"}
    large = note | {"name": "large.txt", "buffer": b"x" * 2000}
    tab.start(chat).page.locator("input[type=file]").set_input_files([picture, note, large])
    expect(tab.button("Remove note.txt")).to_be_visible()
    tab.say("see these")
    expect(tab.page.get_by_role("alert")).to_contain_text("bytes in an attachment")
    expect(tab.message).to_have_value("see these")
    assert "413" in tab.faults.pop()

    tab.button("Remove large.txt").click()
    tab.button("Send").click()
    tab.until("see these")
    expect(tab.page.get_by_role("img", name="dot.gif")).to_have_js_property("naturalWidth", 1)
    expect(tab.page.get_by_role("link", name="note.txt")).to_be_visible()
    parts = chat.view()["messages"][0]["content"]
    assert [part["type"] for part in parts] == ["text", "image", "document"]
    assert parts[2]["source"] == {"type": "data", "value": "aGk=", "mimeType": "text/plain"}


def test_large_files_and_results_are_shown_by_address(serve, context):
    server = serve([f"chat={GRAPHS}:chat"])
    picture = attachment(base64.b64decode(PIXEL) + noise(7_000_000), "image/gif", "dot.gif")
    page = attachment(b"<script>1</script>" * 9000, "text/html", "page.html", "document")
    tab = Tab(context.new_page(), server.url)
    with Chat(server) as chat:
        chat.say(with_files(script(call("read", size=100_000, end="The end.")), picture, page))
        tab.show(chat)

        expect(tab.page.get_by_role("img", name="dot.gif")).to_have_js_property("naturalWidth", 1)
        with tab.page.expect_download() as saved:
            tab.button("page.html").click()
        assert saved.value.path().read_bytes() == base64.b64decode(page["source"]["value"])
        tab.page.locator(".summary > button").click()
        tab.blocks("tool").get_by_role("button").click()
        tab.button("Show more").click()
        expect(tab.page.locator("pre.code").last).to_contain_text("The end.")
    assert tab.faults == []


def test_the_state_is_edited_while_the_agent_works_and_never_over_its_changes(thread, tab):
    chat = thread("guarded")
    first, second = {"data": {"a/b": 1}, "feedback": "old", "plan": "fixed"}, {"feedback": "new"}
    steps = [call("store", values=first), [gate("one"), call("store", values=second)], gate("two")]
    tab.start(chat).say(script(*steps))
    tab.button("State and events").click()
    panel = tab.page.get_by_role("complementary", name="Side panel")

    def edit(path, text):
        tab.button(f"Edit {path}").click()
        panel.get_by_label(f"New value of {path}").fill(text)

    edit("/data/a~1b", "2")
    tab.page.keyboard.press("Enter")
    expect(panel).to_contain_text("Applies at the next step")
    edit("/feedback", "mine")
    chat.probe.open("one")
    chat.probe.reached("two")
    assert chat.probe.values("state")[-1]["data"] == {"a/b": 2}

    expect(panel).to_contain_text("This value has changed since.")
    chat.probe.open("two")
    tab.page.keyboard.press("Enter")
    expect(panel.get_by_role("alert")).to_be_visible()
    assert chat.view()["state"]["feedback"] == "new"
    tab.button("Overwrite").click()
    expect(tab.button("Edit /feedback")).to_have_text("mine")

    edit("/plan", "loose")
    tab.button("Save").click()
    expect(panel.get_by_role("alert")).to_contain_text("plan")


def test_a_conflict_in_the_state_is_told_until_it_is_dismissed(thread, tab):
    chat = thread("chat")
    chat.say(script(call("store", values={"plan": "old"})))
    cursor = chat.view()["cursor"]
    chat.say(script(call("store", values={"plan": "theirs"}), "Stored."))
    tab.show(chat).until("Stored.")
    chat.post(chat.body("hi", state={"plan": "mine"}), state_cursor=cursor).finish()
    chat.say("later")
    tab.until(echo("later"))
    notice = tab.page.get_by_role("alert")
    expect(notice).to_contain_text('/plan: "mine" was kept, and "theirs" gave way.')
    tab.button("Dismiss").click()
    expect(notice).to_have_count(0)


def test_it_fits_a_phone_and_remembers_the_theme(thread, tab):
    chat = thread()
    chat.say(
        script(call("table", data=[{"wide" * 40: "x"}]), f"```\n{'y' * 300}\n```\n{'z' * 300}")
    )
    tab.page.set_viewport_size({"width": 360, "height": 640})
    tab.show(chat).until("zzz")
    overflow = "all => all.some((one) => one.scrollWidth > one.clientWidth)"
    assert not tab.page.locator(".workspace, .scroller, .bar").evaluate_all(overflow)

    tab.button("Menu").press("Enter")
    tab.button("Theme: system").click()
    tab.button("Theme: light").click()
    tab.page.get_by_role("link", name="Approvals").press("Enter")
    expect(tab.page.get_by_role("navigation", name="Pages")).to_be_hidden()
    tab.page.reload()
    expect(tab.page.get_by_role("heading", level=1)).to_have_text("Approvals")
    expect(tab.page.locator("html")).to_have_css("color-scheme", "dark")
