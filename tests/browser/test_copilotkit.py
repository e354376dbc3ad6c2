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
    assert chat.server.url + route in tab.requests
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


def test_regenerate_answers_again_on_a_new_branch(open_tab, chat):
    first, second = script("First."), script("Second.")
    chat.say(first)
    chat.say(second)
    old_answer = chat.view()["messages"][1]["id"]
    tab = open_tab()
    tab.shows(first, "First.", second, "Second.")
    tab.is_idle()
    tab.page.get_by_test_id("copilot-regenerate-button").first.click()
    chat.until_runs(3)
    tab.is_idle()
    tab.shows(first, "First.")
    assert texts(chat.view()["messages"]) == [first, "First."]
    assert old_answer not in ids(chat.view()["messages"])
    assert len(chat.get("/branches")["branches"]) == 2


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
