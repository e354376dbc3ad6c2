"""The example app, on the stock CopilotKit packages, against its own backend."""

import pytest
from playwright.sync_api import expect

from tests.browser.copilotkit_page import Tab
from tests.browser.network import Network
from tests.support.chat import Chat, all_pages
from tests.support.events import ids, texts
from tests.support.script import call, gate, script
from tests.support.waiting import wait_until

HELD = script(["One two", gate("mid"), " three."])
SUGGESTIONS = ["What is left?", "Buy sunscreen", "Dark theme"]


@pytest.fixture
def chat(example_server):
    with Chat(example_server, "packer") as chat:
        yield chat


@pytest.fixture
def open_tab(context, chat):
    """Every test also checks that no tab logged an error or turned to another host."""
    tabs = []

    def open_tab(via=None):
        tabs.append(Tab(context.new_page(), chat, via))
        return tabs[-1]

    yield open_tab
    assert [complaint for tab in tabs for complaint in tab.complaints] == []
    assert all(url.startswith(f"{chat.server.url}/") for tab in tabs for url in tab.requests)


def test_every_route_to_the_screen_ends_in_the_same_transcript(open_tab, chat):
    said = script(
        ["Listing.", call("add_items", names=["Hat"])],
        ["You lack", gate("mid"), " a map.", call("buy", item="map")],
        "All set.",
    )
    listed = "Listing. add_items Listed Hat."
    sender = open_tab()
    sender.send(said)
    sender.shows(said, listed, "You lack")
    second = open_tab()
    second.shows(said, listed, "You lack")
    second.reload()
    second.shows(said, listed, "You lack")

    chat.probe.open()
    for tab in (sender, second):
        expect(tab.page.get_by_role("group", name="Approval")).to_contain_text("Buy map?")
    whole = said, listed, "You lack a map. buy Ordered map from a make-believe shop.", "All set."
    second.click("Approve")
    second.shows(*whole)
    sender.click("Approve")  # Too late, and so it only catches up.
    second.reload()
    for tab in (sender, second):
        tab.shows(*whole)
        expect(tab.items).to_have_text(["Hat"])
        expect(tab.page.get_by_role("group", name="Approval")).to_have_count(0)
    assert [run["status"] for run in chat.runs()] == ["interrupted", "succeeded"]


def test_stop_cancels_the_model_from_the_tab_that_asked_or_after_a_reload(open_tab, chat):
    tab = open_tab()
    tab.send(HELD)
    tab.shows(HELD, "One two")
    tab.stop()
    tab.send(HELD)
    tab.shows(HELD, "One two", HELD, "One two")
    tab.reload()
    tab.shows(HELD, "One two", HELD, "One two")
    tab.stop()
    assert [run["status"] for run in chat.runs()] == ["cancelled"] * 2
    assert chat.probe.values("cancelled") == ["mid", "mid"]


@pytest.mark.parametrize("via", ["single", "client"])
def test_the_other_ways_in_connect_stop_approve_and_suggest(open_tab, chat, via):
    chat.submit(HELD)
    tab = open_tab(via)
    tab.shows(HELD, "One two")
    tab.stop()
    tab.send("Buy a kite")
    tab.click("Approve")
    expect(tab.transcript.last).to_have_text("Ordered a kite from a make-believe shop.")
    expect(tab.suggestions).to_have_text(SUGGESTIONS)
    tab.rename(chat.id)
    assert [run["status"] for run in chat.runs()] == ["cancelled", "interrupted", "succeeded"]
    assert all_pages(chat.server, "/threads", "threads")[0]["name"] == chat.id
    route = {"single": "/copilotkit", "client": "/agents/packer"}[via]
    assert chat.server.url + route in [url.partition("?")[0] for url in tab.requests]
    assert not any(url.endswith("/run") for url in tab.requests)


def test_with_our_client_an_answer_outlives_its_connection(context, chat):
    with Network(chat.server.port) as network:
        tab = Tab(context.new_page(), chat, "client", network.url)
        tab.send(HELD)
        tab.shows(HELD, "One two")
        network.cut()
        chat.probe.open()
        tab.shows(HELD, "One two three.")
        assert [line for line in tab.complaints if "net::ERR_" not in line] == []
    assert len(chat.runs()) == 1


def test_only_the_newest_answer_is_regenerated_and_its_tools_do_not_run_again(open_tab, chat):
    first, second = script("First."), script(call("wire", question="Wire?"), "Second.")
    chat.say(first)
    chat.say(second)
    tab = open_tab()
    tab.click("Approve")
    expect(tab.transcript.last).to_have_text("Second.")
    tab.is_idle()
    old_answer = chat.settled()["messages"][-1]["id"]
    button = tab.page.get_by_test_id("copilot-regenerate-button")
    expect(button).to_have_count(1)
    button.click()
    chat.until_runs(4)
    tab.is_idle()
    tab.shows(first, "First.", second, "wire Wired.", "Second.")
    assert old_answer not in ids(chat.settled()["messages"])
    assert chat.probe.tools == [("wire", {})]
    assert len(chat.get("/branches")["branches"]) == 2


def test_deny_never_lets_code_act_that_declares_no_answer(open_tab, chat):
    chat.say(script(call("wire", question={"question": "Wire?", "amount": 5000})))
    tab = open_tab()
    card = tab.page.get_by_role("group", name="Approval")
    expect(card).to_contain_text("amount: 5000")
    assert card.locator("p").inner_text() == "Wire?\namount: 5000"
    tab.click("Deny")
    chat.until_runs(2)
    tab.is_idle()
    expect(card).to_have_count(0)
    assert chat.settled()["status"] == "idle"
    assert (chat.probe.values("answer"), chat.probe.tools) == ([], [])


@pytest.mark.parametrize(("button", "answer"), [("Approve", True), ("Deny", False)])
def test_a_declared_answer_is_the_one_that_the_graph_gets(open_tab, chat, button, answer):
    chat.say(script(call("wire", question="Wire?", schema={"type": "boolean"})))
    tab = open_tab()
    tab.click(button)
    expect(tab.transcript.last).to_have_text("Done.")
    assert chat.probe.values("answer") == [answer]


def test_a_question_that_has_changed_is_put_again_beside_the_old_one(open_tab, chat):
    chat.say(script(call("charge")))
    tab = open_tab()
    tab.click("Approve")
    expect(tab.page.get_by_role("group", name="Approval").locator("p")).to_have_text(
        ["Charge the card? price: 20", "Asked again. Before, it was: Charge the card? price: 10"]
    )
    assert chat.probe.tools == []


@pytest.mark.parametrize("via", [None, "client"])
def test_a_message_to_a_trip_that_was_deleted_elsewhere_is_said_to_be_unsent(open_tab, chat, via):
    chat.say(script("Hello."))
    tab = open_tab(via)
    tab.shows(script("Hello."), "Hello.")
    tab.is_idle()
    chat.server.http.delete(chat.path)
    tab.send("Anyone there?")
    expect(tab.page.get_by_role("alert")).to_contain_text("This trip was deleted")
    assert chat.server.http.get(chat.path).status_code == 404
    tab.click("New trip")
    expect(tab.page.get_by_role("alert")).to_have_count(0)
    tab.complaints.clear()  # The stock client logs every failure.


def test_an_approval_survives_a_reload_and_can_be_denied(open_tab, chat):
    chat.say("Buy a kite")
    tab = open_tab()
    tab.click("Deny")
    expect(tab.transcript.last).to_have_text("Very well, I have left it.")
    [decided] = chat.approvals("decided")
    assert decided["decision"]["payload"] == {"approved": False}
    assert "Ordered" not in str(chat.view()["messages"])


def test_a_frontend_tool_runs_in_the_page_and_the_model_gets_its_result(open_tab, chat):
    said = script([gate("mid"), call("set_theme", theme="dark")], "It is dark.")
    tab = open_tab()
    tab.send(said)
    chat.probe.reached("mid")
    tab.reload()
    tab.shows(said)
    chat.probe.open()
    tab.shows(said, "set_theme The page is dark now.", "It is dark.")
    expect(tab.page.locator("html")).to_have_class("dark")
    assert texts(chat.probe.inputs[-1], "tool") == ["The page is dark now."]

    tab.send("Light theme")
    expect(tab.transcript.last).to_have_text("The page is light now.")
    expect(tab.page.locator("html")).not_to_have_class("dark")


def test_shared_state_goes_both_ways_and_suggestions_leave_no_thread(open_tab, chat):
    before = ids(all_pages(chat.server, "/threads", "threads"))
    tab = open_tab()
    tab.send(script(call("add_items", names=["Hat", "Map"])))
    expect(tab.suggestions).to_have_text(SUGGESTIONS)
    tab.page.get_by_label("Hat").check()
    tab.page.get_by_label("New item").fill("Kite")
    tab.page.keyboard.press("Enter")
    tab.suggestions.first.click()
    expect(tab.transcript.last).to_have_text("Still to pack: Map, Kite.")
    expect(tab.items).to_have_text(["Hat", "Map", "Kite"])
    assert [item["packed"] for item in chat.settled()["state"]["items"]] == [True, False, False]
    assert ids(all_pages(chat.server, "/threads", "threads")) == [chat.id, *before]
    assert len(chat.runs()) == 2


def test_the_thread_list_opens_renames_archives_and_deletes(open_tab, chat):
    chat.say(script("In the first."))
    tab = open_tab()
    tab.rename(chat.id)

    tab.click("New trip")
    tab.shows()
    tab.send(script("In the second."))
    tab.shows(script("In the second."), "In the second.")
    tab.is_idle()  # A deletion would cut the run's stream.
    second = tab.page.url.partition("thread=")[2][:36]
    tab.click("Delete")
    expect(tab.trips.first).to_have_text(chat.id)
    wait_until(lambda: chat.server.http.get(f"/threads/{second}").status_code == 404, "deletion")

    tab.click(chat.id)
    tab.shows(script("In the first."), "In the first.")
    tab.click("Archive")
    expect(tab.trips.filter(has_text=chat.id)).to_have_count(0)
    wait_until(lambda: chat.view()["archived"], "the archiving")


def test_script_and_html_stay_inert(open_tab, chat):
    attack = "<img src=x onerror='window.hacked=1'><script>window.hacked=1</script>"
    text = (
        f"{attack}\n\n[a link](javascript:window.hacked=1)\n\n"
        "<a href='javascript:window.hacked=1'>another</a>"
        "<iframe srcdoc='<script>parent.hacked=1</script>'></iframe>\n\nThe end."
    )
    chat.say(script(call("add_items", names=[attack]), text))
    chat.server.http.patch(chat.path, json={"name": attack})
    tab = open_tab()
    expect(tab.transcript.last).to_contain_text("The end.")
    expect(tab.page.locator(".tool")).to_have_text(f"add_items Listed {attack}.")
    expect(tab.items).to_have_text([attack])
    expect(tab.trips.first).to_have_text(attack)
    live = "script, iframe, [onerror], [href^='javascript:']"
    expect(tab.page.locator("#root").locator(live)).to_have_count(0)
    assert tab.page.evaluate("window.hacked") is None
