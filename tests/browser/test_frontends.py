"""The same user does the same things on each stock SDK, in pages on another origin."""

import pytest
from playwright.sync_api import expect

from tests.browser.frontends_page import PAGES
from tests.support.events import texts
from tests.support.script import call, echo, gate, script

HELD = script(["One two", gate("mid"), " three."])
MAIL = script(call("send_mail", to="ann", body="Hi"), "It has gone.")


@pytest.fixture
def chat(new_chat):
    return new_chat("batched")


@pytest.fixture(params=PAGES)
def open_tab(request, open_page, chat):
    return lambda: open_page(request.param, chat)


def statuses(chat):
    return [run["status"] for run in chat.runs()]


def test_an_answer_outlasts_a_reload_and_stop_cancels_the_model(open_tab, chat):
    tab = open_tab()
    tab.send(HELD)
    tab.shows(HELD, "One two")
    tab.reload()
    tab.shows(HELD, "One two")
    chat.probe.open("mid")
    tab.rests_at(HELD, "One two three.")

    stopped = script(["Four", gate("never"), " five."])
    tab.send(stopped)
    tab.shows(HELD, "One two three.", stopped, "Four")
    tab.click("Stop")
    chat.settled()
    assert statuses(chat) == ["succeeded", "cancelled"]

    tab.send("Hello")
    tab.rests_at(HELD, "One two three.", stopped, "Four", "Hello", echo("Hello"))


def test_an_approval_outlasts_a_reload_and_its_call_is_made_once(open_tab, chat):
    tab = open_tab()
    tab.send(MAIL)
    expect(tab.approval).to_contain_text("send_mail")
    tab.reload()
    expect(tab.approval).to_contain_text("send_mail")
    assert chat.probe.tools == []

    tab.click("Approve")
    tab.rests_at(MAIL, "It has gone.")
    expect(tab.approval).to_have_count(0)
    assert chat.probe.tools == [("send_mail", {"to": "ann", "body": "Hi"})]
    assert statuses(chat) == ["interrupted", "succeeded"]


def test_an_edit_and_a_regeneration_each_start_a_branch(open_tab, chat):
    tab = open_tab()
    tab.send("One")
    tab.rests_at("One", echo("One"))
    tab.send("Two")
    tab.rests_at("One", echo("One"), "Two", echo("Two"))

    tab.edit(1, "Three")
    edited = ["One", echo("One"), "Three", echo("Three")]
    tab.rests_at(*edited)
    first_answer = chat.view()["messages"][-1]["id"]

    tab.click("Regenerate")
    chat.until_runs(4)
    chat.settled()
    tab.rests_at(*edited)
    tab.reload()
    tab.rests_at(*edited)
    messages = chat.view()["messages"]
    assert texts(messages) == edited
    assert messages[-1]["id"] != first_answer
    assert len(chat.get("/branches")["branches"]) == 3


@pytest.mark.parametrize("open_tab", ["use-stream"], indirect=True)
def test_use_stream_goes_back_to_a_branch_and_on_from_there(open_tab, chat):
    tab = open_tab()
    tab.send("One")
    tab.rests_at("One", echo("One"))
    tab.edit(0, "Two")
    tab.rests_at("Two", echo("Two"))

    tab.click("Branch 1")
    tab.rests_at("One", echo("One"))
    tab.send("Three")

    tab.rests_at("One", echo("One"), "Three", echo("Three"))
    assert texts(chat.view()["messages"]) == ["One", echo("One"), "Three", echo("Three")]


@pytest.mark.parametrize(
    "first", [0, *(pytest.param(first, marks=pytest.mark.thorough) for first in (1, 2))], ids=PAGES
)
def test_a_thread_begins_in_one_dialect_is_approved_in_a_second_and_ends_in_a_third(
    open_page, chat, first
):
    starting, approving, finishing = PAGES[first:] + PAGES[:first]
    tab = open_page(starting, chat)
    tab.send(MAIL)
    expect(tab.approval).to_be_visible()

    tab = open_page(approving, chat)
    tab.click("Approve")
    tab.rests_at(MAIL, "It has gone.")

    tab = open_page(finishing, chat)
    tab.rests_at(MAIL, "It has gone.")
    tab.send("Thanks")
    tab.rests_at(MAIL, "It has gone.", "Thanks", echo("Thanks"))
    assert chat.probe.tools == [("send_mail", {"to": "ann", "body": "Hi"})]
    assert statuses(chat) == ["interrupted", "succeeded", "succeeded"]
