"""A subgraph that keeps its state from call to call remembers the current branch, and no other."""

import pytest

from tests.engine.translation.test_last_reply import regenerate
from tests.support.events import texts
from tests.support.storage import age_and_prune


@pytest.fixture(params=["calling", "nesting"])
def chat(request, remembering):
    return remembering(request.param)


def remembered(chat):
    return texts(chat.settled()["messages"])[-1].removeprefix("You said: ")


def say(chat, *said):
    for text in said:
        chat.say(text)
    return remembered(chat)


def rewind(chat, old, new):
    (message,) = [
        one
        for one in chat.view()["messages"]
        if one.get("content") == old and one["role"] == "user"
    ]
    chat.apply("rewind", messageId=message["id"], content=new)
    return remembered(chat)


def switch(chat, branch):
    chat.apply("switch_branch", branchId=branch)
    chat.settled()


def test_it_goes_back_with_a_rewind(chat):
    assert say(chat, "a", "b", "c") == "a b c"

    assert rewind(chat, "b", "x") == "a x"
    assert say(chat, "y") == "a x y"
    assert rewind(chat, "x", "z") == "a z"
    assert rewind(chat, "a", "first") == "first"


def test_it_follows_a_switch_of_branches(chat):
    say(chat, "a", "b")
    rewind(chat, "b", "x")

    switch(chat, 1)
    assert say(chat, "c") == "a b c"
    switch(chat, 2)
    assert say(chat, "y") == "a x y"
    switch(chat, 1)
    assert rewind(chat, "c", "d") == "a b d"


def test_it_follows_a_regeneration_and_the_way_back(remembering):
    chat = remembering("nesting")
    tab = chat.tab().send("a").send("b")

    regenerate(tab)

    assert remembered(chat) == "a b"
    assert say(chat, "c") == "a b c"
    switch(chat, 1)
    assert say(chat, "d") == "a b d"


def test_retention_keeps_what_each_branch_remembers(remembering):
    chat = remembering("calling")
    say(chat, "a", "b", "skip")
    rewind(chat, "b", "skip")
    switch(chat, 1)
    say(chat, "c", "skip")

    age_and_prune(chat)

    assert say(chat, "d") == "a b c d"
    assert rewind(chat, "d", "e") == "a b c e"
    switch(chat, 2)
    assert say(chat, "x") == "a x"
