"""What assistant-ui would get wrong by itself, and `AssistantUiAgent` puts right."""

import pytest
from playwright.sync_api import expect

from tests.support.events import texts
from tests.support.graphs import targets
from tests.support.script import call, echo, gate, script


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
