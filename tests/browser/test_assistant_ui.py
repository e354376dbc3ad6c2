"""What assistant-ui would get wrong by itself, and `AssistantUiAgent` puts right."""

import pytest
from playwright.sync_api import expect

from tests.browser.frontends_page import Tab
from tests.support.events import texts
from tests.support.graphs import targets
from tests.support.script import call, echo, gate, script
from tests.support.waiting import wait_until


@pytest.fixture
def open_tab(open_page):
    return lambda chat: open_page("assistant-ui", chat)


def turns(*said):
    return [line for text in said for line in (text, echo(text))]


def say(tab, text, *before):
    tab.send(text)
    tab.rests_at(*turns(*before, text))


def test_leaving_the_chat_stops_nothing_and_stop_works_after_coming_back(open_tab, chat):
    said = script(["One", gate("first"), " two", gate("never")])
    tab = open_tab(chat)
    tab.send(said)
    tab.shows(said, "One")
    tab.click("Hide")
    chat.probe.open("first")
    tab.click("Show")
    tab.shows(said, "One two")
    assert chat.view()["status"] == "running"

    tab.click("Stop")
    assert texts(chat.settled()["messages"]) == [said, "One two"]
    assert [run["status"] for run in chat.runs()] == ["cancelled"]


def test_a_stale_tab_starts_no_branch(open_tab, chat):
    tab = open_tab(chat)
    say(tab, "One")
    chat.say("Two")
    say(tab, "Three", "One", "Two")
    assert len(chat.get("/branches")["branches"]) == 1


def test_the_model_gets_the_branch_that_the_page_shows(open_tab, chat):
    tab = open_tab(chat)
    say(tab, "One")
    say(tab, "Two", "One")
    tab.edit(1, "Three")
    tab.rests_at(*turns("One", "Three"))

    tab.click("Previous branch")
    say(tab, "Four", "One", "Two")
    assert texts(chat.probe.inputs[-1]) == [*turns("One", "Two"), "Four"]

    tab.page.get_by_role("button", name="Regenerate").first.click()
    tab.rests_at(*turns("One"))
    assert texts(chat.settled()["messages"]) == turns("One")


def test_text_that_is_taken_back_goes(open_tab, new_chat, serve):
    said = script("One two.")
    tab = open_tab(new_chat("retrying", serve(targets("retrying", file="features.py"))))
    tab.send(said)
    tab.rests_at(said, "One two.")


def test_a_steer_is_the_users_and_a_follow_up_is_followed(open_tab, chat):
    said = script(["Looking.", gate("mid"), call("lookup", key="a")])
    tab = open_tab(chat)
    tab.send(said)
    tab.shows(said, "Looking.")
    for kind in ("steer", "follow_up"):
        chat.offer(kind, message={"id": kind, "content": kind})
    chat.probe.open()

    tab.rests_at(said, "Looking.", *turns("steer", "follow_up"))
    expect(tab.page.locator("li.user p")).to_have_text([said, "steer", "follow_up"])


def test_deny_keeps_the_call_from_being_made(open_tab, new_chat):
    chat = new_chat("batched")
    said = script(call("send_mail", to="ann", body="Hi"), "Very well.")
    tab = open_tab(chat)
    tab.send(said)
    tab.click("Deny")
    tab.rests_at(said, "Very well.")
    assert chat.probe.tools == []


def test_an_answer_that_follows_a_tool_is_regenerated_without_the_tool(open_tab, chat):
    said = script(call("lookup", key="a"), "Found.")
    tab = open_tab(chat)
    tab.send(said)
    tab.rests_at(said, "Found.")
    tab.click("Regenerate")
    chat.until_runs(2)
    tab.rests_at(said, "Found.")
    assert [run["kind"] for run in chat.runs()] == ["turn", "regenerate"]
    assert len(chat.probe.tools) == 1


@pytest.mark.thorough
def test_stop_also_ends_the_run_that_a_message_waits_for(open_tab, chat):
    tab = open_tab(chat)
    say(tab, "One")
    chat.submit(script(gate("never")))
    tab.send("Two")
    chat.until_runs(3)
    tab.click("Stop")
    chat.settled()
    assert [run["status"] for run in chat.runs()] == ["succeeded", "cancelled", "cancelled"]


@pytest.mark.thorough
def test_a_refused_decision_brings_the_question_back(open_tab, new_chat):
    tab = open_tab(new_chat("two_approvers"))
    tab.send(script(call("send_mail", to="ann", body="Hi")))
    tab.click("Approve")
    expect(tab.page.get_by_role("alert")).to_contain_text("actor")
    expect(tab.approval).to_contain_text("send_mail")


@pytest.fixture
def open_primitives(page, pages_url):
    def open_primitives(chat):
        chat.say("One")
        tab = Tab(page, f"{pages_url}/test", "", chat)
        tab.shows(*turns("One"))
        return tab

    return open_primitives


@pytest.mark.thorough
def test_a_thread_is_shown_however_long_the_switch_to_it_takes(open_primitives, chat, new_chat):
    tab, other = open_primitives(chat), new_chat()
    other.say("Other")
    with tab.page.expect_request_finished(lambda request: f"{other.id}/runs" in request.url):
        tab.page.evaluate("id => void aui.threads.switchToThread(id)", other.id)
    tab.page.evaluate("new Promise(requestAnimationFrame).then(() => endSwitch())")
    tab.shows(*turns("Other"))
    tab.page.evaluate("aui.thread.append('More')")
    tab.shows(*turns("Other", "More"))


@pytest.mark.thorough
def test_a_message_that_is_stopped_at_once_can_be_edited(open_primitives, chat):
    tab, said = open_primitives(chat), script(gate("never"))
    tab.page.wait_for_function("!aui.thread.getState().isRunning")
    posts = []

    def hold(route):
        posts.append(route)

    tab.page.route("**/agents/*", hold, times=1)
    tab.page.evaluate("said => aui.thread.append(said)", said)
    wait_until(lambda: tab.page.evaluate("aui.thread.getState().isRunning") and posts, "the POST")
    tab.page.evaluate("aui.thread.cancelRun()")
    posts[0].continue_()
    wait_until(lambda: chat.runs()[-1]["status"] == "cancelled", "the stop")
    edit = "c => { c.beginEdit(); c.setText('Two'); c.send() }"
    tab.page.evaluate(f"({edit})(aui.thread.message({{index: 2}}).composer())")
    tab.shows(*turns("One", "Two"))
    assert texts(chat.settled()["messages"]) == turns("One", "Two")


@pytest.mark.thorough
def test_a_decision_that_comes_with_no_history_is_no_edit(open_primitives, new_chat):
    chat, said = new_chat("batched"), script(call("send_mail", to="ann", body="Hi"))
    tab = open_primitives(chat)
    tab.page.evaluate("said => aui.thread.append(said)", said)
    tab.page.wait_for_function("aui.thread.getState().extras.interrupts.length")
    tab.page.wait_for_function("!aui.thread.getState().isRunning")
    tab.page.evaluate("steerAway('No')")
    assert texts(chat.settled()["messages"], "user") == ["One", said, "No"]
